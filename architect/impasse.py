"""What a queued node needs next: another attempt, a subgoal, a person, or an end. Every way round is bounded."""

from enum import Enum, auto

from msgspec.structs import replace

from architect import nodes
from architect.work import Work
from common.agents import needs_a_model
from common.ids import derived_id
from common.messages.architect import ApprovalRequested, NodeClosed, NodeReopened, QuestionAsked
from common.messages.base import Message
from common.messages.engineer import AttemptEnded
from common.messages.scout import SearchRequested
from common.state.task import SETTLED, Attempt, Node, Task

MAX_REDRAFTS = 2  # for each node
MAX_REPLANS = 3  # for each task; a node has one
# A strong model seldom repeats itself exactly, so a node is also replanned while it has a few attempts left.
_FRUITLESS_ATTEMPTS = 5
_ATTEMPTS_KEPT_FOR_A_REPLAN = 3

Moves = list[Message | Work]


class Standing(Enum):
    READY = auto()
    WAITING = auto()  # for a search, a resume or the approval of an install
    UNAPPROVED = auto()
    DEFERRED = auto()  # stuck, but the work of other nodes may yet free it


def judge(task: Task, node: Node) -> Standing | Moves:
    latest = node.latest if len(node.attempts) > node.fresh_from else None
    if node.paused or (latest and latest.state == "suspended" and latest.paused):
        return Standing.WAITING
    if node.search and (reading := _read_findings(task, node)):
        return reading
    if latest and latest.result and (objection := _answer_objection(task, node, latest.result)):
        return objection
    if node.spent >= task.spec.budget.attempts:
        return [give_up(task, node, f"no proof in {node.spent} attempt{'s' * (node.spent != 1)} (--attempts)")]
    if latest and latest.result and (edges := _learn_edges(task, node, latest.result)):
        return edges
    if at_impasse(node):
        return Standing.DEFERRED if node.plan.tests else resolve(task, node)
    if latest and latest.result and _running_out(task, node, latest.result) and _worth_replanning(task, node):
        return [_replan(task, node)]
    return Standing.UNAPPROVED if needs_approval(task, node) and not node.undrafted else Standing.READY


def at_impasse(node: Node) -> bool:
    reports = (attempt.sent_back or attempt.result for attempt in node.attempts[node.fresh_from :][-1:])
    return any(report and report.impasse for report in reports)


def needs_approval(task: Task, node: Node) -> bool:
    return node.plan.by_model and not (node.approved or task.spec.yes)


def unapproved(task: Task) -> list[Node]:
    return [node for node in task.nodes.values() if node.state not in SETTLED and needs_approval(task, node)]


def resolve(task: Task, node: Node) -> Moves:
    """The ladder has nothing left to try."""
    if node.plan.tests and node.latest and node.latest.grant.base != task.tip:
        return [NodeReopened(task=task.id, node=node.id, cause="dependency")]
    return [_replan(task, node) if _worth_replanning(task, node) else give_up(task, node, "no progress")]


def give_up(task: Task, node: Node, why: str) -> NodeClosed:
    detail = next(filter(None, map(detail_of, reversed(node.attempts))), "")
    what = "its tests could not be drafted: " if node.undrafted else ""
    return _fail(task, node, f"{what}{why}; last: {detail}" if detail else what + why)


def detail_of(attempt: Attempt) -> str:
    report = attempt.sent_back or attempt.result
    return report.detail if report else ""


def search_for(task: Task, node: Node, query: str) -> SearchRequested:
    """Only the person's own sources are read: a model chooses the query and never the address."""
    search = derived_id(node.id, "search", len(node.attempts))
    return SearchRequested(task=task.id, search=search, sources=task.spec.sources, query=query, node=node.id)


def _answer_objection(task: Task, node: Node, result: AttemptEnded) -> Standing | Moves:
    """What follows an attempt that ended with no verdict on an edit."""
    match result.outcome:
        case "blocked" if task.spec.sources and not node.search:
            return [search_for(task, node, result.detail)]
        case "blocked" if task.spec.yes:
            return [_fail(task, node, f"the model has a question, and --yes waits for nobody: {result.detail}")]
        case "blocked":
            return [QuestionAsked(task=task.id, node=node.id, text=result.detail)]
        case "test_wrong" if node.drafted and node.reopened.count("test") < MAX_REDRAFTS:
            advice = f"The last tests were judged wrong: {result.detail}"
            return [NodeReopened(task=task.id, node=node.id, cause="test", advice=advice)]
        case "test_wrong":
            return [_fail(task, node, f"the model says that the test is wrong: {result.detail}")]
        case "install" if result.manifests not in task.approved:
            return _request_install(task, node, result)
        case "exhausted":
            return [_fail(task, node, task.exhausted or result.detail or "the budget is spent")]
    return []


