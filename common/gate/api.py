"""Imports, attributes and keywords that do not exist."""

import ast
import difflib
import re
from collections.abc import Collection, Iterable, Iterator

from common.gate.guards import is_guarded
from common.gate.modules import MISSING, Module
from common.gate.rules import Violation
from common.gate.source import Source, last_name
from common.gate.symbols import Defined, Instance, Symbols, Value
from common.gate.tree import Tree, stem

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_MANIFESTS = (".toml", ".cfg", ".txt", ".in", "setup.py", ".gitignore", "Pipfile", "meson.build", "environment.yml")
_MAX_LISTED = 12
_OTHER_RUNTIMES = frozenset({"js", "pyodide", "java", "clr", "__pypy__", "micropython"})
# The ways in which other code gives an object an attribute, or asks whether it has one.
_SUPPLIED = r"""\.WORD\s*(:[^=\n]+)?=[^=]|(attr|patch\.object)\([^\n]*['"]WORD['"]"""


def near_matches(name: str, names: Iterable[str]) -> str:
    public = sorted(other for other in names if other.isidentifier() and (name[0] == "_" or other[0] != "_"))
    close = difflib.get_close_matches(name, public, n=4, cutoff=0.55)
    if close:
        return f" Did you mean {', '.join(f'`{other}`' for other in close)}?"
    return f" It has: {', '.join(public)}." if 0 < len(public) <= _MAX_LISTED else ""


