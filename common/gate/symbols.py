"""Follows a name to the module, class or function that it certainly means. It infers no types."""

import ast
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from posixpath import dirname

from common.gate.dynamic import answers_any_name, quotes, writes_attributes, writes_globals, writes_modules
from common.gate.modules import MISSING, Finder, Missing, Module, typeshed
from common.gate.source import FUNCTIONS, Binding, Function, Imported, Source, last_name, parameters
from common.gate.tree import Folder

_PLAIN_DECORATORS = frozenset({
    "abstractmethod", "asynccontextmanager", "cache", "classmethod", "contextmanager", "dataclass", "deprecated",
    "disjoint_base", "final", "lru_cache", "overload", "override", "runtime_checkable", "staticmethod",
    "total_ordering", "type_check_only", "unique",
})  # fmt: skip
_ATTRS = frozenset({"define", "frozen", "mutable", "attrs", "s"})
_DISPLAYS = {ast.List: "list", ast.ListComp: "list", ast.Dict: "dict", ast.DictComp: "dict", ast.JoinedStr: "str"}
# Only for these does an annotation rule out subclasses with more attributes, in practice.
_CONCRETE = frozenset({"str", "list", "set", "Path"})
_MAX_DEPTH = 40


@dataclass(frozen=True)
class Defined:
    """A class or a function: several nodes where there are overloads or branches."""

    module: Module
    source: Source
    nodes: tuple[Function | ast.ClassDef, ...]

    @property
    def is_class(self) -> bool:
        return isinstance(self.nodes[0], ast.ClassDef)

    @property
    def name(self) -> str:
        return self.nodes[0].name


@dataclass(frozen=True)
class Instance:
    of: Defined
    exact: bool  # false for `self`, which may be of a subclass


Value = Module | Defined | Instance


@cache
def _interpreter_library() -> Folder:
    return Folder(Path(sysconfig.get_path("stdlib")))


