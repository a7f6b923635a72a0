"""A task, its nodes, attempts, searches and model calls, as the fold leaves them."""

from typing import Literal

from msgspec import Struct, field

from common.messages.architect import ApprovalRequested, AttemptGranted, Deliberated, TaskEnded, TaskNode
from common.messages.calls import ModelAsked
from common.messages.engineer import AttemptEnded, Commit, Problem, SentBack, Surveyed
from common.messages.person import PlannedNode, TaskSpec
from common.messages.scout import Finding, SearchEnded, SearchRequested
from common.messages.sentinel import Verdict

NodeState = Literal["queued", "running", "merging", "blocked", "done", "failed", "cancelled", "superseded"]
SETTLED = ("done", "failed", "cancelled", "superseded")
# The Architect marks a running task at least this often, so a much longer silence is time that the system was down.
TICK_S = 30.0


class Handle(Struct, kw_only=True):
    """What a task, node, attempt and search have in common."""

    id: str
    paused: bool = False
    cancelled: bool = False
    steers: list[str] = []
    epoch: int = 0  # counts the steers that reached it; each restarts the work in flight


class Attempt(Handle, kw_only=True):
    grant: AttemptGranted
    state: Literal["running", "suspended", "ended"] = "running"
    starts: int = 0  # counts its grants; each needs a new process
    result: AttemptEnded | None = None
    sent_back: SentBack | None = None
    lost_race: bool = False  # it was sent back only because another node landed first

    @property
    def charged(self) -> bool:
        """Whether it counts against `--attempts`. One in flight does, until it ends otherwise."""
        if self.result is None:
            return self.state != "ended"
        return self.result.outcome in ("proved", "red", "refused") and not self.lost_race


class Node(Handle, kw_only=True):
    plan: TaskNode
    state: NodeState = "queued"
    reason: str = ""
    attempts: list[Attempt] = []
    fresh_from: int = 0  # attempts before this index belong to a time before a retry, an answer or a replan
    spent: int = 0  # attempts charged to its cap since the last retry
    reopened: list[str] = []  # the cause of each replan since the last retry
    advice: str = ""  # what a model said at the last replan: assumed, unlike a steer
    search: str = ""  # the search that was made for it since the last retry
    approved: bool = False
    drafted: str = ""  # the commit that holds the tests that a model drafted
    question: str = ""
    commit: str = ""  # empty for a node that others' work satisfied

    @property
    def latest(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def undrafted(self) -> bool:
        return self.plan.needs_tests and not self.drafted


class Search(Handle, kw_only=True):
    request: SearchRequested
    result: SearchEnded | None = None


class Call(Struct):
    """A model call that has had no answer yet."""

    asked: ModelAsked
    reply_tokens: int | None = None  # None until it is granted
    granted_at: float = 0


class Task(Handle, kw_only=True):
    spec: TaskSpec
    submitted_at: float
    seq: int  # of its first event
    last_seq: int = 0  # and of its latest
    last_at: float = 0
    tip: str
    round: int = 0  # counts the retries; each gives the task a new budget
    survey: Surveyed | None = None
    planned: bool = False
    plan_note: str = ""
    stubs: tuple[str, ...] = ()
    approval: ApprovalRequested | None = None  # the one that is awaited
    approved: set[str] = set()  # "plan", "proposal", and the manifests that may be installed
    rejections: list[str] = []  # why the person turned down each earlier plan
    edited: tuple[PlannedNode, ...] = ()  # the plan as the person approved it, until its nodes are sent
    edits: int = 0
    deliberations: dict[str, Deliberated] = {}  # by work
    problem: Problem | None = None  # the task ends with it
    exhausted: str = ""  # why a model call was refused; nothing new starts after that
    stuck: bool = False  # all that is left waits for an answer
    ended: TaskEnded | None = None
    nodes: dict[str, Node] = {}
    attempts: dict[str, Attempt] = {}
    searches: dict[str, Search] = {}
    findings: dict[str, Finding] = {}  # by sha256
    running: dict[str, Attempt] = {}  # the attempts that should have a process now
    merging: dict[str, Attempt] = {}  # the merge queue, in order
    commits: dict[str, Commit] = {}
    event_ids: dict[str, str] = {}  # of each Commit by sha and each ModelAsked by call: the `cause` of its answer
    verdicts: dict[str, Verdict] = {}
    landed: list[Commit] = []
    calls: dict[str, Call] = {}
    paid: dict[tuple[str, int], list[str]] = {}  # reply blobs by caller and epoch, so none is bought twice
    tokens: int = 0
    cost_usd: float = 0
    # What counts against the caps: since the last retry, and with what calls that were cut off may have cost.
    spent_tokens: int = 0
    spent_usd: float = 0
    clock_s: float = 0  # time on the clock from the last retry up to `clock_since`
    clock_since: float | None = None  # None while the clock is stopped
    blocked: set[str] = field(default_factory=set)  # nodes that wait for an answer

    def elapsed_s(self, now: float) -> float:
        return self.clock_s + (0 if self.clock_since is None else min(max(0, now - self.clock_since), 2 * TICK_S))

    def may_land(self, attempt_id: str) -> bool:
        """Whether an attempt is in the merge queue, with no pause on it or on its node."""
        attempt = self.merging.get(attempt_id)
        return attempt is not None and not (attempt.paused or self.nodes[attempt.grant.node].paused)

    @property
    def landing(self) -> bool:
        return any(self.may_land(attempt_id) for attempt_id in self.merging)

    @property
    def working(self) -> bool:
        """Whether its clock runs. It stops while the task waits for a person or for a slot."""
        if not self.active:
            return False
        if self.planned:
            return bool(self.running or self.landing or self.calls)
        return not (self.survey and any(search.paused for search in self.searches.values()))

    @property
    def active(self) -> bool:
        """Whether any work may be done for it now."""
        held = self.spec.proposed and "proposal" not in self.approved
        return not (self.ended or self.cancelled or self.paused or held)

    @property
    def state(self) -> str:
        if self.ended:
            return self.ended.state
        if self.paused:
            return "paused"
        if self.approval:
            return "awaiting_approval"
        if self.blocked and self.stuck:
            return "blocked"
        if not self.planned:
            return "planning" if self.survey else "queued"
        return "running" if self.attempts else "queued"

    def find(self, handle_id: str) -> Handle | None:
        if handle_id == self.id:
            return self
        return self.nodes.get(handle_id) or self.attempts.get(handle_id) or self.searches.get(handle_id)
