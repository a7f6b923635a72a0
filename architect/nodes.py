"""Turns what a person or a model wrote into TaskNodes, with the Findings attached."""

from collections.abc import Iterable
from posixpath import normpath

from msgspec.structs import replace

from common.context.clip import clip
from common.ids import derived_id
from common.messages.architect import TaskNode
from common.messages.person import PlannedNode
from common.state.task import Task

# The Scout sends its best first, and each one cited is checked again for every commit.
FINDINGS_CITED = 8
_GOAL_TOKENS = 1500
_GOAL_FOLLOWS = "\n\nIt is one part of this goal: "


def node_id(task: Task, name: str) -> str:
    return derived_id(task.id, "node", len(task.rejections), name)


def with_goal(task: Task, part: str) -> str:
    """A node's spec. The Engineer sees nothing else of the plan, so the goal follows the node's own part."""
    goal = task.spec.goal.strip()
    return part if goal in part else part + _GOAL_FOLLOWS + clip(goal, _GOAL_TOKENS)


def own_part(spec: str) -> str:
    return spec.partition(_GOAL_FOLLOWS)[0]


def named(symbols: Iterable[str]) -> str:
    return ", ".join(f"`{name}` in {path}" for path, _, name in (symbol.partition("::") for symbol in symbols))


def adopt(task: Task, node: TaskNode, symbols: list[str]) -> TaskNode:
    if not symbols:
        return node
    part = f"{own_part(node.spec)}\nImplement {named(symbols)} too: the tests need it."
    return replace(node, spec=with_goal(task, part), symbols=(*node.symbols, *symbols))


def whole(task: Task, name: str = "main", deps: Iterable[str] = ()) -> TaskNode:
    """The node for the whole of a task's acceptance."""
    spec = task.spec
    goal = spec.goal or f"Make `{spec.accept}` pass."
    return from_plan(task, [PlannedNode(name, goal, spec.accept, tuple(deps), kind=spec.kind)])[0]


def closing(task: Task) -> list[TaskNode]:
    """The node that holds a person's plan to the task's own acceptance, unless its last node already does."""
    plan = task.spec.plan
    needed = {dep for node in plan for dep in node.deps}
    last = [node for node in plan if node.id not in needed]
    if not task.spec.accept or [node.acceptance_cmd for node in last] == [task.spec.accept]:
        return []
    name, taken = "all-tests", {node.id for node in plan}
    while name in taken:
        name += "-too"
    # A `keep` node would have to make an edit. This one makes one only if the acceptance is red.
    return [replace(whole(task, name, (node.id for node in last)), kind="change")]


def from_plan(task: Task, plan: Iterable[PlannedNode]) -> list[TaskNode]:
    findings = tuple(task.findings)[:FINDINGS_CITED]
    return [
        TaskNode(
            task=task.id,
            id=node_id(task, node.id),
            name=node.id,
            spec=node.spec,
            acceptance_cmd=node.acceptance_cmd,
            deps=tuple(node_id(task, dep) for dep in dict.fromkeys(node.deps)),
            files=tuple(map(normpath, node.files)),
            symbols=node.symbols,
            kind=node.kind,
            test_changes=tuple(dict.fromkeys(map(normpath, (*task.spec.test_changes, *node.test_changes)))),
            retires=node.retires,
            findings=node.findings or findings,
        )
        for node in plan
    ]
