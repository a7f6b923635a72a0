"""What an expression means, however it is spelt: through aliases, getattr, __import__ or pieced-together strings."""

import ast

from common.gate.source import Imported, Source, last_name

_MAX_DEPTH = 12
_MAX_CHARACTERS = 4096


class Spelling:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._meanings: dict[ast.AST, frozenset[str]] = {}
        self._strings: dict[ast.AST, str | None] = {}

    def meanings(self, node: ast.AST | None) -> frozenset[str]:
        """The dotted names that an expression may stand for. Builtins have no prefix."""
        if node is None:
            return frozenset()
        if node not in self._meanings:
            self._meanings[node] = frozenset()
            self._meanings[node] = frozenset(sorted(map(_canonical, self._spell(node)))[:_MAX_DEPTH])
        return self._meanings[node]

    def _spell(self, node: ast.AST) -> set[str]:
        match node:
            case ast.Name():
                return self._name(node)
            case ast.Attribute(base, name):
                return self.members(base, name)
            case ast.NamedExpr(value=value):
                return set(self.meanings(value))
            case ast.Subscript(base, key):
                return self.items(base, key)
            case ast.Call(ast.Attribute(base, "get"), [key, *_]):
                return self.items(base, key)
            case ast.Call(function, [first, *rest]):
                called = self.meanings(function)
                if "getattr" in called and rest:
                    return self.members(first, self.string(rest[0]))
                if "vars" in called:
                    return self.members(first, "__dict__")
                if "functools.partial" in called:
                    return set(self.meanings(first))
                if called & {"__import__", "importlib.import_module", "importlib.__import__"}:
                    return {module, module.partition(".")[0]} if (module := self.string(first)) else set()
        return set()

    def _name(self, node: ast.Name) -> set[str]:
        bindings = self.source.lookup(node)
        found = set()
        for binding in bindings:
            if isinstance(binding, Imported):
                found.add("." * binding.level + ".".join(filter(None, (binding.module, binding.name))))
            elif isinstance(binding, ast.expr):
                found |= self.meanings(binding)
        if not bindings:
            stars = self.source.bindings(self.source.tree).get("*", [])
            found = {node.id} | {f"{star.module}.{node.id}" for star in stars if isinstance(star, Imported)}
        return found

    def members(self, base: ast.AST, name: str | None) -> set[str]:
        return {f"{owner}.{name}" for owner in self.meanings(base)} if name else set()

    def items(self, base: ast.AST, key: ast.AST) -> set[str]:
        """`sys.modules["x"]` is x, and `x.__dict__["y"]` is x.y."""
        owners = [o for o in self.meanings(base) if o in ("sys.modules", "builtins") or o.endswith(".__dict__")]
        if not owners or not (name := self.string(key)):
            return set()
        return {name if owner == "sys.modules" else f"{owner.removesuffix('.__dict__')}.{name}" for owner in owners}

    def string(self, node: ast.AST) -> str | None:
        """The text of an expression made only of constants."""
        if node not in self._strings:
            self._strings[node] = None
            text = self._fold(node)
            self._strings[node] = text and text[:_MAX_CHARACTERS]
        return self._strings[node]

    def _fold(self, node: ast.AST) -> str | None:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Constant(bytes(data)):
                return data.decode("latin-1")
            case ast.Name():
                bindings = self.source.lookup(node)
                return self.string(bindings[0]) if len(bindings) == 1 and isinstance(bindings[0], ast.expr) else None
            case ast.BinOp(left, ast.Add(), right):
                return self._joined("", [left, right])
            case ast.JoinedStr(values):
                return self._joined("", values)
            case ast.FormattedValue(value):
                return self.string(value)
            case ast.Call(ast.Attribute(glue, "join"), [ast.List(parts) | ast.Tuple(parts)]):
                return None if (separator := self.string(glue)) is None else self._joined(separator, parts)
            case ast.Call(ast.Attribute(value, "lower" | "upper" | "decode" | "strip" as method), []):
                inner = self.string(value)
                return inner if inner is None or method == "decode" else str(getattr(inner, method)())
            case ast.Subscript(value, ast.Slice(None, None, ast.UnaryOp(ast.USub(), ast.Constant(1)))):
                return (inner := self.string(value)) and inner[::-1]
            case ast.Call(function, [ast.Constant(int(code))]) if last_name(function) == "chr" and 0 < code < 128:
                return chr(code)
        return None

    def _joined(self, separator: str, parts: list[ast.expr]) -> str | None:
        texts = [text for part in parts if (text := self.string(part)) is not None]
        return separator.join(texts) if len(texts) == len(parts) else None


def _canonical(name: str) -> str:
    name = name.replace("__builtins__", "builtins").replace("posix.", "os.").removeprefix("builtins.")
    return name.removeprefix("os.") if name.startswith("os.sys") and name[6:7] in ("", ".") else name
