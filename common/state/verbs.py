"""How a person's verbs change a task. Each is written once, for any handle, and flows down to the children."""

from common.messages import person
from common.messages.architect import ApprovalRequested
from common.state.spending import abandon_calls
from common.state.task import SETTLED, Attempt, Handle, Node, Search, Task
from common.state.work import close, stop, suspend


def refusal(task: Task, verb: person.Verb) -> str:
    """Why a verb would change nothing, or the empty string if it applies."""
    if (handle := task.find(verb.target)) is None:
        return f"task {task.id} has nothing with the id {verb.target}"
    name = f"{type(handle).__name__.lower()} {handle.id}"
    if isinstance(verb, person.Retried | person.Steered):
        # What has failed can still be steered, for its retry.
        states = [task.state, *(node.state for node in _nodes(task, handle) if handle is not task)]
        if isinstance(handle, Search) and isinstance(verb, person.Steered) and _is_over(task, handle):
            return f"{name} has finished"
        return next((f"{name} is {state}" for state in states if state in ("done", "superseded")), "")
    if isinstance(verb, person.Answered) and any(node.state == "blocked" for node in _nodes(task, handle)):
        return ""
    if isinstance(verb, person.Approved | person.Rejected) and task.approval:
        return ""
    if task.ended or _is_over(task, handle):
        return f"{name} has finished"
    if isinstance(verb, person.Answered):
        return f"{name} has asked no question"
    return f"{name} is not waiting for approval" if isinstance(verb, person.Approved | person.Rejected) else ""


def apply_verb(task: Task, verb: person.Verb) -> None:
    if refusal(task, verb) or (handle := task.find(verb.target)) is None:
        return
    task.stuck &= isinstance(verb, person.Paused | person.Steered)
    match verb:
        case person.Paused():
            handle.paused = True
            for attempt in _attempts(task, handle):
                suspend(task, attempt)
        case person.Resumed():
            nodes = _nodes(task, handle)
            for inner in (handle, *nodes, *(node.latest for node in nodes if node.latest), *_searches(task, handle)):
                inner.paused = False
        case person.Cancelled():
            _cancel(task, handle)
        case person.Steered():
            _steer(task, handle, verb.text)
        case person.Retried():
            _retry(task, handle)
        case person.Answered():
            _answer(task, handle, verb.text)
        case person.Approved() if task.approval:
            _approve(task, task.approval, verb.plan)
        case person.Rejected() if task.approval:
            _reject(task, task.approval, verb.reason.strip())


def _is_over(task: Task, handle: Handle) -> bool:
    if isinstance(handle, Attempt):
        return handle.state == "ended" and handle.id not in task.merging
    if isinstance(handle, Node):
        return handle.state in SETTLED
    return handle.cancelled or (isinstance(handle, Search) and handle.result is not None)


def _nodes(task: Task, handle: Handle) -> list[Node]:
    if isinstance(handle, Attempt):
        return [task.nodes[handle.grant.node]]
    return [handle] if isinstance(handle, Node) else list(task.nodes.values()) if handle is task else []


def _attempts(task: Task, handle: Handle) -> list[Attempt]:
    latest = [handle] if isinstance(handle, Attempt) else [node.latest for node in _nodes(task, handle)]
    return [attempt for attempt in latest if attempt and attempt.state != "ended"]


def _searches(task: Task, handle: Handle) -> list[Search]:
    return [s for s in task.searches.values() if not s.result and handle.id in (task.id, s.id, s.request.node)]


def _cancel(task: Task, handle: Handle) -> None:
    for inner in (handle, *_searches(task, handle)):
        inner.cancelled = True
    if isinstance(handle, Attempt):
        stop(task, handle)
        return
    for node in _nodes(task, handle):
        close(task, node, "cancelled", "cancelled by the user")
    if handle is task:
        task.approval = None


def _steer(task: Task, handle: Handle, text: str) -> None:
    # A steer on an attempt is kept on its node, so that it stays in force for later attempts.
    keeper = task.nodes[handle.grant.node] if isinstance(handle, Attempt) else handle
    keeper.steers.append(text)
    for inner in (keeper, *_attempts(task, keeper), *(s for s in _searches(task, keeper) if s is not keeper)):
        inner.epoch += 1
        abandon_calls(task, inner.id)


def _retry(task: Task, handle: Handle) -> None:
    nodes = _nodes(task, handle)
    if task.ended or task.cancelled or handle is task:
        # What was only stopped with the task goes on with it.
        nodes += [node for node in task.nodes.values() if node.state == "cancelled" and not node.cancelled]
        _renew(task)
    if isinstance(handle, Search):
        _search_again(handle)
    for node in nodes:
        if node.state == "merging" or (node.state == "running" and handle is task):
            node.spent = 0
        elif node.state not in ("done", "superseded"):
            if node.latest:
                stop(task, node.latest)
            if task.approval and task.approval.node == node.id:
                task.approval = None
            _reopen(task, node)
            node.paused, node.spent, node.reopened, node.search = False, 0, [], ""


def _renew(task: Task) -> None:
    for search in _searches(task, task):
        if search.cancelled and not search.request.node and (task.ended or task.cancelled):
            _search_again(search)
    if task.survey and task.survey.problem:
        task.survey = None
    task.round += 1
    task.ended, task.problem, task.exhausted, task.cancelled, task.paused = None, None, "", False, False
    task.spent_tokens, task.spent_usd, task.clock_s = 0, 0, 0


def _search_again(search: Search) -> None:
    search.result, search.cancelled, search.paused = None, False, False
    search.epoch += 1


def _answer(task: Task, handle: Handle, text: str) -> None:
    for node in _nodes(task, handle):
        if node.state == "blocked":
            node.steers.append(f"You asked: {node.question}\nThe answer: {text}")
            _reopen(task, node)


def _approve(task: Task, request: ApprovalRequested, edited: tuple[person.PlannedNode, ...]) -> None:
    task.approval = None
    if request.what == "plan" and edited:
        task.edited, task.edits = edited, task.edits + 1
        return
    task.approved.add(request.manifests or request.what)
    for node_id in request.nodes:
        task.nodes[node_id].approved = True


def _reject(task: Task, request: ApprovalRequested, reason: str) -> None:
    """With a reason, what was shown is made again. Without one it is given up."""
    task.approval = None
    shown = [task.nodes[node_id] for node_id in (request.nodes or [request.node]) if node_id]
    if request.what == "plan" and "plan" not in task.approved and reason:
        task.rejections.append(reason)
        task.planned = False
        for node in task.nodes.values():
            close(task, node, "superseded", "the plan was rejected")
            node.state = node.state if node.state == "done" else "superseded"
    elif request.what == "proposal" or (request.what == "plan" and "plan" not in task.approved):
        _cancel(task, task)
    else:
        for node in (node for node in shown if node.state == "queued"):
            if not reason:
                _cancel(task, node)
                continue
            node.steers.append(f"The {'install was' if request.node else 'tests were'} rejected: {reason}")
            node.drafted = node.drafted if request.node else ""
            _reopen(task, node)


def _reopen(task: Task, node: Node) -> None:
    node.state, node.reason, node.question, node.cancelled = "queued", "", "", False
    node.fresh_from = len(node.attempts)
    task.blocked.discard(node.id)
