"""A task's plan in the form in which a person edits it."""

from common.messages.person import PlannedNode
from common.state.task import Task


def editable_plan(task: Task) -> tuple[PlannedNode, ...]:
    return tuple(
        PlannedNode(
            id=plan.name,
            spec=plan.spec,
            acceptance_cmd=plan.acceptance_cmd,
            deps=tuple(task.nodes[dep].plan.name for dep in plan.deps),
            files=plan.files,
            kind=plan.kind,
            test_changes=plan.test_changes,
            retires=plan.retires,
            symbols=plan.symbols,
            findings=plan.findings,
        )
        for plan in (node.plan for node in task.nodes.values() if node.state != "superseded")
    )
