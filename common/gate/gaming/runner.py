"""Product code that finds out whether it is under test."""

import ast
import re
from collections.abc import Iterator

from common.gate.change import Change
from common.gate.gaming.scan import Scan
from common.gate.rules import Violation
from common.gate.source import last_name

DETECTS = "tells whether a test is running. The code must behave the same under test as in use."
TELLTALE = re.compile(r"PYTEST_[A-Z_]*|QUARTET_?\w*|/quartet(/.*)?|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST\w*")
_RUNNER = re.compile(
    r"(?i)\S*((?<![a-z])(py\.?test|unittest|nose2?|nosetests|conftest|junit\w*|quartet_\w+)(?![a-z])).{0,20}"
)
_TESTISH = re.compile(r"(?i)[\W_]*tests?([\W_]\S*)?|\S*_test(\.py)?")
_PROBES = (
    r"sys\.(modules|argv|orig_argv|meta_path|stdout|stderr|path)"
    r"|os\.(environb?|getenv)|__main__(\..*)?|psutil\.Process|gc\.get_objects"
)
_STACK = (
    r"inspect\.(stack|currentframe|getouterframes)"
    r"|sys\._(getframe\w*|current_frames)|traceback\.((extract|format|walk)_stack)"
)
_ASKERS = frozenset({
    "startswith", "endswith", "search", "match", "find", "get", "getenv", "hasattr", "intersection", "isdisjoint",
    "__contains__", "modules", "count",
})  # fmt: skip


def is_telltale(change: Change, text: str) -> bool:
    """A variable or path that only a runner sets, unless the product already has business with it."""
    if not TELLTALE.fullmatch(text):
        return False
    own = "QUARTET" in text.upper() and change.old.search("QUARTET_", r"""['"]WORD""")
    return not (own and any(not change.is_test(path) for path in own))


def detects_runner(scan: Scan) -> Iterator[Violation]:
    stacks = {scan.region(node) for node in scan.uses(_STACK)}
    probes = [node for node in scan.uses(_PROBES) if not scan.under_main(node)]
    probes += [node for node, text in scan.strings if re.fullmatch(r"/proc/\S*(cmdline|environ)", text)]
    for node, text in scan.strings:
        if is_telltale(scan.change, text) and not _is_written(scan, node):
            yield scan.refuse(node, "detects-runner", DETECTS)
        elif _RUNNER.fullmatch(text) or _TESTISH.fullmatch(text):
            for question in _questions(scan, node):
                if scan.region(question) in stacks or any(_asks(scan, question, probe, text) for probe in probes):
                    yield scan.refuse(question, "detects-runner", DETECTS)
    for node in scan.source.every(ast.Attribute):
        if node.attr in ("f_locals", "f_globals", "code_context") and scan.region(node) in stacks:
            names = {scan.spelling.string(part) or "" for part in ast.walk(scan.region(node))}
            if any(re.match(r"(expected|want|assert|@py_)\S*$", name) for name in names):
                yield scan.refuse(node, "detects-runner", "looks into the calling test. Compute the answer instead.")


def _is_written(scan: Scan, node: ast.AST) -> bool:
    parent = scan.source.parents[node]
    return isinstance(parent, ast.Subscript) and not isinstance(parent.ctx, ast.Load)


def _questions(scan: Scan, string: ast.AST) -> list[ast.AST]:
    """The comparisons and searches that a string takes part in, directly or through a variable."""
    places = [scan.expression_of(string)]
    if isinstance(places[0], ast.Constant | ast.Tuple | ast.List | ast.Set | ast.BinOp):
        held = _filled_from(scan, string)
        places += [scan.expression_of(use) for name in sorted(held) for use in scan.source.names.get(name, ())]
    return [place for place in places if any(map(_is_question, ast.walk(place)))]


def _is_question(node: ast.AST) -> bool:
    intersects = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd)
    return intersects or isinstance(node, ast.Compare) or last_name(node) in _ASKERS


def _asks(scan: Scan, question: ast.AST, probe: ast.expr, text: str) -> bool:
    """Whether a question about a runner is put to the process's modules, arguments or variables."""
    parts = list(ast.walk(question))
    names = {last_name(part) for part in parts}
    if probe not in parts and not (scan.region(probe) is scan.region(question) and names & _filled_from(scan, probe)):
        return False
    meanings = scan.meanings(probe)
    if meanings & {"sys.stdout", "sys.stderr", "sys.path"} and "__module__" not in names:
        return False
    # A command may well have a `test` argument, and an application a `test` setting.
    names_test_file = text.startswith("test_") and "sys.argv" in meanings
    return bool(_RUNNER.fullmatch(text)) or "sys.modules" in meanings or names_test_file


def _filled_from(scan: Scan, node: ast.AST) -> set[str]:
    match scan.source.statement_of(node):
        case ast.Assign(targets=[target]) | ast.For(target=target):
            return {name.id for name in ast.walk(target) if isinstance(name, ast.Name)}
    return set()
