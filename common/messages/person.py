"""What a person asks for."""

from typing import ClassVar, Literal

from msgspec import Struct

from common.messages.base import Message
from common.model.types import ModelSpec

Kind = Literal["change", "keep"]
EditFormat = Literal["auto", "symbol", "whole", "diff", "udiff"]
Network = Literal["none", "host"]
Isolation = Literal["bubblewrap", "none"]


class Budget(Struct, frozen=True):
    attempts: int  # for each node; the others are for the whole task
    tokens: int
    cost_usd: float
    time_s: float


class PlannedNode(Struct, frozen=True, forbid_unknown_fields=True):
    """A node as a plan file or a model writes it."""

    id: str  # its name, unique in the plan
    spec: str  # what to do, in words
    acceptance_cmd: str  # the command that proves it
    deps: tuple[str, ...] = ()  # the ids of the nodes that must land first
    files: tuple[str, ...] = ()  # what it may edit
    kind: Kind = "change"  # `change` goes from red to green; `keep` is green before and after
    test_changes: tuple[str, ...] = ()  # existing tests that it may edit
    retires: tuple[str, ...] = ()  # tests that it may remove or break
    symbols: tuple[str, ...] = ()  # `path::qualified.name`
    findings: tuple[str, ...] = ()  # the sha256 of each quote that it cites


class Toolchain(Struct, frozen=True, kw_only=True):
    """How a repository's commands are run."""

    repo: str  # the root of the checkout
    subdir: str = ""  # where commands run, relative to that root
    path: str  # the submitter's PATH
    virtual_env: str = ""
    setup: str = ""
    env: tuple[str, ...] = ()  # names only; values never enter the journal
    network: Network = "none"
    sandbox: Isolation = "bubblewrap"
    test_timeout_s: float = 900
    typed: tuple[str, ...] = ()  # the commands that the person wrote; the sandbox shows the paths in these alone


class AgentProfile(Struct, frozen=True, forbid_unknown_fields=True):
    """An agent CLI that edits in the Engineer's place."""

    command: tuple[str, ...]  # its arguments; `{prompt}`, `{model}` and `{api_base}` are filled in
    env: tuple[str, ...] = ()  # variables that it is given
    set_env: dict[str, str] = {}  # variables with fixed values, filled in the same way
    paths: tuple[str, ...] = ()  # files that it may read, such as its credentials
    network: Network = "host"  # `host` lets it reach its provider
    timeout_s: float = 900  # time for one attempt


class TaskSpec(Struct, frozen=True, kw_only=True):
    goal: str
    toolchain: Toolchain
    base: str  # the commit that work starts from: the user's own, or a snapshot on top of it
    snapshot: tuple[str, ...] = ()  # the uncommitted files in that snapshot
    branch: str
    accept: str = ""
    check: str | None = None  # None: the repository's own test suite
    kind: Kind = "change"
    test_changes: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    plan: tuple[PlannedNode, ...] = ()
    model: ModelSpec
    architect_model: ModelSpec | None = None
    stronger_model: ModelSpec | None = None
    edit_format: EditFormat = "auto"
    agent: AgentProfile | None = None
    jobs: int = 2
    priority: int = 0
    budget: Budget
    sources: tuple[str, ...] = ()
    notes: str = ""  # context forked from a conversation; empty for a cold start
    memory: bool = True
    yes: bool = False
    proposed: bool = False  # Quartet's own idea: nothing runs, and nothing is spent, before approval


class PersonMessage(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("person",)


class Submitted(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("person", "architect")

    spec: TaskSpec

    def handle(self) -> str:
        return self.task


class Verb(PersonMessage, frozen=True, kw_only=True):
    target: str  # the full id of the task, or of one of its nodes, attempts or searches


class Paused(Verb, frozen=True, kw_only=True):
    pass


class Resumed(Verb, frozen=True, kw_only=True):
    pass


class Cancelled(Verb, frozen=True, kw_only=True):
    pass


class Retried(Verb, frozen=True, kw_only=True):
    """Gives the target a new budget, and reopens its task if that has ended."""


class Approved(Verb, frozen=True, kw_only=True):
    plan: tuple[PlannedNode, ...] = ()  # the plan as the person edited it, if they did


class Rejected(Verb, frozen=True, kw_only=True):
    reason: str = ""


class Steered(Verb, frozen=True, kw_only=True):
    text: str


class Answered(Verb, frozen=True, kw_only=True):
    text: str
