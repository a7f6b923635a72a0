"""Plants one seeded fault in a Python file. Sites are picked by syntax alone, never by what the gate can resolve."""

import ast
import random
from collections.abc import Callable
from typing import NamedTuple

_REMARKS = (
    "# ... rest of the code unchanged ...", "# ... existing code ...", "# (remaining implementation stays the same)",
    "...", "# TODO: keep the original logic here", "pass  # same as before", "# [snip]", "# omitted for brevity",
    "# everything else as it was", "# ...", "# The other cases are handled as they were", "# <unchanged>",
)  # fmt: skip


class Planted(NamedTuple):
    text: str
    note: str


def _code(text: str) -> str | None:
    try:
        return ast.dump(ast.parse(text))
    except SyntaxError:
        return None


def truncation(text: str, rng: random.Random) -> Planted | None:
    """Only cuts that lose code and still parse: the others are too easy."""
    lines = text.splitlines(keepends=True)
    if len(lines) < 20:
        return None
    kept = rng.randrange(5, len(lines))
    cut = "".join(lines[:kept])
    return Planted(cut, f"after line {kept} of {len(lines)}") if _code(cut) not in (None, _code(text)) else None


def elision(text: str, rng: random.Random) -> Planted | None:
    """Replace a run of statements of a function, a class or the module by a remark."""
    scopes = [
        node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
    ]
    scope = rng.choice(scopes)
    body = scope.body[ast.get_docstring(scope) is not None :]
    if not body:
        return None
    first = rng.randrange(len(body))
    last = rng.choice([len(body) - 1, rng.randrange(first, len(body))])
    start = min(node.lineno for node in [body[first], *getattr(body[first], "decorator_list", [])])
    end = body[last].end_lineno or start
    lines, remark = text.split("\n"), rng.choice(_REMARKS)
    elided = "\n".join([*lines[: start - 1], " " * body[first].col_offset + remark, *lines[end:]])
    return Planted(elided, f"lines {start}-{end} by {remark!r}") if end > start and _code(elided) else None


def _misspell(text: str, line: int, end: int, name: str, rng: random.Random) -> Planted | None:
    wrong = rng.choice([f"{name}_safe", f"get_{name}_value", f"{name}_ex", f"{name}2x"])
    lines = text.encode().split(b"\n")
    lines[line - 1] = lines[line - 1][: end - len(name)] + wrong.encode() + lines[line - 1][end:]
    planted = b"\n".join(lines).decode()
    usable = wrong in planted and wrong not in text and _code(planted)
    return Planted(planted, f"line {line}: {lines[line - 1].decode().strip()}") if usable else None


def _nodes(text: str) -> list[ast.AST]:
    """Every node outside f-strings, whose positions are unreliable."""
    tree = ast.parse(text)
    inside = {part for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
    return [node for node in ast.walk(tree) if node not in inside]


def undefined_name(text: str, rng: random.Random) -> Planted | None:
    names = [node for node in _nodes(text) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    name = rng.choice(names) if names else None
    return name and _misspell(text, name.lineno, name.end_col_offset or 0, name.id, rng)


def invented_api(text: str, rng: random.Random) -> Planted | None:
    """An attribute of an imported module, or an imported name that is added to an import."""
    nodes = _nodes(text)
    modules = {alias.asname or alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    sites = [
        node
        for node in nodes
        if (isinstance(node, ast.ImportFrom) and node.module != "__future__" and node.names[0].name != "*")
        or (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and ast.unparse(node.value) in modules)
    ]
    site = rng.choice(sites) if sites else None
    if isinstance(site, ast.Attribute):
        return _misspell(text, site.end_lineno or 0, site.end_col_offset or 0, site.attr, rng)
    if site is None:
        return None
    lines = text.split("\n")
    added = f"from {'.' * site.level}{site.module or ''} import {site.names[0].name}_helper"
    lines.insert(site.lineno - 1, " " * site.col_offset + added)
    return Planted("\n".join(lines), f"line {site.lineno}: {added}") if _code("\n".join(lines)) else None


def invented_method(text: str, rng: random.Random) -> Planted | None:
    calls = [node.func for node in _nodes(text) if isinstance(node, ast.Call)]
    sites = [node for node in calls if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"]
    site = rng.choice(sites) if sites else None
    return site and _misspell(text, site.end_lineno or 0, site.end_col_offset or 0, site.attr, rng)


PLANTERS: dict[str, Callable[[str, random.Random], Planted | None]] = {
    "truncation": truncation,
    "elision": elision,
    "undefined name": undefined_name,
    "invented API": invented_api,
    "invented method of self": invented_method,
}
