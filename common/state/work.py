"""How the tiers' events change a task. Any of them may have been overtaken by a person's verb."""

from common.messages import architect, engineer, scout, sentinel
from common.messages.base import Message
from common.state.spending import CallEvent, abandon_calls, account
from common.state.task import SETTLED, Attempt, Node, NodeState, Search, Task


def apply_work(task: Task, event: Message) -> None:
    if isinstance(event, CallEvent):
        account(task, event)
    elif isinstance(event, architect.ArchitectMessage):
        _apply_decision(task, event)
    else:
        _apply_report(task, event)


def _apply_decision(task: Task, event: architect.ArchitectMessage) -> None:
    match event:
        case architect.AttemptGranted():
            _grant(task, event)
        case architect.TaskNode():
            _plan_node(task, event)
        case architect.Deliberated():
            task.deliberations.setdefault(event.work, event)
        case architect.Planned():
            _finish_plan(task)
            task.plan_note, task.stubs = event.note, event.stubs
        case architect.ApprovalRequested() if _still_open(task, event):
            task.approval, task.edited = event, ()
        case architect.QuestionAsked() if (node := task.nodes.get(event.node)) and node.state == "queued":
            node.state, node.question = "blocked", event.text
            task.blocked.add(node.id)
        case architect.NodeReopened() if (node := task.nodes.get(event.node)) and node.state == "queued":
            node.reopened.append(event.cause)
            node.fresh_from, node.advice = len(node.attempts), event.advice or node.advice
            if event.cause == "test":
                node.drafted, node.approved = "", False
        case architect.NodeClosed() if event.node in task.nodes:
            close(task, task.nodes[event.node], event.state, event.reason)
        case architect.TaskBlocked():
            task.stuck = True
        case architect.TaskEnded() if not task.ended:
            task.ended, task.approval = event, None
            for node in task.nodes.values():
                close(task, node, "cancelled", "stopped with the task" if node.attempts else "never started")


def _apply_report(task: Task, event: Message) -> None:
    match event:
        case engineer.AttemptEnded():
            _end_attempt(task, event)
        case architect.AttemptPreempted() if event.attempt in task.running:
            suspend(task, task.running[event.attempt])
        case engineer.SentBack() if event.attempt in task.merging:
            _send_back(task, event)
        case engineer.Commit():
            task.commits[event.sha] = event
        case sentinel.Verdict():
            task.verdicts[event.sha] = event
        case engineer.Landed():
            _land(task, event)
        case engineer.Surveyed():
            task.survey, task.problem = event, task.problem or event.problem
        case scout.SearchRequested():
            task.searches.setdefault(event.search, Search(id=event.search, request=event))
            if event.node in task.nodes:
                task.nodes[event.node].search = event.search
        case scout.Finding():
            # One that is found again takes its rank in the later search.
            task.findings.pop(event.sha256, None)
            task.findings[event.sha256] = event
        case scout.SearchEnded() if event.search in task.searches:
            task.searches[event.search].result = event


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
        attempt.paused = False
        task.nodes[attempt.grant.node].state = "queued"


def close(task: Task, node: Node, state: NodeState, reason: str) -> None:
    if node.state in SETTLED:
        return
    if node.latest:
        stop(task, node.latest)
    node.state, node.reason, node.question = state, reason, ""
    task.blocked.discard(node.id)
    if task.approval and task.approval.node == node.id:
        task.approval = None


def _plan_node(task: Task, event: architect.TaskNode) -> None:
    # A part has only the attempts that the whole had left.
    spent = task.nodes[event.parent].spent if event.parent else 0
    node = task.nodes.setdefault(event.id, Node(id=event.id, plan=event, spent=spent))
    if event.test_file != node.plan.test_file or not event.needs_tests:
        node.drafted = ""
    if node.state == "superseded":
        node.state, node.reason = "queued", ""
    node.plan = event


def _finish_plan(task: Task) -> None:
    if task.edited:
        # The person has seen all of it, except for tests that are still to be drafted.
        for node in task.nodes.values():
            node.approved = not node.undrafted
        task.approved.add("plan")
    task.planned, task.edited = True, ()


def _still_open(task: Task, request: architect.ApprovalRequested) -> bool:
    if task.ended or task.cancelled or (request.node and task.nodes[request.node].state != "queued"):
        return False
    return request.what == "plan" or (request.manifests or request.what) not in task.approved


def _grant(task: Task, event: architect.AttemptGranted) -> None:
    node = task.nodes.get(event.node)
    if not node or node.state != "queued" or node.paused or not task.active:
        return
    if (attempt := task.attempts.get(event.attempt)) is None:
        attempt = task.attempts[event.attempt] = Attempt(id=event.attempt, grant=event)
        node.attempts.append(attempt)
    elif attempt.state != "suspended" or attempt.paused:
        return
    attempt.state = node.state = "running"
    attempt.starts += 1
    task.running[attempt.id] = attempt
    task.stuck = False


def _end_attempt(task: Task, event: engineer.AttemptEnded) -> None:
    attempt = task.attempts.get(event.attempt)
    if not attempt or attempt.state == "ended" or event.epoch != attempt.epoch:
        return
    stop(task, attempt)
    attempt.result = event
    node = task.nodes[attempt.grant.node]
    node.spent += attempt.charged
    if event.outcome == "proved":
        node.state = "merging"
        task.merging[attempt.id] = attempt
    elif event.outcome == "satisfied":
        node.state = "done"
    elif event.outcome == "drafted":
        node.drafted, node.fresh_from = event.candidate, len(node.attempts)
    elif event.outcome == "error":
        task.problem = task.problem or event.problem or engineer.Problem(event.detail)


def _send_back(task: Task, event: engineer.SentBack) -> None:
    attempt = task.merging.pop(event.attempt)
    attempt.sent_back, attempt.paused = event, False
    node = task.nodes[attempt.grant.node]
    node.state = "done" if event.cause == "satisfied" else "queued"
    # Losing a race costs no attempt. Each loss takes another node's landing, so this cannot go on for ever.
    attempt.lost_race = event.cause == "conflict" and attempt.grant.base != task.tip
    node.spent -= attempt.lost_race
    if event.cause == "error":
        task.problem = task.problem or event.problem or engineer.Problem(event.detail)


def _land(task: Task, event: engineer.Landed) -> None:
    for sha in event.shas:
        commit = task.commits[sha]
        node = task.nodes[commit.node]
        if node.commit:
            continue
        # The branch has moved, whatever was decided meanwhile.
        close(task, node, "done", "")
        node.state, node.reason, node.commit, task.tip = "done", "", sha, sha
        task.landed.append(commit)