class Symbols:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self.builtins = Module(typeshed(), "builtins", False)
        self._members: dict[tuple[Module, str], Value | Missing | None] = {}
        self._lineages: dict[Defined, list[Defined] | None] = {}
        self._depth = 0

    def imported(self, importer: Module, dotted: str, level: int = 0) -> Module | Missing | None:
        parts = dotted.split(".") if dotted else []
        found: Module | Missing | None
        if level:
            folder = importer.base
            for _ in range(level - importer.is_package):
                folder = dirname(folder)
            found = Module(importer.files, folder, True)
        else:
            found = self.finder.top(parts.pop(0), importer)
        for part in parts:
            if not isinstance(found, Module):
                break
            parent, found = found, found.child(part)
            if found is MISSING and self._may_supply(parent, part):
                return None
        return found

    def _may_supply(self, parent: Module, name: str) -> bool:
        if parent.files is typeshed():
            return name.startswith("_") or Module(_interpreter_library(), parent.base, True).child(name) is not MISSING
        sources = parent.sources
        if sources == [] and parent.files is not self.finder.tree:
            return True  # a namespace package has parts in other places
        return sources is None or any(map(writes_modules, sources))

    def member(self, owner: Value, name: str) -> Value | Missing | None:
        if not isinstance(owner, Module):
            return self._class_member(owner, name)
        if (owner, name) not in self._members:
            # `from . import x` in a package asks the package for x again, and then means the submodule.
            self._members[owner, name] = owner.child(name)
            self._members[owner, name] = self._module_member(owner, name)
        return self._members[owner, name]

    def _module_member(self, module: Module, name: str) -> Value | Missing | None:
        sources = module.sources
        if sources is None:
            return None
        for source in sources:
            if bindings := source.bindings(source.tree).get(name):
                value = self._bound(module, source, bindings)
                certain = module.child(name) in (MISSING, value) and not isinstance(value, Instance)
                return value if certain and (source.is_stub or name not in source.rebound) else None
        if (child := module.child(name)) is not MISSING:
            return child
        for source in sources:
            if (starred := self.starred(module, source, name)) is not MISSING:
                return starred
        return None if self._is_open(module, sources, name) else MISSING

    def starred(self, module: Module, source: Source, name: str) -> Value | Missing | None:
        """What a file's star imports give for a name."""
        for star in reversed(source.bindings(source.tree).get("*", [])):
            origin = self.imported(module, star.module, star.level) if isinstance(star, Imported) else None
            found = self.member(origin, name) if isinstance(origin, Module) else None
            if found is not MISSING:
                return found
        return MISSING

    def _is_open(self, module: Module, sources: list[Source], name: str) -> bool:
        if name.startswith("__") or not (sources or module.files is self.finder.tree):
            return True
        if module.files is typeshed():
            real = Module(_interpreter_library(), module.base, module.is_package)
            if real.child(name) is not MISSING or any(name in s.bindings(s.tree) for s in real.sources or ()):
                return True
        if not sources:
            return False
        described = sources[-1]  # a stub, where there is one, lists what the code makes on demand
        if answers_any_name(described) or writes_globals(described):
            return True
        if described.is_stub:
            return name.startswith("_") or (len(sources) > 1 and bool(re.search(rf"\b{name}\b", sources[0].text)))
        return name in described.rebound or quotes(described, name)

    def _class_member(self, owner: Defined | Instance, name: str) -> Value | Missing | None:
        cls = owner.of if isinstance(owner, Instance) else owner
        lineage = self.lineage(cls) if cls.is_class else None
        if lineage is None or (name.startswith("_") and "__" in name):
            return None
        holders = [(base, found) for base in lineage if (found := _class_bindings(base).get(name))]
        if holders:
            # With several bases the first holder found may not be the first in Python's order.
            linear = len(holders) == 1 or holders[0][0] == cls
            base, bindings = holders[0]
            plain = linear and all(isinstance(binding, (*FUNCTIONS, ast.ClassDef)) for binding in bindings)
            return self._bound(base.module, base.source, bindings) if plain else None
        if name == "mro" or name == "register" or any(_may_have(base, name) for base in lineage):
            return None
        return MISSING

    def lineage(self, cls: Defined) -> list[Defined] | None:
        """A class and all its bases, or None if one is unknown or is reshaped by a decorator or a metaclass."""
        if cls not in self._lineages:
            self._lineages[cls] = None
            found = list(self._ancestry(cls))
            if None not in found:
                self._lineages[cls] = [base for base in dict.fromkeys(found) if base]
        return self._lineages[cls]

    def _ancestry(self, cls: Defined) -> Iterator[Defined | None]:
        yield None if cls.name in ("Any", "type", "super") else cls
        for node in cls.nodes:
            assert isinstance(node, ast.ClassDef)
            metaclasses = {last_name(keyword.value) for keyword in node.keywords if keyword.arg == "metaclass"}
            if _decorators(node) - _PLAIN_DECORATORS - _ATTRS or metaclasses - {"ABCMeta", "EnumMeta", "EnumType"}:
                yield None
            for expression in node.bases:
                if last_name(expression) not in ("Generic", "Protocol", "object"):
                    bare = expression.value if isinstance(expression, ast.Subscript) else expression
                    base = self.value(cls.module, cls.source, bare)
                    above = self.lineage(base) if isinstance(base, Defined) and base.is_class else None
                    if above:
                        yield from above
                    else:
                        yield None

    def names(self, owner: Value) -> set[str]:
        """Candidates for a near match."""
        if not isinstance(owner, Module):
            lineage = self.lineage(owner.of if isinstance(owner, Instance) else owner) or []
            stored = {name for base in lineage for name in re.findall(r"\bself\.(\w+) *[:=]", _text_of(base))}
            return stored | {name for base in lineage for name in _class_bindings(base)}
        names = owner.children()
        for source in owner.sources or ():
            bindings = source.bindings(source.tree)
            names.update(bindings)
            for star in bindings.get("*", []):
                origin = self.imported(owner, star.module, star.level) if isinstance(star, Imported) else None
                for starred in (origin.sources if isinstance(origin, Module) else None) or ():
                    names.update(starred.bindings(starred.tree))
        return names - {"*"}

    def keywords(self, callee: Defined) -> set[str] | None:
        """The keywords that a call may pass, or None if any may be right."""
        functions = [node for node in callee.nodes if isinstance(node, FUNCTIONS)]
        fields: set[str] = set()
        for base in (self.lineage(callee) or []) if callee.is_class else []:
            bindings = _class_bindings(base)
            makers = [*bindings.get("__init__", []), *bindings.get("__new__", [])]
            if base.name in ("Enum", "NamedTuple") or not all(isinstance(maker, FUNCTIONS) for maker in makers):
                return None
            if _decorators(base.nodes[0]) & _ATTRS:
                return None
            functions += [maker for maker in makers if isinstance(maker, FUNCTIONS)]
            if "dataclass" in _decorators(base.nodes[0]):
                fields.update(bindings)
            elif base == callee and "__init__" in bindings:
                break
        if not (functions or fields) or any(f.args.kwarg or _decorators(f) - _PLAIN_DECORATORS for f in functions):
            return None
        return fields | {argument.arg for f in functions for argument in parameters(f) if argument is not f.args.vararg}

    def value(self, module: Module, source: Source, node: ast.expr) -> Value | None:
        if self._depth > _MAX_DEPTH:
            return None
        self._depth += 1
        try:
            found = self._value(module, source, node)
        finally:
            self._depth -= 1
        return None if found is MISSING else found

    def _value(self, module: Module, source: Source, node: ast.expr) -> Value | Missing | None:
        match node:
            case ast.Name(name):
                if not source.is_stub and name in source.rebound:
                    return None
                # Stubs are large and have no local scopes, so their map of parents is never built.
                bindings = source.bindings(source.tree).get(name) if source.is_stub else source.lookup(node)
                if bindings:
                    return self._bound(module, source, bindings)
                starred = self.starred(module, source, name)
                return self.member(self.builtins, name) if starred is MISSING else starred
            case ast.Attribute(base, name):
                owner = self.value(module, source, base)
                return self.member(owner, name) if owner else None
            case ast.Call(function):
                made = self.value(module, source, function)
                lineage = self.lineage(made) if isinstance(made, Defined) and made.is_class else None
                if not lineage or any("__new__" in _class_bindings(b) and not b.source.is_stub for b in lineage):
                    return None
                return None if any(base.name == "Enum" for base in lineage) else Instance(lineage[0], exact=True)
        kind = "str" if isinstance(node, ast.Constant) and isinstance(node.value, str) else _DISPLAYS.get(type(node))
        builtin = self.member(self.builtins, kind) if kind else None
        return Instance(builtin, exact=True) if isinstance(builtin, Defined) else None

    def _bound(self, module: Module, source: Source, bindings: list[Binding]) -> Value | None:
        functions = tuple(binding for binding in bindings if isinstance(binding, FUNCTIONS))
        classes = tuple(binding for binding in bindings if isinstance(binding, ast.ClassDef))
        if len(bindings) in (len(functions), len(classes)):
            return Defined(module, source, functions or classes)
        match list(dict.fromkeys(bindings)):
            case [Imported(dotted, name, level)]:
                origin = self.imported(module, dotted, level)
                found = self.member(origin, name) if name and isinstance(origin, Module) else origin
                return None if found is MISSING else found
            case [ast.arg() as argument]:
                return self._parameter(module, source, argument)
            case [ast.expr() as expression]:
                return self.value(module, source, expression)
        return None

    def _parameter(self, module: Module, source: Source, argument: ast.arg) -> Value | None:
        function = source.parents[source.parents[argument]]
        if not isinstance(function, FUNCTIONS) or argument in (function.args.vararg, function.args.kwarg):
            return None
        cls = source.parents[function]
        if argument.arg == "self" and argument is parameters(function)[0] and isinstance(cls, ast.ClassDef):
            return None if argument.annotation else Instance(Defined(module, source, (cls,)), exact=False)
        annotation = (
            argument.annotation.value if isinstance(argument.annotation, ast.Subscript) else argument.annotation
        )
        if annotation and last_name(annotation) in _CONCRETE:
            declared = self.value(module, source, annotation)
            if isinstance(declared, Defined) and declared.is_class and declared.module.files is typeshed():
                return Instance(declared, exact=True)
        return None


