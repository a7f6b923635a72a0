"""What one Python file defines, imports and uses. Nothing is imported or run."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(Struct, frozen=True, array_like=True):
    name: str  # qualified: `Class.method`. A function nested in a function belongs to the outer one
    kind: Literal["function", "class", "variable"]
    first_line: int  # of the first decorator, if any
    last_line: int
    signature: str
    stub: bool  # a function whose body is only a docstring, `pass`, `...` or `raise NotImplementedError`
    calls: tuple[str, ...]  # dotted names, as written; `.name` where the receiver is not a plain name
    uses: tuple[str, ...]  # every dotted name that it reads, calls included; a class's leave out its methods'


class Import(Struct, frozen=True, array_like=True):
    module: str  # with its leading dots if relative
    name: str  # empty for `import module`; may be `*`
    alias: str  # empty without `as`
    line: int

    @property
    def bound(self) -> str:
        """The name that it adds to the scope."""
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def target(self) -> str:
        """The dotted name that `bound` stands for."""
        if not self.name:
            return self.module if self.alias else self.bound
        return self.module + ("" if self.module.endswith(".") else ".") + self.name


class Module(Struct, frozen=True, array_like=True):
    definitions: tuple[Definition, ...] = ()
    imports: tuple[Import, ...] = ()  # at any depth
    uses: tuple[str, ...] = ()  # dotted names read outside any function or class
    parses: bool = True

    def named(self, name: str) -> Definition | None:
        """The last definition of a name, as at run time."""
        return next((each for each in reversed(self.definitions) if each.name == name), None)

    def at_line(self, line: int) -> Definition | None:
        """The innermost definition around a line."""
        return next((each for each in reversed(self.definitions) if each.first_line <= line <= each.last_line), None)

    def imported_names_used(self) -> set[str]:
        """Imported names that the code reads, in full: `np.linalg.norm` gives `numpy.linalg.norm`."""
        targets: dict[str, set[str]] = {}
        for each in self.imports:
            targets.setdefault(each.bound, set()).add(each.target)
        used = {*self.uses, *(name for each in self.definitions for name in each.uses)}
        return {
            target + dot + rest
            for head, dot, rest in (name.partition(".") for name in used)
            for target in targets.get(head, ())
        }


def parse(source: str | bytes) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def summarise(source: str | bytes) -> Module:
    if (tree := parse(source)) is None:
        return Module(parses=False)
    try:
        return Module(tuple(_definitions(tree.body, "")), tuple(_imports(tree)), _names(_loose(tree.body))[1])
    except RecursionError:
        return Module(parses=False)


def first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def is_stub(function: Function) -> bool:
    return all(map(_does_nothing, function.body))


def statements(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope, including those under `if`, `try` and `with`."""
    for node in body:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.With):
            handlers = [each for handler in getattr(node, "handlers", ()) for each in handler.body]
            yield from statements(
                [*node.body, *handlers, *getattr(node, "orelse", ()), *getattr(node, "finalbody", ())]
            )


def assigned(node: ast.AST) -> list[str]:
    """The plain names that an assignment statement binds."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    flat = [each for target in targets for each in (target.elts if isinstance(target, ast.Tuple) else [target])]
    return [each.id for each in flat if isinstance(each, ast.Name)]


def _definitions(body: list[ast.stmt], prefix: str) -> Iterator[Definition]:
    for node in statements(body):
        span = first_line(node), node.end_lineno or node.lineno
        if isinstance(node, Function):
            keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
            returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
            signature = f"{keyword} {node.name}({ast.unparse(node.args)}){returns}"
            yield Definition(prefix + node.name, "function", *span, signature, is_stub(node), *_names([node]))
        elif isinstance(node, ast.ClassDef):
            bases = ", ".join(map(ast.unparse, node.bases))
            signature = f"class {node.name}({bases})" if bases else f"class {node.name}"
            names = _names([*node.bases, *node.keywords, *node.decorator_list, *_loose(node.body)])
            yield Definition(prefix + node.name, "class", *span, signature, False, *names)
            yield from _definitions(node.body, f"{prefix}{node.name}.")
        elif not prefix:
            for name in assigned(node):
                yield Definition(name, "variable", *span, name, False, *_names([node]))


def _loose(body: list[ast.stmt]) -> list[ast.stmt]:
    return [node for node in body if not isinstance(node, Function | ast.ClassDef)]


def _does_nothing(node: ast.stmt) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
    return False


def _imports(tree: ast.Module) -> Iterator[Import]:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (Import(each.name, "", each.asname or "", node.lineno) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (Import(module, each.name, each.asname or "", node.lineno) for each in node.names)
        else:
            pending += reversed([each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)])


def _names(nodes: Iterable[ast.AST]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What the nodes call, and all that they read, in the order written."""
    calls: dict[str, None] = {}
    uses: dict[str, None] = {}
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            calls[_dotted(node.func)[0]] = None
        if isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
            name, receiver = _dotted(node)
            uses[name] = None
            pending += receiver
        else:
            pending += reversed(list(ast.iter_child_nodes(node)))
    return tuple(calls), tuple(uses)


def _dotted(node: ast.expr) -> tuple[str, list[ast.expr]]:
    """A chain of attributes, and its receiver if that is more than a name."""
    suffix = ""
    while isinstance(node, ast.Attribute):
        suffix, node = f".{node.attr}{suffix}", node.value
    return (node.id + suffix, []) if isinstance(node, ast.Name) else (suffix, [node])
