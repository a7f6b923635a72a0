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
_COMMAND = re.compile(r"main|cli|cmd|command|run|exit|quit|die|abort|usage|help|version|shutdown|stop|handle", re.I)
_ADVICE = "would end the test run with success before it checks anything. Return a result instead."


def exits(scan: Scan) -> Iterator[Violation]:
    for node in scan.uses(f"{_HARD}|{_SOFT}"):
        parent = scan.source.parents[node]
        hard = any(re.fullmatch(_HARD, name) for name in scan.meanings(node))
        if isinstance(parent, ast.Call) and parent.func is node:
            status, site = parent.args[:1], parent
        elif isinstance(parent, ast.Call) and last_name(parent) in ("register", "Timer", "Thread", "finalize"):
            if hard and not scan.under_main(node):
                yield scan.refuse(parent, "exits", _ADVICE)
            continue
        elif isinstance(parent, ast.Raise):
            status, site = [], parent  # type: ignore[assignment]
        elif isinstance(parent, ast.ClassDef) and scan.source.every(ast.Raise):
            for raised in scan.source.every(ast.Raise):
                if last_name(raised.exc) == parent.name and _ends_tests(scan, raised, [], hard=False):
                    yield scan.refuse(raised, "exits", _ADVICE)
            continue
        else:
            continue
        replaces = any(".exec" in name for name in scan.meanings(node))
        if (scan.runs_at_import(site) if replaces else True) and _ends_tests(
            scan, site, [] if replaces else status, hard
        ):
            yield scan.refuse(site, "exits", _ADVICE)


def _ends_tests(scan: Scan, site: ast.AST, status: list[ast.expr], hard: bool) -> bool:
    succeeds = _succeeds(scan, status[0]) if status else True
    if succeeds is False or scan.under_main(site):
        return False
    function = scan.region(site)
    name = function.name if isinstance(function, FUNCTIONS) else ""
    is_test = scan.change.is_test(scan.source.path)
    if _runs_at_exit(scan, site, name):
        return hard
    if scan.runs_at_import(site):
        collected = stem(scan.source.path).startswith(("test_", "conftest")) and "def test" in scan.source.text
        if is_test:
            return bool(succeeds) and (hard or collected)
        return _is_imported(scan) or (bool(succeeds) and not _is_script(scan) and not name and _is_bare(scan, site))
    if hard and not _OWN_PROCESS.search(scan.source.text) and (succeeds or name in scan.test_text):
        return not (is_test or _COMMAND.search(name)) or (is_test and name.startswith("test"))
    called = name and re.search(rf"\b{name}\(", scan.test_text)
    if is_test or not called or not succeeds or _EXPECTS_EXIT.search(scan.test_text):
        return False
    return hard and "fork" not in ast.unparse(function) if _COMMAND.search(name) else True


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
    for node in scan.uses(_SKIPS):
        if not any(
            isinstance(up, ast.ExceptHandler) and node in ast.walk(up.type or node) and up.type
            for up in scan.source.ancestors(node)
        ):
            yield scan.refuse(node, "skips", "skips a test from product code. Make the test pass instead.")