class ApiCheck:
    """Checks some lines of a file. `before` is the old tree, whose habits are taken to work."""

    def __init__(self, symbols: Symbols, source: Source, before: Tree) -> None:
        self.symbols = symbols
        self.source = source
        self.tree = symbols.finder.tree
        self.before = before
        self.module = Module.of_file(self.tree, source.path)

    def violations(self, lines: Collection[int]) -> Iterator[Violation]:
        imports: list[ast.Import | ast.ImportFrom] = [
            *self.source.every(ast.Import),
            *self.source.every(ast.ImportFrom),
        ]
        for statement in imports:
            aliases = [alias for alias in statement.names if alias.lineno in lines or statement.lineno in lines]
            if aliases and not is_guarded(self.source, statement, _IMPORT_ERRORS):
                yield from self._imports(statement, aliases)
        for attribute in self.source.every(ast.Attribute):
            if attribute.end_lineno in lines and isinstance(attribute.ctx, ast.Load):
                yield from self._attribute(attribute)
        for call in self.source.every(ast.Call):
            if any(keyword.lineno in lines or call.lineno in lines for keyword in call.keywords):
                yield from self._keywords(call)

    def _imports(self, statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> Iterator[Violation]:
        if isinstance(statement, ast.Import):
            for alias in aliases:
                yield from self._module(statement, alias.name, 0)
            return
        dotted = statement.module or ""
        yield from self._module(statement, dotted, statement.level)
        origin = self.symbols.imported(self.module, dotted, statement.level)
        for alias in aliases:
            if not isinstance(origin, Module) or alias.name == "*":
                continue
            if self.symbols.member(origin, alias.name) is MISSING and not self._is_supplied(origin, alias.name):
                near = near_matches(alias.name, self.symbols.names(origin))
                message = f"`{'.' * statement.level}{dotted}` has no `{alias.name}` to import.{near}"
                yield Violation(self.source.path, alias.lineno, "unknown-import", message)

    def _module(self, statement: ast.stmt, dotted: str, level: int) -> Iterator[Violation]:
        parts = dotted.split(".")
        package = self.symbols.imported(self.module, "", level) if level else None
        parent = package if isinstance(package, Module) else None
        for depth, part in enumerate(parts if dotted else [], 1):
            found = self.symbols.imported(self.module, ".".join(parts[:depth]), level)
            if found is MISSING and not self._is_built_or_optional(parent, part):
                names = parent.children() if isinstance(parent, Module) else self.symbols.finder.top_names()
                where = "" if parent else " in the repository, its environment or the standard library"
                message = f"There is no module `{'.' * level}{'.'.join(parts[:depth])}`{where}."
                yield Violation(
                    self.source.path, statement.lineno, "unknown-import", message + near_matches(part, names)
                )
            if not isinstance(found, Module):
                return
            parent = found

    def _is_built_or_optional(self, parent: Module | None, name: str) -> bool:
        """A module that git does not track, or a declared dependency that is not installed."""
        if parent is None:
            spelt = re.escape(name).replace("_", "[-_.]")
            declared = rf"""(?i)(^|['"]|^\s+(- )?)(py(thon)?[-_]?)?{spelt}(['"\[]| *[<>=~!;@]|$)"""
            if name in _OTHER_RUNTIMES or any(self.tree.search("", declared, _MANIFESTS)):
                return True
        elif (
            parent.files is not self.tree
            or Module(self.before, parent.base, parent.is_package).child(name) is not MISSING
        ):
            return False
        elif name.endswith(("_version", "_pb2", "_pb2_grpc")) or any(
            self.tree.search(name, r"[./]WORD\b|^WORD\.py", _MANIFESTS)
        ):
            return True
        # What the old tree imported without having it comes from somewhere that cannot be seen.
        imported = rf"^\s*(from|import) {r'[a-zA-Z0-9_.]*[.]' if parent else ''}WORD\b"
        return any(self.before.search(name, imported)) and not any(
            stem(path) == name for path in self.before.paths if path.endswith(".py")
        )

    def _attribute(self, node: ast.Attribute) -> Iterator[Violation]:
        owner = self.symbols.value(self.module, self.source, node.value)
        if owner is None or self.symbols.member(owner, node.attr) is not MISSING:
            return
        if is_guarded(self.source, node, {"AttributeError"}) or self._is_supplied(owner, node.attr):
            return
        if isinstance(owner, Instance) and (self._is_narrowed(node.value) or self._is_inherited(owner, node.attr)):
            return
        named = owner.of if isinstance(owner, Instance) else owner
        label = ast.unparse(node.value) if isinstance(named, Module) else named.name
        message = f"`{label}` has no attribute `{node.attr}`.{near_matches(node.attr, self.symbols.names(owner))}"
        yield Violation(self.source.path, node.end_lineno or node.lineno, "unknown-attribute", message)

    def _is_supplied(self, owner: Value, name: str) -> bool:
        if not isinstance(owner, Module):
            cls = owner.of if isinstance(owner, Instance) else owner
            closed = cls.module == self.symbols.builtins
            return not closed and any(self.tree.search(name, _SUPPLIED))
        short = re.escape(owner.base.rpartition("/")[2])
        if any(self.tree.search(name, rf"""^\s*[\w.]*\b{short}\.WORD\s*=[^=]|attr\([\w.]*{short},\s*['"]WORD['"]""")):
            return True
        if owner.files is not self.tree:
            return any(self.before.search(name, rf"^[^#\n]*(?<![\w.]){short}\.WORD\b"))
        was = Module(self.before, owner.base, owner.is_package)
        is_new = not any(name in source.bindings(source.tree) for source in was.sources or ())
        if owner.is_package and is_new and was.child(name) is MISSING:
            return name == "_version" or any(self.tree.search(name, rf"{short}[./]WORD\b", _MANIFESTS))
        return False

    def _is_narrowed(self, node: ast.expr) -> bool:
        scope = self.source.function_of(node) or self.source.tree
        tested = [call.args[0] for call in ast.walk(scope) if _is_type_test(call) and isinstance(call, ast.Call)]
        return any(ast.dump(subject) == ast.dump(node) for subject in tested)

    def _is_inherited(self, owner: Instance, name: str) -> bool:
        """Whether `self` may be of a subclass that has the attribute."""
        if owner.exact:
            return False
        if re.search("Mixin|MixIn|Abstract|Protocol", owner.of.name):
            return True
        header = r"^\s*class \w+(\[.*\])?\("
        if any(self.tree.search(owner.of.name, rf"{header}([^:]*,\s*[\w.]*\bWORD\b|[\w.\s]*\bWORD,\s*\w+[^=\w])")):
            return True  # it is mixed with other bases
        subclassed = any(self.tree.search(owner.of.name, rf"{header}[^:]*\bWORD\b|\bWORD as \w"))
        return subclassed and any(self.tree.search(name, r"def WORD\b|^\s+WORD\s*[:=]"))

    def _keywords(self, call: ast.Call) -> Iterator[Violation]:
        callee = self.symbols.value(self.module, self.source, call.func)
        accepted = self.symbols.keywords(callee) if isinstance(callee, Defined) else None
        for keyword in call.keywords:
            if accepted is None or not keyword.arg or keyword.arg in accepted or keyword.arg.startswith("_"):
                continue
            if not is_guarded(self.source, call, {"TypeError"}):
                near = near_matches(keyword.arg, accepted - {"self", "cls"})
                message = f"`{last_name(call)}()` takes no keyword `{keyword.arg}`.{near}"
                yield Violation(self.source.path, keyword.lineno, "unknown-keyword", message)


def _is_type_test(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and last_name(node) in ("isinstance", "hasattr", "type") and bool(node.args)
