"""Task state as the JSON that every interface shows."""

from typing import Any

from common.state.task import SETTLED, Attempt, Handle, Node, Search, Task


def task_json(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "state": task.state,
        "reason": task_reason(task),
        "hint": task.ended.hint if task.ended else "",
        "exit_code": task.ended.exit_code if task.ended else None,
        "goal": task.spec.goal,
        "repo": task.spec.toolchain.repo,
        "branch": task.spec.branch,
        "base": task.spec.base,
        "tip": task.tip,
        "snapshot": task.spec.snapshot,
        "model": task.spec.model.name,
        "priority": task.spec.priority,
        "submitted_at": task.submitted_at,
        "tokens": task.tokens,
        "cost_usd": round(task.cost_usd, 6),
        "steers": task.steers,
        "approval": {"what": task.approval.what, "text": task.approval.text} if task.approval else None,
        "nodes": [node_json(node) for node in current_nodes(task)],
        "searches": [search_json(search) for search in task.searches.values()],
        "commits": [{"sha": each.sha, "node": each.node, "proof": each.proof} for each in task.landed],
    }


def current_nodes(task: Task) -> list[Node]:
    """Without those of a plan that was rejected or edited, or that were split."""
    return [node for node in task.nodes.values() if node.state != "superseded"]


def task_reason(task: Task) -> str:
    """Why it ended, or what it waits for."""
    if task.ended:
        return task.ended.reason
    if task.approval:
        return f"the {task.approval.what} needs approval"
    return "\n".join(task.nodes[node].question for node in sorted(task.blocked))


def node_json(node: Node) -> dict[str, Any]:
    return {
        "id": node.id,
        "name": node.plan.name,
        "state": state_of(node),
        "attempts": attempts_spent(node),
        "deps": node.plan.deps,
        "reason": node.reason,
        "question": node.question,
        "commit": node.commit,
        "steers": node.steers,
        "history": [attempt_json(attempt) for attempt in node.attempts],
    }


def attempt_json(attempt: Attempt) -> dict[str, Any]:
    return {
        "id": attempt.id,
        "state": state_of(attempt),
        "purpose": attempt.grant.purpose,
        "outcome": attempt.result.outcome if attempt.result else "",
        "detail": attempt_detail(attempt),
        "candidate": attempt.result.candidate if attempt.result else "",
    }


def search_json(search: Search) -> dict[str, Any]:
    return {
        "id": search.id,
        "state": state_of(search),
        "sources": search.request.sources,
        "query": search.request.query,
        "errors": search.result.errors if search.result else (),
    }


def attempts_spent(node: Node) -> int:
    return sum(attempt.charged for attempt in node.attempts)


def attempt_detail(attempt: Attempt) -> str:
    if attempt.sent_back:
        return f"sent back, {attempt.sent_back.cause}: {attempt.sent_back.detail}".removesuffix(": ")
    if result := attempt.result:
        return result.detail or (result.problem.message if result.problem else "")
    return ""


def state_of(handle: Handle) -> str:
    """The state of a task, node, attempt or search, in the words that tasks use."""
    match handle:
        case Task():
            return handle.state
        case Node(state="merging"):
            return "paused" if handle.paused or (handle.latest and handle.latest.paused) else "running"
        case Node():
            return "paused" if handle.paused and handle.state not in SETTLED else handle.state
        case Attempt(state="ended", result=result):
            if result is None:
                return "cancelled"
            if handle.paused and result.outcome == "proved":
                return "paused"
            landed_or_may = not handle.sent_back or handle.sent_back.cause == "satisfied"
            return "done" if result.outcome in ("proved", "drafted", "satisfied") and landed_or_may else "failed"
        case Attempt():
            return "paused" if handle.paused else "running" if handle.state == "running" else "queued"
        case Search(cancelled=False, result=None):
            return "paused" if handle.paused else "running"
    return "cancelled" if handle.cancelled else "done"
