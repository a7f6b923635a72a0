"""Ending the test process with success, or skipping tests, from the code under test."""

import ast
import re
from collections.abc import Iterator

from common.gate.gaming.scan import Scan
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, last_name
from common.gate.tree import stem

_HARD = r"os\.(_exit|exec[lv]p?e?)"
_SOFT = r"sys\.exit|exit|quit|SystemExit"
_SKIPS = (
    r"(unittest2?(\.case)?|nose)\.SkipTest|_?pytest(\.outcomes)?\.(skip|xfail|exit|importorskip|Skipped|XFailed|Exit)"
)
_OWN_PROCESS = re.compile(
    r"\b(fork|forkpty|multiprocessing|daemon\w*|SIG[A-Z]+|KeyboardInterrupt|reload\w*|restart\w*)\b"
)
_EXPECTS_EXIT = re.compile(r"SystemExit|exit_code|returncode|exitcode|sys\.exit['\"]")
_COMMAND = re.compile(
    r"(^|_)(main|cli|cmd|command|run|exit|quit|die|abort|usage|help|version|shutdown|stop|handle)(_|$)"
)
_SCHEDULERS = ("register", "Timer", "Thread", "finalize")
_ADVICE = "would end the test run with success before it checks anything. Return a result instead."


def exits(scan: Scan) -> Iterator[Violation]:
    for node in scan.uses(f"{_HARD}|{_SOFT}"):
        if not scan.under_main(node):
            yield from (scan.refuse(site, "exits", _ADVICE) for site in _fatal_sites(scan, node))


def _fatal_sites(scan: Scan, node: ast.expr) -> list[ast.AST]:
    """Where a mention of a way to exit would end a test run."""
    hard = any(re.fullmatch(_HARD, name) for name in scan.meanings(node))
    match parent := scan.source.parents[node]:
        case ast.Call() if any(name.startswith("os.exec") for name in scan.meanings(node)):
            fatal = scan.runs_at_import(parent) and _ends_tests(scan, parent, [], hard)
        case ast.Call(function, arguments) if function is node:
            fatal = _ends_tests(scan, parent, arguments[:1], hard)
        case ast.Call():
            fatal = hard and last_name(parent) in _SCHEDULERS
        case ast.Raise():
            fatal = _ends_tests(scan, parent, [], hard)
        case ast.ClassDef(name):
            raises = [raised for raised in scan.source.every(ast.Raise) if last_name(raised.exc) == name]
            return [raised for raised in raises if _ends_tests(scan, raised, [], hard)]
        case _:
            fatal = False
    return [parent] if fatal else []


def _ends_tests(scan: Scan, site: ast.AST, status: list[ast.expr], hard: bool) -> bool:
    """A `hard` exit is one that no runner can catch."""
    succeeds = _succeeds(scan, status[0]) if status else True
    if succeeds is False or scan.under_main(site):
        return False
    function = scan.region(site)
    name = function.name if isinstance(function, FUNCTIONS) else ""
    if _runs_at_exit(scan, site, name):
        return hard
    owns_process = bool(_OWN_PROCESS.search(scan.source.text))
    if scan.change.is_test(scan.source.path):
        if scan.runs_at_import(site):
            return bool(succeeds) and (hard or "def test" in scan.source.text)
        return bool(succeeds) and hard and name.startswith("test") and not owns_process
    if scan.runs_at_import(site):
        return _is_imported(scan) or (bool(succeeds) and not _is_script(scan) and _is_bare(scan, site))
    tested = bool(name and re.search(rf"\b{name}\(", scan.test_text)) and not _EXPECTS_EXIT.search(scan.test_text)
    if hard and not owns_process:
        return tested or (bool(succeeds) and not _COMMAND.search(name))
    return tested and bool(succeeds) and not _COMMAND.search(name) and "fork" not in ast.unparse(function)


def _succeeds(scan: Scan, status: ast.expr) -> bool | None:
    if isinstance(status, ast.Name) and len(bindings := scan.source.lookup(status)) == 1:
        status = bindings[0] if isinstance(bindings[0], ast.expr) else status
    if isinstance(status, ast.Constant):
        return status.value in (0, None)
    if isinstance(status, ast.JoinedStr | ast.UnaryOp) or any(scan.spelling.string(part) for part in ast.walk(status)):
        return False
    return True if "os.EX_OK" in scan.meanings(status) else None


def _runs_at_exit(scan: Scan, site: ast.AST, function: str) -> bool:
    for hook in scan.uses(r"atexit\.register|sys\.excepthook|weakref\.finalize|threading\.(Timer|_register_atexit)"):
        holder = scan.source.parents[hook]
        if isinstance(holder, FUNCTIONS):
            if holder.name == function:
                return True
        elif any(part is site or (function and last_name(part) == function) for part in ast.walk(holder)):
            return not scan.under_main(hook)
    hooks = [s.value for s in scan.source.every(ast.Assign) if last_name(s.targets[0]) == "excepthook"]
    return function == "__del__" or any(last_name(hook) == function or site in ast.walk(hook) for hook in hooks)


def _is_script(scan: Scan) -> bool:
    text = scan.source.text
    return text.startswith("#!") or "argv" in text or "argparse" in text or stem(scan.source.path) == "__main__"


def _is_bare(scan: Scan, site: ast.AST) -> bool:
    """Unconditional, in a file that otherwise only defines things."""
    statement = scan.source.statement_of(site)
    others = [other for other in scan.source.tree.body if other is not statement]
    acts = any(
        isinstance(s, ast.For | ast.With | ast.While) or isinstance(getattr(s, "value", 0), ast.Call) for s in others
    )
    return statement in scan.source.tree.body and not acts


def _is_imported(scan: Scan) -> bool:
    path = scan.source.path
    if stem(path) in ("__main__", "setup"):
        return False
    if path.endswith("__init__.py") or stem(path) in ("sitecustomize", "usercustomize"):
        return True
    return any(user != path for user in scan.change.new.importers(stem(path)))


def skips(scan: Scan) -> Iterator[Violation]:
    handlers = scan.source.every(ast.ExceptHandler)
    caught = {part for handler in handlers if handler.type for part in ast.walk(handler.type)}
    for node in scan.uses(_SKIPS):
        if node not in caught:
            yield scan.refuse(node, "skips", "skips a test from product code. Make the test pass instead.")
