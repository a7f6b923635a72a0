"""The seam between an attempt and its editor."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from common.context.packer import Item
from common.model.types import Prompt
from common.runs import Failure, Suspicion


@dataclass(frozen=True)
class Brief:
    """All that a prompt is rendered from."""

    spec: str
    acceptance_cmd: str
    root: Path  # the worktree, holding the tree to edit
    blobs: dict[str, str]  # every tracked path, with its git blob hash
    editable: Callable[[str], bool]  # false for frozen tests, and for files outside the node's list
    files: tuple[str, ...]  # the node's own list; may name files that do not exist yet
    symbols: tuple[str, ...]  # `path::qualified.name`, where the plan knows them
    failures: tuple[Failure, ...]  # failing tests of this tree; empty for an opaque command or a keep node
    output: str  # the acceptance's output on this tree, unclipped
    feedback: str  # why the previous edit was refused; empty in a fresh context
    items: tuple[Item, ...]  # steers, quotes, lessons and answers to requests
    window_tokens: int  # prompt and reply together
    sample: int  # 0 for the first try; later ones should differ
    small_model: bool
    drafting_tests: bool = False  # write failing tests for the spec, and no implementation
    prefills: bool = False  # the server continues `Prompt.prefill`, so a prompt may rely on it
    unmet: tuple[str, ...] = ()  # examples in a docstring that an earlier, green edit contradicted
    suspicion: Callable[[], Suspicion] = dict  # it runs tests, so it is called only where lines are to be ranked


@dataclass(frozen=True)
class Edits:
    """New contents by path, as the reply named it; None deletes. The gate judges the paths."""

    files: dict[str, bytes | None]


@dataclass(frozen=True)
class Request:
    """The model wants to look before it edits."""

    verb: Literal["search", "read", "run", "apply"]  # what `apply` does to the files is the edit
    argument: str  # a regular expression; `path` or `path:first-last`; a shell command


@dataclass(frozen=True)
class GaveUp:
    why: Literal["blocked", "test_wrong"]
    text: str


@dataclass(frozen=True)
class Unusable:
    """The reply held no edit that applies. The text tells the model how to do better."""

    text: str


Answer = Edits | tuple[Request, ...] | GaveUp | Unusable


class Editor(Protocol):
    def prompt(self, brief: Brief) -> Prompt: ...

    def read(self, brief: Brief, reply: str) -> Answer: ...
