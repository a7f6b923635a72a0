"""How a person's verbs change a task. Each is written once, for any handle, and flows down to the children."""

from common.messages import person
from common.state.task import Attempt, Handle, Node, Search, Task
from common.state.work import abandon_calls, close, stop, suspend


def apply_verb(task: Task, verb: person.Verb) -> None:
    handle = task.find(verb.target)
    if handle is None or (task.ended and not isinstance(verb, person.Retried | person.Steered)):
        return
    match verb:
        case person.Paused():
            handle.paused = True
            for attempt in _attempts(task, handle):
                suspend(task, attempt)
        case person.Resumed():
            for inner in (handle, *_nodes(task, handle), *_attempts(task, handle), *_searches(task, handle)):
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
            task.approved.add(task.approval.manifests or task.approval.what)
            task.approval = None
        case person.Rejected():
            task.approval = None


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


def _steer(task: Task, handle: Handle, text: str) -> None:
    # A steer on an attempt is kept on its node, so that it stays in force for later attempts.
    keeper = task.nodes[handle.grant.node] if isinstance(handle, Attempt) else handle
    keeper.steers.append(text)
    for inner in {each.id: each for each in (handle, *_attempts(task, handle), *_searches(task, handle))}.values():
        inner.epoch += 1
        abandon_calls(task, inner.id)


def _retry(task: Task, handle: Handle) -> None:
    if task.ended or handle is task:
        task.round += 1
    if task.ended and task.survey and task.survey.problem:
        task.survey = None
    nodes = _nodes(task, task if task.ended else handle)
    task.ended, task.cancelled, handle.cancelled = None, False, False
    if isinstance(handle, Search):
        handle.result = None
        handle.epoch += 1
    for node in nodes:
        if node.state not in ("done", "superseded", "merging"):
            if node.latest:
                stop(task, node.latest)
            _reopen(task, node)


def _answer(task: Task, handle: Handle, text: str) -> None:
    for node in _nodes(task, handle):
        if node.state == "blocked":
            node.steers.append(f"You asked: {node.question}\nThe answer: {text}")
            _reopen(task, node)


def _reopen(task: Task, node: Node) -> None:
    node.state, node.reason, node.question, node.cancelled = "queued", "", "", False
    node.fresh_from = len(node.attempts)
    task.blocked.discard(node.id)
