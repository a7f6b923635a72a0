"""What a person sends: a new task, or a verb on a task, node, attempt or search."""

import os

import msgspec

from common import launch
from common.errors import SetupError, Unavailable
from common.home import Home
from common.messages import person
from common.messages.base import Message
from common.state.task import Attempt
from common.state.verbs import refusal
from common.state.views import state_of
from quartet.tasks import Target

VERBS = ("pause", "resume", "cancel", "retry", "approve", "reject", "steer", "answer")
TEXT_CHARS = 100_000
_ENDED = ("done", "partial", "failed", "cancelled", "superseded")
# A machine under load may take long to start the hub, or to restart it.
_PATIENCE_S = 60


def require_up(home: Home) -> None:
    if not launch.hold(home) and "hub" not in launch.processes(home):
        raise Unavailable("the tiers are down", "start them with `quartet up -d`; `quartet run` starts them itself")


def submit(home: Home, task: str, spec: person.TaskSpec) -> None:
    """Returns once the task is in the journal. The caller has started the tiers, or called `require_up`."""
    try:
        _save_env(home, task, spec)
        _publish(home, person.Submitted(task=task, spec=spec))
    finally:
        launch.release(home)


def send(home: Home, target: Target, verb: str, text: str = "", plan: tuple[person.PlannedNode, ...] = ()) -> str:
    """Apply a verb, or refuse it and change nothing. Returns a sentence that says what happened."""
    task, handle = target
    message = _message(target, verb, text.strip(), plan)
    _check_open(target, message)
    if verb == "pause" and handle.paused:
        return f"{target.label} was already paused"
    if verb == "resume" and not _holds_a_pause(target):
        return f"{target.label} is not paused"
    try:
        if verb == "retry":
            _save_env(home, task.id, task.spec)
        # After `run` has ended, its tiers are gone; trying again should need no `up`.
        if task.ended:
            launch.start(home, transient=True, wait=False)
        else:
            require_up(home)
        _publish(home, message)
    finally:
        launch.release(home)
    said = f"{type(message).__name__.lower()} {target.label}"
    idle = task.ended or state_of(handle) in ("failed", "blocked")
    return f"{said}; `quartet retry {handle.id}` tries again with it" if verb == "steer" and idle else said


def is_finished(target: Target) -> bool:
    return bool(target.task.ended) or state_of(target.handle) in _ENDED


def _check_open(target: Target, message: person.Verb) -> None:
    task, handle = target
    why, hint = refusal(task, message), f"see `quartet status {task.id}`"
    # The fold would keep these steers for later, but a person who sends one has probably mistaken the id.
    if isinstance(message, person.Steered) and is_finished(target) and not why:
        if isinstance(handle, Attempt) and target.node:
            why, hint = f"{target.label} has finished", f"steer its node: `quartet steer {target.node.id} TEXT`"
        elif "cancelled" in (task.state, state_of(handle)):
            why = f"{target.label} has finished"
    if not why:
        return
    if is_finished(target) and why.endswith((" has finished", " is done")):
        why = f"{target.label} has already finished ({state_of(handle)})"
        if not isinstance(handle, Attempt) and "done" not in (task.state, state_of(handle)):
            hint = f"`quartet retry {handle.id}` tries it again"
    raise SetupError(why, hint)


def _message(target: Target, verb: str, text: str, plan: tuple[person.PlannedNode, ...]) -> person.Verb:
    task, handle = target
    _check_text(verb, text)
    if plan and task.approval:
        if task.approval.what != "plan":
            raise SetupError(f"what awaits approval is the {task.approval.what}, not a plan", "approve it as it is")
        from common.plan import validate

        validate(plan, task.spec.toolchain.repo, task.tip, task.findings)
    match verb:
        case "approve":
            return person.Approved(task=task.id, target=handle.id, plan=plan)
        case "reject":
            return person.Rejected(task=task.id, target=handle.id, reason=text)
        case "steer":
            return person.Steered(task=task.id, target=handle.id, text=text)
        case "answer" if handle is task and len(task.blocked) > 1:
            listing = ", ".join(f"{node} ({task.nodes[node].plan.name})" for node in sorted(task.blocked)[:10])
            raise SetupError(f"task {task.id} has {len(task.blocked)} open questions", f"answer each node: {listing}")
        case "answer":
            return person.Answered(task=task.id, target=handle.id, text=text)
    plain = {"pause": person.Paused, "resume": person.Resumed, "cancel": person.Cancelled, "retry": person.Retried}
    return plain[verb](task=task.id, target=handle.id)


def _check_text(verb: str, text: str) -> None:
    if verb in ("steer", "answer") and not text:
        raise SetupError("the text is empty", f'write it in quotes: quartet {verb} ID "TEXT"')
    if len(text) > TEXT_CHARS:
        raise SetupError(f"the text is over {TEXT_CHARS} characters", "shorten it")


def _holds_a_pause(target: Target) -> bool:
    task, handle = target
    if task.paused and handle is not task:
        raise SetupError(f"the whole of task {task.id} is paused", f"resume it with `quartet resume {task.id}`")
    nodes = [target.node] if target.node else list(task.nodes.values()) if handle is task else []
    searches = [each for each in task.searches.values() if handle.id in (task.id, each.request.node)]
    return any(each and each.paused for each in (handle, *nodes, *(node.latest for node in nodes), *searches))


def _save_env(home: Home, task: str, spec: person.TaskSpec) -> None:
    """Values stay out of the journal. The Engineer deletes this file when the task ends."""
    if spec.toolchain.env:
        import json

        from quartet.drafting import env_values

        data = json.dumps(env_values(spec.toolchain.env)).encode()
        path = home.folder("env") / f"{task}.json"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)


def _publish(home: Home, message: Message) -> None:
    from common.bus.client import Bus

    with Bus(home, "person", patience_s=_PATIENCE_S) as bus:
        try:
            bus.publish(message)
        except (UnicodeEncodeError, msgspec.EncodeError) as error:
            raise SetupError(f"a text or a path is not UTF-8: {error}", "convert it, or rename the file") from None
