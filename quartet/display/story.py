"""Each event of a task as one line."""

from common.messages import architect, calls, engineer, person, scout, sentinel
from common.messages.envelope import Event
from common.state.task import Task
from common.state.views import attempt_detail
from quartet.display import words
from quartet.terminal import Piece, one_line

_WIDTH = 160
_OUTCOMES = {"proved": "green", "drafted": "green", "satisfied": "green", "red": "red", "refused": "red"}


def line(event: Event, task: Task) -> list[Piece] | None:
    """`task` is as the event has left it. Bookkeeping has no line."""
    text, style = tell(event, task)
    if not text:
        return None
    sender = "you" if event.sender == "person" else event.sender
    clock = f"{event.time - task.submitted_at:6.1f}s "
    return [(clock, "dim"), (f"{sender:<10}", "bold"), (one_line(text, _WIDTH), style)]


def tell(event: Event, task: Task) -> tuple[str, str]:
    """What happened, and the style to show it in."""
    body = event.body
    match body:
        case person.Verb():
            said = getattr(body, "text", "") or getattr(body, "reason", "")
            return f"{type(body).__name__.lower()} {name(task, body.target)}{said and ': '}{said}", "yellow"
        case calls.ModelReplied():
            return f"the model replied: {words.count(body.tokens, 'token')}; in all {words.spend(task)}", "dim"
        case calls.ModelAsked():
            size = words.count(body.prompt_tokens, "token")
            return f"{name(task, body.caller)}: asking {body.model}, about {size}", "dim"
        case calls.ModelFailed():
            return body.reason, "red"
        case calls.CallGranted(reply_tokens=0):
            return f"refused a model call: {body.reason}", "yellow"
        case sentinel.Verdict():
            verdict = "accepted" if body.accepted else "refused"
            return f"{verdict} {body.sha[:10]}{body.reason and ': '}{body.reason}", "" if body.accepted else "red"
        case scout.SearchRequested():
            return f"search {body.search}: {words.some(body.sources) or body.query}", ""
        case scout.SearchEnded():
            found = sum(finding.search == body.search for finding in task.findings.values())
            return "; ".join([words.count(found, "finding"), *body.errors]), "yellow" if body.errors else ""
        case engineer.EngineerMessage():
            return _of_engineer(body, task)
    return _of_architect(body, task)


def name(task: Task, handle_id: str) -> str:
    if attempt := task.attempts.get(handle_id):
        node = task.nodes[attempt.grant.node]
        return f"{node.plan.name}, attempt {[each.id for each in node.attempts].index(handle_id) + 1}"
    if handle_id in task.nodes:
        return task.nodes[handle_id].plan.name
    return "the task" if handle_id == task.id else "the search" if handle_id in task.searches else "planning"


def _of_architect(body: object, task: Task) -> tuple[str, str]:
    match body:
        case architect.Planned():
            names = [node.plan.name for node in task.nodes.values() if node.state != "superseded"]
            return f"planned {words.count(len(names), 'node')}: {words.some(names)}", ""
        case architect.AttemptGranted() if body.attempt in task.running:
            doing = "drafting tests" if body.purpose == "draft" else "started"
            return f"{name(task, body.attempt)}: {doing} ({body.attempt})", ""
        case architect.AttemptPreempted():
            return f"{name(task, body.attempt)}: set aside: {body.reason}", "yellow"
        case architect.NodeClosed():
            return f"{name(task, body.node)}: {body.state}: {body.reason}", "red" if body.state == "failed" else ""
        case architect.NodeReopened():
            causes = {"dependency": "on newer work", "findings": "with findings", "advice": "with advice"}
            return f"{name(task, body.node)}: starting again {causes.get(body.cause, 'with new tests')}", "yellow"
        case architect.ApprovalRequested():
            return f"the {body.what} needs approval", "yellow"
        case architect.QuestionAsked():
            return f"{name(task, body.node)} asks: {body.text}", "yellow"
    return "", ""


def _of_engineer(body: engineer.EngineerMessage, task: Task) -> tuple[str, str]:
    match body:
        case engineer.Surveyed(problem=None) if task.spec.accept:
            return f"the acceptance is {'green' if task.spec.kind == 'keep' else 'red'} at the base", ""
        case engineer.AttemptEnded() if (attempt := task.attempts.get(body.attempt)) and attempt.result is body:
            detail = attempt_detail(attempt)
            text = f"{name(task, body.attempt)}: {body.outcome.replace('_', ' ')}{detail and ': '}{detail}"
            return text, _OUTCOMES.get(body.outcome, "yellow")
        case engineer.SentBack() if body.attempt in task.attempts:
            return f"{name(task, body.attempt)}: {attempt_detail(task.attempts[body.attempt])}", "yellow"
        case engineer.Commit():
            return f"{name(task, body.node)}: merged and tested as {body.sha[:10]}", ""
        case engineer.Landed():
            return f"landed {words.some([sha[:10] for sha in body.shas])} on {task.spec.branch}", "green"
    return "", ""
