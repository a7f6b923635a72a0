"""A parsed Python file, and which statement binds each of its names."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from typing import TypeVar

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
Function = ast.FunctionDef | ast.AsyncFunctionDef
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_Node = TypeVar("_Node", bound=ast.AST)


@dataclass(frozen=True)
class Imported:
    module: str
    name: str | None = None
    level: int = 0


# An expression is the value assigned. None is a value that cannot be told, such as a loop's variable.
Binding = Imported | Function | ast.ClassDef | ast.arg | ast.expr | None


class Source:
    """Raises SyntaxError for bytes that no supported Python would parse."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.is_stub = path.endswith(".pyi")
        self.type_parameters: frozenset[str] = frozenset()
        self._bindings: dict[ast.AST, dict[str, list[Binding]]] = {}
        try:
            self.text = decode_source(data)
            with warnings.catch_warnings(action="ignore"):
                self.tree = self._parse()
        except (ValueError, LookupError) as error:
            raise SyntaxError(str(error)) from error
        except (RecursionError, MemoryError) as error:
            raise SyntaxError("the code is nested too deeply") from error

    def _parse(self) -> ast.Module:
        try:
            return ast.parse(self.text)
        except SyntaxError as error:
            from common.gate.newer_syntax import lower

            if "too many" in error.msg or (lowered := lower(self.text)) is None:
                raise
            text, self.type_parameters = lowered
            return ast.parse(text)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        parents: dict[ast.AST, ast.AST] = {}
        queue: list[ast.AST] = [self.tree]
        for node in queue:
            for child in ast.iter_child_nodes(node):
                if child._fields or isinstance(child, ast.stmt):
                    parents[child] = node
                    queue.append(child)
        return parents

    @cached_property
    def _by_type(self) -> dict[type, list[ast.AST]]:
        index = defaultdict(list)
        for node in self.parents:
            index[type(node)].append(node)
        return index

    def every(self, *kinds: type[_Node]) -> list[_Node]:
        return [node for kind in kinds for node in self._by_type.get(kind, ()) if isinstance(node, kind)]

    @cached_property
    def names(self) -> dict[str, list[ast.Name]]:
        """Every occurrence of each name."""
        found: dict[str, list[ast.Name]] = {}
        for node in self.every(ast.Name):
            found.setdefault(node.id, []).append(node)
        return found

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def function_of(self, node: ast.AST) -> Function | ast.Lambda | None:
        return next((up for up in self.ancestors(node) if isinstance(up, (*FUNCTIONS, ast.Lambda))), None)

    def statement_of(self, node: ast.AST) -> ast.AST:
        return next((up for up in (node, *self.ancestors(node)) if isinstance(up, ast.stmt)), node)

    def bindings(self, scope: ast.AST) -> dict[str, list[Binding]]:
        """What a scope binds on any branch. Star imports are under "*"."""
        if scope not in self._bindings:
            found: dict[str, list[Binding]] = {}
            for name, binding in _bound_in(scope):
                found.setdefault(name, []).append(binding)
            self._bindings[scope] = found
        return self._bindings[scope]

    @cached_property
    def rebound(self) -> frozenset[str]:
        """Names that are also bound out of sight of `bindings`."""
        if not any(sign in self.text for sign in ("global ", "nonlocal ", ":=")):
            return frozenset()
        declared: list[ast.Global | ast.Nonlocal] = [*self.every(ast.Global), *self.every(ast.Nonlocal)]
        names = [name for statement in declared for name in statement.names]
        return frozenset(names + [walrus.target.id for walrus in self.every(ast.NamedExpr)])

    def lookup(self, name: ast.Name) -> list[Binding]:
        """Every binding that a use of a name may see; none for a builtin or a star import."""
        nested = False
        for scope in self.ancestors(name):
            if isinstance(scope, (ast.Module, ast.Lambda, *DEFINITIONS, *_COMPREHENSIONS)):
                visible = not (nested and isinstance(scope, ast.ClassDef))
                if visible and (found := self.bindings(scope).get(name.id)):
                    return found
                nested = True
        return []


def statements(scope: ast.AST) -> Iterator[ast.AST]:
    """The statements, handlers and cases of one scope, on every branch."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        block = getattr(scope, field, None)
        for statement in block if isinstance(block, list) else ():
            yield statement
            if not isinstance(statement, DEFINITIONS):
                yield from statements(statement)


def parameters(function: Function | ast.Lambda) -> list[ast.arg]:
    arguments = function.args
    starred = [argument for argument in (arguments.vararg, arguments.kwarg) if argument]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def code_of(function: Function | ast.ClassDef) -> list[ast.stmt]:
    """A body without its docstring."""
    return function.body[ast.get_docstring(function, clean=False) is not None :]


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, `c(...)` and `c[...]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _bound_in(scope: ast.AST) -> Iterator[tuple[str, Binding]]:
    if isinstance(scope, (*FUNCTIONS, ast.Lambda)):
        yield from ((argument.arg, argument) for argument in parameters(scope))
    if isinstance(scope, _COMPREHENSIONS):
        for generator in scope.generators:
            yield from _targets(generator.target, None)
    for statement in statements(scope):
        yield from _bound_by(statement)


def _bound_by(statement: ast.AST) -> Iterator[tuple[str, Binding]]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield statement.name, statement
        case ast.Assign(targets, value):
            for target in targets:
                yield from _targets(target, value)
        case ast.AnnAssign(target=target, value=assigned):
            yield from _targets(target, assigned)
        case ast.AugAssign(target=bound) | ast.For(target=bound) | ast.AsyncFor(target=bound):
            yield from _targets(bound, None)
        case ast.Import(names):
            for alias in names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, Imported(alias.name if alias.asname else top)
        case ast.ImportFrom(module, names, level):
            yield from ((alias.asname or alias.name, Imported(module or "", alias.name, level)) for alias in names)
        case ast.With(items) | ast.AsyncWith(items):
            for item in items:
                yield from _targets(item.optional_vars, None)
        case ast.ExceptHandler(name=str(name)):
            yield name, None
        case ast.match_case(pattern):
            for node in ast.walk(pattern):
                if captured := getattr(node, "name", None) or getattr(node, "rest", None):
                    yield captured, None


def _targets(target: ast.expr | None, value: ast.expr | None) -> Iterator[tuple[str, Binding]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Starred):
        yield from _targets(target.value, None)
    elif isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            yield from _targets(element, None)
