"""Task state as the JSON that every interface shows."""

from typing import Any

from common.state.task import SETTLED, Node, Task


def task_json(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "state": task.state,
        "reason": task.ended.reason if task.ended else "",
        "goal": task.spec.goal,
        "repo": task.spec.toolchain.repo,
        "branch": task.spec.branch,
        "tokens": task.tokens,
        "cost_usd": round(task.cost_usd, 6),
        "nodes": [node_json(node) for node in task.nodes.values()],
    }


def node_json(node: Node) -> dict[str, Any]:
    return {
        "id": node.id,
        "name": node.plan.name,
        "state": "paused" if node.paused and node.state not in SETTLED else node.state,
        "attempts": len(node.attempts),
        "deps": node.plan.deps,
        "reason": node.reason,
        "question": node.question,
        "commit": node.commit,
    }