def _request_install(task: Task, node: Node, result: AttemptEnded) -> Standing | Moves:
    if task.spec.yes:
        return [_fail(task, node, f"an install needs approval, which --yes does not give: {result.detail}")]
    if task.approval:
        return Standing.WAITING
    manifests = result.manifests
    return [ApprovalRequested(task=task.id, what="install", text=result.detail, node=node.id, manifests=manifests)]


def _read_findings(task: Task, node: Node) -> Standing | Moves:
    search = task.searches[node.search]
    if not (search.result or search.cancelled):
        return Standing.WAITING
    best = [key for key, found in task.findings.items() if found.search == search.id][: nodes.FINDINGS_CITED]
    if not (new := [key for key in best if key not in node.plan.findings]):
        return []
    revised = replace(node.plan, findings=(*new, *node.plan.findings))
    return [revised, NodeReopened(task=task.id, node=node.id, cause="findings")]


def _learn_edges(task: Task, node: Node, result: AttemptEnded) -> Moves:
    """Tests that now raise in another node's functions wait for that node.

    A stub that no node has, or whose node waits for this one, becomes this node's own.
    """
    raising = set(result.failing_in).difference(node.plan.symbols)
    if not (raising and node.plan.tests and result.outcome == "red" and node.latest):
        return []
    deps, adopted = list(node.plan.deps), raising.intersection(task.stubs)
    for other in task.nodes.values():
        if not (theirs := raising.intersection(other.plan.symbols)):
            continue
        adopted -= theirs
        if _depends_on(task, other, node):
            adopted |= theirs
        elif other.id not in deps and (
            other.state not in SETTLED or (other.commit and node.latest.grant.base != task.tip)
        ):
            deps.append(other.id)
    revised = replace(nodes.adopt(task, node.plan, sorted(adopted)), deps=tuple(deps))
    return [] if revised == node.plan else [revised, NodeReopened(task=task.id, node=node.id, cause="dependency")]


def _depends_on(task: Task, node: Node, other: Node) -> bool:
    seen, pending = {node.id}, [node.id]
    while pending:
        deps = set(task.nodes[pending.pop()].plan.deps) - seen
        seen |= deps
        pending += deps
    return other.id in seen


def _replan(task: Task, node: Node) -> Work:
    return Work(task.id, "replan", f"{node.id}.{len(node.attempts)}.{task.epoch + node.epoch}", node.id)


def _running_out(task: Task, node: Node, last: AttemptEnded) -> bool:
    # With a stronger model, the last attempts are that model's.
    if last.outcome != "red" or last.progressed or task.spec.stronger_model:
        return False
    return node.spent >= max(_FRUITLESS_ATTEMPTS, task.spec.budget.attempts - _ATTEMPTS_KEPT_FOR_A_REPLAN)


def _worth_replanning(task: Task, node: Node) -> bool:
    """A model that repeats one wrong edit, or makes none, is not helped by a new plan from the same model."""
    if node.undrafted or node.plan.parent or node.search or {"advice", "test"} & {*node.reopened}:
        return False
    if (task.spec.architect_model or task.spec.model).name.startswith("local/") and not needs_a_model(task.spec):
        return False  # it has not been downloaded
    results = [attempt.result for attempt in node.attempts[node.fresh_from :] if attempt.result]
    tested = {result.fingerprint for result in results if result.outcome == "red"}
    other_model = task.spec.architect_model not in (None, task.spec.model)
    if len(tested) < (1 if other_model else 2):
        return False
    return sum("advice" in each.reopened or bool(each.search) for each in task.nodes.values()) < MAX_REPLANS


def _fail(task: Task, node: Node, reason: str) -> NodeClosed:
    return NodeClosed(task=task.id, node=node.id, state="failed", reason=reason)
