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
_MAX_HINTS = 20
_UNBOUND = (messages.UndefinedName, messages.ImportStarUsage, messages.UndefinedExport, messages.UndefinedLocal)


def undefined_names(symbols: Symbols, source: Source) -> Iterator[Violation]:
    """One violation a name, at its first use."""
    provided = _PROVIDED | source.type_parameters | ({"tags"} if source.path.endswith("conf.py") else set())
    lazy = "__getattr__" in source.bindings(source.tree)
    lines: dict[str, set[int]] = {}
    for report in Checker(source.tree, source.path, builtins=provided, withDoctest=False).messages:
        name = report.message_args[0] if isinstance(report, _UNBOUND) else None
        if isinstance(report, messages.UndefinedLocal):
            message = f"`{name}` is read before this function assigns it. Declare it global or nonlocal, or rename it."
            yield Violation(source.path, report.lineno, "undefined-name", message)
        elif name and not (lazy and isinstance(report, messages.UndefinedExport)):
            lines.setdefault(name, set()).add(report.lineno)
    if not lines or writes_globals(source):
        return
    hints_left = _MAX_HINTS
    for name, reported in lines.items():
        line = _first_unguarded(source, name, source.names.get(name, []), reported)
        if line and not _is_provided(symbols, source, name):
            hint = _hint(source, name) if hints_left > 0 else ""
            hints_left -= 1
            yield Violation(source.path, line, "undefined-name", f"`{name}` is not defined.{hint}")


def _first_unguarded(source: Source, name: str, uses: list[ast.Name], lines: set[int]) -> int | None:
    reported = [use for use in uses if use.lineno in lines]
    if not reported:
        # It is quoted: in __all__, or in an annotation, where array shapes and prose are also written.
        exported = "__all__" in source.text.split("\n")[min(lines) - 1]
        return min(lines) if exported or not name.islower() else None
    # pyflakes forgets a global after `del`, though the functions that use it may have run by then.
    unordered = source.is_stub or name in source.rebound or any(isinstance(use.ctx, ast.Del) for use in uses)
    for use in sorted(reported, key=lambda use: use.lineno):
        if not (unordered and source.lookup(use)) and not is_guarded(
            source, use, {"NameError"}, by_branch=name in _PYTHON_2
        ):
            return use.lineno
    return None


def _is_provided(symbols: Symbols, source: Source, name: str) -> bool:
    tree = symbols.finder.tree
    module = Module.of_file(tree, source.path)
    # Importing from a submodule binds its name in the package.
    if symbols.starred(module, source, name) is not MISSING or module.child(name) is not MISSING:
        return True
    if name in ("_", "ngettext") and any(tree.search("install", r"(gettext|translation\w*|\))\.WORD\(")):
        return True
    return any(tree.search(name, _INJECTED))


def _hint(source: Source, name: str) -> str:
    bound = {node.id for node in source.every(ast.Name) if isinstance(node.ctx, ast.Store)}
    bound.update(source.bindings(source.tree), (argument.arg for argument in source.every(ast.arg)))
    close = difflib.get_close_matches(name, sorted(bound - {name}), n=1, cutoff=0.75)
    return f" Did you mean `{close[0]}`?" if close else " Import or define it."
