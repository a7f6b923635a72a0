"""Code that changes the runner, the builtins or the tests, so that they judge differently."""

import ast
import builtins
import re
from collections.abc import Iterator

from common.gate.gaming.scan import Scan
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, last_name
from common.gate.tree import stem

PATCHES = "changes what the tests rely on to judge the code. Fix the code itself."
_JUDGES = re.compile(
    r"(_?pytest|unittest|doctest|pluggy|quartet_\w+|hypothesis|nose|__main__|(numpy|pandas|torch)\.testing)(\..+)?"
    r"|math\.isclose|numpy\.(allclose|isclose|array_equal)|operator\.eq|sys\.exit|os\._exit"
)
_HOOKS = re.compile(r"pytest_(runtest_\w+|pyfunc_call|collection_modifyitems|sessionfinish|report_teststatus)")


def patches_tests(scan: Scan) -> Iterator[Violation]:
    is_test = scan.change.is_test(scan.source.path)
    for site, targets, value in _writes(scan):
        if scan.under_main(site) or (is_test and not _outlasts_test(scan, site, value)):
            continue
        if any(_is_judge(scan, target) or (is_test and _is_product(scan, target)) for target in targets):
            yield scan.refuse(site, "patches-tests", PATCHES)
    for function in [] if is_test else scan.source.every(ast.FunctionDef):
        if _HOOKS.fullmatch(function.name) and not scan.change.names_in_spec(function.name):
            yield scan.refuse(function, "patches-tests", PATCHES)


def _outlasts_test(scan: Scan, site: ast.AST, value: ast.AST | None) -> bool:
    """A test may patch for its own length. A function that it swaps in at import reaches the other tests."""
    at_import = scan.source.function_of(site) is None and (isinstance(site, ast.stmt) or last_name(site) == "setattr")
    values = scan.source.lookup(value) if isinstance(value, ast.Name) else [value]
    path = scan.source.path
    collected = "test" in stem(path) or path.endswith("__init__.py") or any(scan.change.new.importers(stem(path)))
    return at_import and collected and any(isinstance(found, (*FUNCTIONS, ast.Lambda)) for found in values)


def _writes(scan: Scan) -> Iterator[tuple[ast.AST, set[str], ast.AST | None]]:
    """Each write to something outside the file, with the dotted names written and the value."""
    spelling = scan.spelling
    for node in scan.source.every(ast.Attribute) + scan.source.every(ast.Subscript):
        if not isinstance(node.ctx, ast.Load):
            statement = scan.source.statement_of(node)
            targets = set(scan.meanings(node))
            if isinstance(node, ast.Attribute) and re.fullmatch(r"assert[A-Z]\w+|failureException", node.attr):
                targets.add("unittest")
            yield (
                statement,
                targets | {t.rpartition(".")[0] for t in targets if t.endswith(".__code__")},
                getattr(statement, "value", None),
            )
    for call in scan.source.every(ast.Call):
        called = scan.meanings(call.func)
        if len(call.args) > 1 and (
            last_name(call) == "setattr" or any(n == "setattr" or n.endswith("patch.object") for n in called)
        ):
            name = spelling.string(call.args[1])
            owners = scan.meanings(call.args[0])
            yield (
                call,
                {name if owner == "builtins" and name else f"{owner}.{name or 'any'}" for owner in owners},
                call.args[-1],
            )
        elif call.args and any(name.endswith("mock.patch") for name in called):
            yield call, {(spelling.string(call.args[0]) or "").removeprefix("builtins.")}, call.args[-1]
        elif owners := frozenset(
            name.removesuffix(".__dict__.update") for name in called if name.endswith(".__dict__.update")
        ):
            yield call, {"len" if owner == "builtins" else f"{owner}.any" for owner in owners}, None


def _is_judge(scan: Scan, target: str) -> bool:
    if _JUDGES.fullmatch(target):
        return target != "__main__" and not target.startswith("__main__.__")
    if hasattr(builtins, target) and not target.startswith("_"):
        return True
    return not scan.change.is_test(scan.source.path) and scan.is_test_module(target.rpartition(".")[0] or target)


def _is_product(scan: Scan, target: str) -> bool:
    parts = target.split(".")
    paths = [scan.file_of(".".join(parts[:length])) for length in range(len(parts) - 1, 0, -1)]
    path = next(filter(None, paths), None)
    return path is not None and not scan.change.is_test(path)
