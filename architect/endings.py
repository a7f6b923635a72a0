"""How a task ends: its state, what is left, and the exit code."""

from architect.budget import time_left_s
from common.messages.architect import Ending, TaskEnded
from common.messages.engineer import Problem
from common.state.task import Node, Task

_NODES_NAMED = 8


def cut_short(task: Task, now: float) -> TaskEnded | None:
    """The ending of a task that cannot wait for its nodes to settle."""
    if task.cancelled:
        return TaskEnded(task=task.id, state="cancelled", reason="cancelled by the user", exit_code=1)
    # Proved work lands first, and calls that were granted are used.
    if task.problem and not task.landing:
        return with_problem(task, task.problem)
    if task.exhausted and not (task.running or task.landing) and (_left(task) or not task.planned):
        return _unfinished(task, task.exhausted, f"`quartet retry {task.id}` goes on with a new budget")
    if time_left_s(task, now) <= 0 and (_left(task) or not task.planned):
        reason = f"the time budget of {task.spec.budget.time_s:g} s (--timeout) is spent"
        return _unfinished(task, reason, f"`quartet retry {task.id}` goes on with a new budget")
    return None


def with_problem(task: Task, problem: Problem) -> TaskEnded:
    return _unfinished(task, problem.message, problem.hint, problem.exit_code)


def settled(task: Task) -> TaskEnded:
    """The ending of a task in which nothing more can start."""
    if left := _left(task):
        stopped = [node for node in left if node.reason]
        several = len(task.nodes) > 1
        reasons = [f"{node.plan.name}: {node.reason}" if several else node.reason for node in stopped[:_NODES_NAMED]]
        if not task.landed and all(node.cancelled for node in stopped):
            return TaskEnded(task=task.id, state="cancelled", reason="; ".join(reasons), exit_code=1)
        hint = f"see `quartet logs {task.id}`; to go on, `quartet steer {task.id} HINT` and `quartet retry {task.id}`"
        return _unfinished(task, "; ".join(reasons), hint)
    if not task.landed:
        hint = "give an acceptance command that fails now, or use `--kind keep`"
        return _unfinished(task, "every acceptance passed with no change, so nothing was proved", hint)
    return TaskEnded(task=task.id, state="done", exit_code=0)


def _unfinished(task: Task, reason: str, hint: str, exit_code: int = 1) -> TaskEnded:
    if task.landed and (left := _left(task)):
        more = f" and {len(left) - _NODES_NAMED} more" if len(left) > _NODES_NAMED else ""
        reason = f"{reason.rstrip('.')}. Left to do: {', '.join(node.plan.name for node in left[:_NODES_NAMED])}{more}"
    state: Ending = "partial" if task.landed else "failed"
    return TaskEnded(task=task.id, state=state, reason=reason, hint=hint, exit_code=exit_code)


def _left(task: Task) -> list[Node]:
    return [node for node in task.nodes.values() if node.state not in ("done", "superseded")]