def _decorators(node: Function | ast.ClassDef) -> set[str]:
    return set(map(last_name, node.decorator_list))


def _class_bindings(cls: Defined) -> dict[str, list[Binding]]:
    merged: dict[str, list[Binding]] = {}
    for node in cls.nodes:
        for name, bindings in cls.source.bindings(node).items():
            merged[name] = merged.get(name, []) + bindings
    return merged


def _text_of(cls: Defined) -> str:
    return "\n".join(cls.source.text.split("\n")[cls.nodes[0].lineno - 1 : cls.nodes[-1].end_lineno])


def _may_have(cls: Defined, name: str) -> bool:
    """Whether instances may have an attribute that the class's body does not bind."""
    bindings = _class_bindings(cls)
    assigned = rf"""\.{name}\b(\s*(:[^=\n]+|,[^=\n(]*)?=[^=]|:\s*\w)|['"]{name}['"]|(as|for) \w+\.{name}\b"""
    if "__getattr__" in bindings or ("__getattribute__" in bindings and cls.module.base != "builtins"):
        return True
    if not cls.source.is_stub:
        stored = any(node.attr == name and isinstance(node.ctx, ast.Store) for node in cls.source.every(ast.Attribute))
        return stored or any(map(writes_attributes, cls.nodes)) or bool(re.search(assigned, cls.source.text))
    real = Module(_interpreter_library(), cls.module.base, cls.module.is_package)
    code = real.sources if cls.module.files is typeshed() else None
    return name.startswith("_") or any(re.search(rf"{assigned}|def {name}\b", source.text) for source in code or ())
