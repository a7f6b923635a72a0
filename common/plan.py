"""Plan files: read, validated and written. The cost is linear in the plan, however deep it is."""

import re
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from common.errors import SetupError
from common.messages.person import PlannedNode
from common.toml import MAX_BYTES, parse_toml, read_toml

MAX_NODES = 20_000
MAX_ID_CHARS = 100
_CYCLE_IDS_SHOWN = 12
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x09\x0b-\x1f\x7f]')


class _PlanFile(Struct, forbid_unknown_fields=True):
    node: list[dict[str, Any]] = []


def read_plan(path: Path) -> tuple[PlannedNode, ...]:
    """The nodes of a plan file, or of stdin for `-`. They have passed `validate`."""
    if str(path) == "-":
        tables = parse_toml(sys.stdin.buffer.read(MAX_BYTES + 1), "the plan", _PlanFile).node
    else:
        tables = read_toml(path, _PlanFile).node
    nodes = tuple(_node(table, place) for place, table in enumerate(tables, 1))
    validate(nodes)
    return nodes


def validate(
    nodes: Sequence[PlannedNode],
    repo: Path | str | None = None,
    base: str = "HEAD",
    findings: Container[str] | None = None,
) -> None:
    """Raises SetupError with the node and the reason. Files, symbols and citations are checked if they are given."""
    if not nodes:
        raise SetupError("the plan has no nodes", "add a [[node]] with an id, a spec and an acceptance_cmd")
    if len(nodes) > MAX_NODES:
        raise SetupError(f"the plan has {len(nodes)} nodes, and the limit is {MAX_NODES}", "split it into several")
    deps: dict[str, tuple[str, ...]] = {}
    for node in nodes:
        _check_values(node)
        if node.id in deps:
            raise _refusal(node, "the id is used twice", "give each node its own id")
        deps[node.id] = node.deps
    for node in nodes:
        for dep in node.deps:
            if dep not in deps:
                raise _refusal(node, f"unknown dependency {dep!r}", nearest(dep, deps) or "add it, or remove it")
        for cited in node.findings:
            if findings is not None and cited not in findings:
                raise _refusal(node, f"it cites {cited!r}, which is not a Finding", "cite only what the sources say")
    in_order(deps)
    if repo and any(node.symbols or node.test_changes for node in nodes):
        _check_against(nodes, Path(repo), base)


def in_order(deps: Mapping[str, Iterable[str]]) -> list[str]:
    """The ids, each after those that it depends on."""
    try:
        return list(TopologicalSorter(deps).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) <= _CYCLE_IDS_SHOWN else [*cycle[: _CYCLE_IDS_SHOWN - 2], "...", *cycle[-2:]]
        message = f"node {cycle[0]!r}: its dependencies form a cycle: {' -> '.join(shown)}"
        raise SetupError(message, "remove one of these dependencies") from None


def plan_toml(nodes: Iterable[PlannedNode]) -> str:
    """A plan file that reads back as these nodes."""
    return "\n".join("[[node]]\n" + "".join(_line(node, key) for key in node.__struct_fields__) for node in nodes)


def fixed_part(pattern: str) -> tuple[str, ...]:
    """The folders and name of a path, up to its first wildcard."""
    parts = PurePosixPath(pattern).parts
    return parts[: next((at for at, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))]


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint that offers the likeliest choice, or nothing."""
    import difflib

    return "".join(f"did you mean `{near}`?" for near in difflib.get_close_matches(word[:200], list(choices), n=1))


def _node(table: dict[str, Any], place: int) -> PlannedNode:
    name = f"node {table['id']!r}" if isinstance(table.get("id"), str) else f"node number {place}"
    keys = PlannedNode.__struct_fields__
    for key in table:
        if key not in keys:
            raise SetupError(f"{name}: unknown key {key!r}", nearest(key, keys) or f"the keys are {', '.join(keys)}")
    try:
        return msgspec.convert(table, PlannedNode)
    except msgspec.ValidationError as error:
        raise SetupError(f"{name}: {str(error).replace('$.', '')}", "correct that key") from None


def _check_values(node: PlannedNode) -> None:
    if not node.id.strip() or not node.id.isprintable() or len(node.id) > MAX_ID_CHARS:
        message = f"node {node.id[:MAX_ID_CHARS]!r}: an id is one line of 1 to {MAX_ID_CHARS} characters"
        raise SetupError(message, "give it a short name")
    for key in ("spec", "acceptance_cmd"):
        text = getattr(node, key)
        if not text.strip() or "\0" in text:
            raise _refusal(node, f"`{key}` {'holds a NUL' if text.strip() else 'is empty'}", "write it as plain text")
    for path in (*node.files, *node.test_changes, *(symbol.partition("::")[0] for symbol in node.symbols)):
        if "\\" in path:
            raise _refusal(node, f"{path!r} holds a backslash", "separate folders with /")
        if not path or not path.isprintable() or path.startswith("/") or {"..", ".git"} & {*path.split("/")}:
            raise _refusal(node, f"{path!r} is not a path inside the repository", "give it from the repository's root")


def _check_against(nodes: Sequence[PlannedNode], repo: Path, base: str) -> None:
    from common.code.index import CodeIndex, Symbol

    index = CodeIndex.at_commit(repo, base)
    present = {
        parts[:size] for path in index.paths for parts in [(*path.split("/"),)] for size in range(len(parts) + 1)
    }
    planned = {fixed_part(path) for node in nodes for path in node.files} - present
    for node in nodes:
        for path in (*node.test_changes, *(each.partition("::")[0] for each in node.symbols if "::" in each)):
            if (parts := fixed_part(path)) not in present and parts not in planned:
                hint = nearest(path, index.paths) or "list it under `files` if it is new"
                raise _refusal(node, f"the repository has no file {path!r}", hint)
        for symbol in map(Symbol.parse, node.symbols):
            defined = [each.name for each in index.module(symbol.path).definitions]
            if (
                symbol.name
                and symbol.path in index.paths
                and symbol.path.endswith(".py")
                and symbol.name not in defined
            ):
                hint = nearest(symbol.name, defined) or "name only what exists already"
                raise _refusal(node, f"{symbol.path} does not define {symbol.name!r}", hint)


def _refusal(node: PlannedNode, reason: str, hint: str) -> SetupError:
    return SetupError(f"node {node.id!r}: {reason}", hint)


def _line(node: PlannedNode, key: str) -> str:
    value = getattr(node, key)
    if isinstance(value, str):
        return f"{key} = {_string(value)}\n"
    return f"{key} = [{', '.join(map(_string, value))}]\n" if value or key in ("deps", "files") else ""


def _string(text: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: "\\" + found[0] if found[0] in '"\\' else f"\\u{ord(found[0]):04x}", text)
    return f'"""\n{escaped}"""' if "\n" in text else f'"{escaped}"'
