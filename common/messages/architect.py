"""What the Architect decides."""

from typing import ClassVar, Literal

from common.messages.base import Message
from common.messages.engineer import Problem
from common.messages.person import Kind
from common.messages.scout import SearchRequested

Ending = Literal["done", "partial", "failed", "cancelled"]


class ArchitectMessage(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("architect",)


class TaskNode(ArchitectMessage, frozen=True, kw_only=True):
    """A node of the DAG. A later one with the same id revises it."""

    id: str
    name: str
    spec: str
    acceptance_cmd: str
    deps: tuple[str, ...] = ()  # node ids
    files: tuple[str, ...] = ()  # what it may edit, as paths, folders or globs; empty for anything but tests
    symbols: tuple[str, ...] = ()  # `path::qualified.name`: where the work is expected
    kind: Kind = "change"
    tests: tuple[str, ...] = ()  # the acceptance's ids that are this node's to pass; empty for all
    test_changes: tuple[str, ...] = ()
    retires: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()  # the sha256 of each quote that it cites
    needs_tests: bool = False  # an Engineer drafts them first
    test_file: str = ""  # where it drafts them, from the repository's root
    by_model: bool = False  # a model planned it, so no edit is made before approval
    parent: str = ""  # the node that it was split from

    def handle(self) -> str:
        return self.id


class Planned(ArchitectMessage, frozen=True, kw_only=True):
    """Every node of the plan has been sent."""

    note: str = ""  # for the person who approves it
    stubs: tuple[str, ...] = ()  # unwritten functions near the work that no test has reached yet


class ApprovalRequested(ArchitectMessage, frozen=True, kw_only=True):
    what: Literal["plan", "proposal", "install"]
    text: str = ""
    node: str = ""
    nodes: tuple[str, ...] = ()  # for a plan: the nodes that are shown, and that the answer is about
    manifests: str = ""  # for an install: the hash of the manifests that would be installed


class AttemptGranted(ArchitectMessage, frozen=True, kw_only=True):
    """Starts an attempt, or resumes a suspended one."""

    attempt: str
    node: str
    base: str  # the tip of the task when the attempt first started
    purpose: Literal["edit", "draft"] = "edit"

    def handle(self) -> str:
        return self.attempt


class AttemptPreempted(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("architect", "sentinel")

    attempt: str
    reason: str


class NodeClosed(ArchitectMessage, frozen=True, kw_only=True):
    node: str
    state: Literal["failed", "superseded"]
    reason: str


class NodeReopened(ArchitectMessage, frozen=True, kw_only=True):
    """Something has changed for a node that was stuck, so its ladder starts again. Its cap on attempts stays."""

    node: str
    cause: Literal["dependency", "findings", "advice", "test"]  # "test" has its tests drafted again
    advice: str = ""  # a model's words, for the next attempts


class QuestionAsked(ArchitectMessage, frozen=True, kw_only=True):
    node: str
    text: str


class TaskEnded(ArchitectMessage, frozen=True, kw_only=True):
    state: Ending
    reason: str = ""
    hint: str = ""
    exit_code: int


class TaskBlocked(ArchitectMessage, frozen=True, kw_only=True):
    """Nothing more can be done until a question is answered."""


class CallAbandoned(ArchitectMessage, frozen=True, kw_only=True):
    """The Architect has stopped its own work in the middle of a model call."""

    call: str


class Ticked(ArchitectMessage, frozen=True, kw_only=True):
    """Marks time in a quiet task, so that a longer silence shows that the system was down."""


Step = TaskNode | Planned | ApprovalRequested | NodeClosed | NodeReopened | QuestionAsked | SearchRequested


class Deliberated(ArchitectMessage, frozen=True, kw_only=True):
    """The result of one piece of slow work. Its steps are taken if that work is still wanted."""

    work: str
    steps: tuple[Step, ...] = ()  # the last one settles the matter, so a crash among them loses nothing
    problem: Problem | None = None
