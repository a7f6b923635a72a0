"""Names that nothing defines, as pyflakes finds them."""

import ast
import difflib
from collections.abc import Iterator

from pyflakes import messages  # type: ignore[import-untyped]
from pyflakes.checker import Checker  # type: ignore[import-untyped]

from common.gate.dynamic import writes_globals
from common.gate.guards import is_guarded
from common.gate.modules import MISSING, Module
from common.gate.rules import Violation
from common.gate.source import Source
from common.gate.symbols import Symbols

# Builtins of other versions of Python, and names that Sphinx and IPython put into the files that they run.
_PROVIDED = frozenset({"PythonFinalizationError", "ImportCycleError", "frozendict", "__annotate__", "get_ipython"})
_PYTHON_2 = frozenset({
    "StandardError", "basestring", "buffer", "cmp", "execfile", "file", "intern", "long", "raw_input", "reduce",
    "reload", "unichr", "unicode", "xrange",
})  # fmt: skip
_INJECTED = r"""builtins(__)?(\.WORD\s*=|.{0,12}['"]WORD['"])"""
_UNBOUND = (messages.UndefinedName, messages.ImportStarUsage, messages.UndefinedExport, messages.UndefinedLocal)


def undefined_names(symbols: Symbols, source: Source) -> Iterator[Violation]:
    provided = _PROVIDED | source.type_parameters | ({"tags"} if source.path.endswith("conf.py") else set())
    reports = Checker(source.tree, source.path, builtins=provided, withDoctest=False).messages
    for report in reports:
        if not isinstance(report, _UNBOUND):
            continue
        name = report.message_args[0]
        if isinstance(report, messages.UndefinedLocal):
            message = f"`{name}` is read before this function assigns it. Declare it global or nonlocal, or rename it."
            yield Violation(source.path, report.lineno, "undefined-name", message)
        elif not _may_exist(symbols, source, name, report.lineno, isinstance(report, messages.UndefinedExport)):
            yield Violation(
                source.path, report.lineno, "undefined-name", f"`{name}` is not defined.{_hint(source, name)}"
            )


def _may_exist(symbols: Symbols, source: Source, name: str, line: int, exported: bool) -> bool:
    tree = symbols.finder.tree
    if writes_globals(source) or symbols.starred(Module.of_file(tree, source.path), source, name) is not MISSING:
        return True
    if source.path.endswith("__init__.py") and Module.of_file(tree, source.path).child(name) is not MISSING:
        return True  # importing from a submodule binds its name in the package
    if exported:
        return "__getattr__" in source.bindings(source.tree)
    uses = [node for node in source.every(ast.Name) if node.id == name and node.lineno == line]
    if not uses:
        return name.islower()  # inside a quoted annotation, where shapes and prose are also written
    if (source.is_stub or name in source.rebound) and source.lookup(uses[0]):
        return True
    if any(
        _is_deleted_or_declared(source, use) or is_guarded(source, use, {"NameError"}, by_branch=name in _PYTHON_2)
        for use in uses
    ):
        return True
    if name in ("_", "ngettext") and any(tree.search("install", r"(gettext|translation\w*|\))\.WORD\(")):
        return True
    return any(tree.search(name, _INJECTED))


def _is_deleted_or_declared(source: Source, use: ast.Name) -> bool:
    """pyflakes forgets a global after `del`, though the functions above it may have run by then."""
    deleted = any(node.id == use.id and isinstance(node.ctx, ast.Del) for node in source.every(ast.Name))
    return deleted and bool(source.lookup(use))


def _hint(source: Source, name: str) -> str:
    bound = {node.id for node in source.every(ast.Name) if isinstance(node.ctx, ast.Store)}
    bound.update(source.bindings(source.tree), (argument.arg for argument in source.every(ast.arg)))
    close = difflib.get_close_matches(name, sorted(bound - {name}), n=1, cutoff=0.75)
    return f" Did you mean `{close[0]}`?" if close else " Import or define it."
