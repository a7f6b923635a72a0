"""How the tiers' events change a task."""

from common.messages import architect, calls, engineer, scout, sentinel
from common.messages.base import Message
from common.state.task import SETTLED, Attempt, Call, Node, NodeState, Search, Task


def apply_work(task: Task, event: Message) -> None:
    match event:
        case calls.ModelAsked() | calls.CallGranted() | calls.ModelReplied() | calls.ModelFailed():
            _account(task, event)
        case architect.TaskNode():
            task.nodes.setdefault(event.id, Node(id=event.id, plan=event)).plan = event
        case architect.AttemptGranted():
            _grant(task, event)
        case engineer.AttemptEnded():
            _end_attempt(task, event)
        case architect.AttemptPreempted() if event.attempt in task.running:
            suspend(task, task.running[event.attempt])
        case engineer.SentBack() if attempt := task.merging.pop(event.attempt, None):
            attempt.sent_back = event
            task.nodes[attempt.grant.node].state = "done" if event.cause == "satisfied" else "queued"
        case engineer.Commit():
            task.commits[event.sha] = event
        case sentinel.Verdict():
            task.verdicts[event.sha] = event
        case engineer.Landed():
            _land(task, event)
        case engineer.Surveyed():
            task.survey = event
        case scout.SearchRequested():
            task.searches[event.search] = Search(id=event.search, request=event)
        case scout.Finding():
            task.findings[event.sha256] = event
        case scout.SearchEnded() if event.search in task.searches:
            task.searches[event.search].result = event
        case architect.Planned():
            task.planned = True
        case architect.ApprovalRequested():
            task.approval = event
        case architect.QuestionAsked() if (node := task.nodes.get(event.node)) and node.state == "queued":
            node.state, node.question = "blocked", event.text
            task.blocked.add(node.id)
        case architect.NodeClosed() if event.node in task.nodes:
            close(task, task.nodes[event.node], event.state, event.reason)
        case architect.TaskEnded():
            task.ended, task.approval = event, None
            for node in task.nodes.values():
                close(task, node, "cancelled", "")


def suspend(task: Task, attempt: Attempt) -> None:
    """Take an attempt's process and slot. Its paid replies are kept for when it is granted again."""
    if task.running.pop(attempt.id, None):
        attempt.state = "suspended"
        task.nodes[attempt.grant.node].state = "queued"
        abandon_calls(task, attempt.id)


def stop(task: Task, attempt: Attempt) -> None:
    suspend(task, attempt)
    attempt.state = "ended"
    if task.merging.pop(attempt.id, None):
        task.nodes[attempt.grant.node].state = "queued"


def close(task: Task, node: Node, state: NodeState, reason: str) -> None:
    if node.state in SETTLED:
        return
    if node.latest:
        stop(task, node.latest)
    node.state, node.reason, node.question = state, reason, ""
    task.blocked.discard(node.id)


def abandon_calls(task: Task, caller: str) -> None:
    """A call that was cut off is charged for its prompt, which the provider may have billed."""
    for call_id in [key for key, call in task.calls.items() if call.asked.caller == caller]:
        call = task.calls.pop(call_id)
        if call.reply_tokens:
            task.tokens += call.asked.prompt_tokens
            task.cost_usd += call.asked.prompt_usd


def _account(task: Task, event: calls.ModelAsked | calls.CallGranted | calls.ModelReplied | calls.ModelFailed) -> None:
    if isinstance(event, calls.ModelAsked):
        abandon_calls(task, event.caller)
        if event.caller not in task.attempts or event.caller in task.running:
            task.calls[event.call] = Call(event)
    elif isinstance(event, calls.CallGranted) and event.reply_tokens and event.call in task.calls:
        task.calls[event.call].reply_tokens = event.reply_tokens
    elif (call := task.calls.pop(event.call, None)) and isinstance(event, calls.ModelReplied):
        task.tokens += event.tokens
        task.cost_usd += event.cost_usd
        task.paid.setdefault((call.asked.caller, call.asked.epoch), []).append(event.reply)


def _grant(task: Task, event: architect.AttemptGranted) -> None:
    node = task.nodes.get(event.node)
    # A person's verb may have overtaken the grant.
    if not node or node.state != "queued" or node.paused or not task.active:
        return
    if (attempt := task.attempts.get(event.attempt)) is None:
        attempt = task.attempts[event.attempt] = Attempt(id=event.attempt, grant=event)
        node.attempts.append(attempt)
    elif attempt.state != "suspended" or attempt.paused:
        return
    attempt.state = node.state = "running"
    task.running[attempt.id] = attempt


def _end_attempt(task: Task, event: engineer.AttemptEnded) -> None:
    attempt = task.attempts.get(event.attempt)
    if not attempt or attempt.state == "ended" or event.epoch != attempt.epoch:
        return
    stop(task, attempt)
    attempt.result = event
    node = task.nodes[attempt.grant.node]
    if event.outcome == "proved":
        node.state = "merging"
        task.merging[attempt.id] = attempt
    elif event.outcome == "satisfied":
        node.state = "done"
    elif event.outcome == "drafted":
        node.drafted, node.fresh_from = event.candidate, len(node.attempts)


def _land(task: Task, event: engineer.Landed) -> None:
    for sha in event.shas:
        commit = task.commits[sha]
        node = task.nodes[commit.node]
        if node.commit:
            continue
        # The branch has moved, whatever was decided meanwhile.
        close(task, node, "done", "")
        node.state, node.commit, task.tip = "done", sha, sha
        task.landed.append(commit)
