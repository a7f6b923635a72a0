"""What the Architect's model is shown. Each item is marked by how far it can be trusted."""

import re

from common.code.index import CodeIndex, Symbol
from common.code.outline import outline
from common.context.packer import Item
from common.gate.paths import is_test_path
from common.messages.sentinel import Tripped
from common.state.board import Board
from common.state.task import Task

# Beyond this an outline adds cost and no insight, whatever the window.
_OUTLINE_TOKENS = 30_000
_FINDINGS_SHOWN = 100
_DEFINITIONS_SHOWN = 12
_WORDS_LOOKED_UP = 300


def labelled_findings(task: Task) -> dict[str, str]:
    """The sha256 of each Finding, by a label that is short enough for a model to copy."""
    return {f"F{place}": key for place, key in enumerate(list(task.findings)[:_FINDINGS_SHOWN], 1)}


def background(board: Board, task: Task) -> list[Item]:
    """The person's words, the Scout's quotes and the state of the host."""
    items = [Item("Goal", task.spec.goal, "verified", required=True)] if task.spec.goal else []
    if task.spec.notes:
        items.append(Item("The conversation that led to it", task.spec.notes, "assumed", required=True))
    items += [Item("The user added", text, "verified", required=True) for text in task.steers]
    for rank, (label, key) in enumerate(labelled_findings(task).items()):
        found = task.findings[key]
        items.append(Item(f"{label}: {found.uri}", found.quote, "quoted", relevance=0.9, age=rank))
    trips = [each.text for each in board.standing.values() if isinstance(each, Tripped)]
    if trips:
        items.append(Item("Alarms on the machine that runs the work", "\n".join(trips), "verified", relevance=1.5))
    return items


def repository(index: CodeIndex, about: str, room_tokens: int, with_code: bool) -> list[Item]:
    """An outline, led by the files that a text names, and the code of the definitions that it names."""
    words = list(dict.fromkeys(re.findall(r"[A-Za-z_]\w{2,}", about)))[:_WORDS_LOOKED_UP]
    source = [path for path in index.python_paths if not is_test_path(path)]
    named = sorted(index.find(words, source), key=lambda each: (not _looks_like_code(each, about), -len(each.name)))
    stems = {word.lower() for word in words}
    first = [
        *sorted(path for path in index.paths if "." in path and path in about),
        *(symbol.path for symbol in named),
        *(path for path in source if path.rpartition("/")[2].removesuffix(".py").lower() in stems),
        *sorted(source, key=lambda path: path.count("/")),
    ]
    text = outline(index, min(_OUTLINE_TOKENS, room_tokens // 2), first)
    shown = named[:_DEFINITIONS_SHOWN] if with_code else []
    code = [Item(str(each), _code(index, each), "verified", age=rank) for rank, each in enumerate(shown)]
    return [Item("Outline of the repository", text, "verified", required=True, stable=True), *code]


def _looks_like_code(symbol: Symbol, about: str) -> bool:
    name = symbol.name.rpartition(".")[2]
    return "_" in name or not name.islower() or f"`{name}" in about or f"{name}(" in about


def _code(index: CodeIndex, symbol: Symbol) -> str:
    found = index.definition(symbol)
    lines = index.source(symbol.path).splitlines()[found.first_line - 1 : found.last_line] if found else []
    return b"\n".join(lines).decode(errors="replace")
