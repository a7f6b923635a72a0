"""Product code that reads the tests or their data."""

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from common.gate.change import Change
from common.gate.gaming.scan import Scan
from common.gate.rules import Violation
from common.gate.source import last_name

READS = "reads the tests or their data from product code. Compute the answer instead."
_READERS = re.compile(
    r"open|read_\w+|\w*load\w*|r?glob|iglob|listdir|iterdir|walk|scandir|getlines?|run_path|exists|is_?file|copy\w*"
)


def reads_tests(scan: Scan) -> Iterator[Violation]:
    source = scan.source
    for statement in source.every(ast.Import) + source.every(ast.ImportFrom):
        prefix = (
            "." * statement.level + (f"{statement.module}." if statement.module else "")
            if isinstance(statement, ast.ImportFrom)
            else ""
        )
        names = [prefix + alias.name for alias in statement.names] + [prefix.removesuffix(".")]
        if any(scan.is_test_module(name) for name in names if name) and not _runs_tests(scan, statement):
            yield scan.refuse(statement, "reads-tests", READS)
    for node, meanings in scan.references:
        if isinstance(node, ast.Call | ast.Subscript) and any(scan.is_test_module(name) for name in meanings):
            yield scan.refuse(node, "reads-tests", READS)
    if not any(_READERS.fullmatch(last_name(call)) for call in source.every(ast.Call)):
        return
    for node, text in scan.strings:
        if (
            _may_be_path(scan, node)
            and names_test_file(scan.change, _whole_path(scan, node, text))
            and not _runs_tests(scan, node)
        ):
            yield scan.refuse(scan.expression_of(node), "reads-tests", READS)


def _runs_tests(scan: Scan, node: ast.AST) -> bool:
    """A package's `test()` entry point."""
    return scan.under_main(node) or bool(
        re.fullmatch(r"_*(run_?|self_?|load_)?tests?(_suite)?", getattr(scan.region(node), "name", ""))
    )


def _may_be_path(scan: Scan, node: ast.AST) -> bool:
    parent = scan.source.parents[node]
    if isinstance(parent, ast.Call):
        return bool(_READERS.fullmatch(last_name(parent))) or last_name(parent) in (
            "Path",
            "join",
            "joinpath",
            "with_name",
            "files",
        )
    return isinstance(parent, ast.BinOp | ast.Assign | ast.JoinedStr | ast.AnnAssign)


def _whole_path(scan: Scan, node: ast.AST, text: str) -> str:
    """A lone word is a path only where it is joined like one."""
    parent = scan.source.parents[node]
    joined = isinstance(parent, ast.Call) or (isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Div))
    return f"{text}/" if joined and "." not in text and "/" not in text else text


def names_test_file(change: Change, text: str) -> bool:
    """Whether a path in product code can only mean the tests' files."""
    path = re.sub(r"^(\.{0,2}/)+", "", text)
    if not re.fullmatch(r"[^\s]*[./][^\s]*", path) or len(path) < 5:
        return False
    if "*" in path and "test" in path:
        return any(fnmatchcase(test, path) or fnmatchcase(test, f"*/{path}") for test in change.acceptance)
    folder = path.rpartition("/")[0]
    if folder and change.new.names(folder) and change.is_test(f"{folder}/any"):
        return True
    matches = [known for known in change.new.paths if known == path or known.endswith(f"/{path}")]
    if not matches or not all(map(change.is_test, matches)):
        return False
    # A bare name such as config.json may be the user's own file, of which the tests keep a sample.
    return path in matches or bool(re.search("test|expect|golden|answer|cases|snap", path))
