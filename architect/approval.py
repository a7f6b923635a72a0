"""Shows a plan and its tests as a tree, and takes the plan back as the person edited it."""

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from architect import impasse, nodes
from common.errors import SetupError
from common.gate.paths import is_test_path
from common.git import git, git_paths, tree_blobs
from common.messages.architect import ApprovalRequested, NodeClosed, Planned, Step, TaskNode
from common.plan import in_order, validate
from common.state.task import Node, Task

_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--text")


def request(task: Task, preface: str = "") -> list[Step]:
    shown = impasse.unapproved(task)
    text = "\n".join([*filter(None, (preface, task.plan_note)), *_tree(task, shown)])
    return [ApprovalRequested(task=task.id, what="plan", text=text, nodes=tuple(node.id for node in shown))]


def adopt_edit(task: Task) -> list[Step]:
    """A node that keeps its id keeps its drafted tests, as long as its command still runs them."""
    repo = task.spec.toolchain.repo
    try:
        validate(task.edited, repo, task.tip, task.findings)
    except SetupError as error:
        return request(task, f"The edited plan was refused: {error.message}; {error.hint}")
    existing = set(tree_blobs(repo, task.tip))
    edited = [_with_tests(task, node, existing) for node in nodes.from_plan(task, task.edited)]
    kept = {node.id for node in edited}
    dropped = [
        NodeClosed(task=task.id, node=node.id, state="superseded", reason="removed from the plan")
        for node in task.nodes.values()
        if node.id not in kept and node.state not in ("done", "superseded")
    ]
    unproved = [node for node in edited if node.id not in task.nodes or task.nodes[node.id].state != "done"]
    return [*unproved, *dropped, Planned(task=task.id)]


def _with_tests(task: Task, node: TaskNode, existing: set[str]) -> TaskNode:
    old = task.nodes[node.id].plan if node.id in task.nodes else None
    words = re.split(r"[\s'\"]+|::", node.acceptance_cmd)
    named = [posixpath.normpath(posixpath.join(task.spec.toolchain.subdir, word)) for word in words if word]
    if old and (old.acceptance_cmd == node.acceptance_cmd or old.test_file in named):
        file = old.test_file
    else:
        file = next((path for path in named if is_test_path(posixpath.basename(path)) and path not in existing), "")
    file = file if node.kind == "change" else ""
    return replace(node, by_model=True, needs_tests=bool(file), test_file=file, parent=old.parent if old else "")


def _tree(task: Task, shown: list[Node]) -> Iterator[str]:
    """Each node hangs under the last of its dependencies."""
    ids = {node.id for node in shown}
    order = in_order({node.id: [dep for dep in node.plan.deps if dep in ids] for node in shown})
    place = {key: at for at, key in enumerate(order)}
    children: dict[str, list[Node]] = {}
    for node in shown:
        above = max(ids.intersection(node.plan.deps), key=place.__getitem__, default="")
        children.setdefault(above, []).append(node)
    pending = [(node, "") for node in reversed(children.get("", []))]
    lasts = {siblings[-1].id for siblings in children.values()}
    while pending:
        node, margin = pending.pop()
        yield f"{margin}{'└─' if node.id in lasts else '├─'} {node.plan.name}"
        margin += "   " if node.id in lasts else "│  "
        rail = "│  " if node.id in children else "   "
        yield from (f"{margin}{rail}{line}".rstrip() for line in (*_describe(task, node), ""))
        pending += [(child, margin) for child in reversed(children.get(node.id, []))]


def _describe(task: Task, node: Node) -> Iterator[str]:
    plan = node.plan
    yield from nodes.own_part(plan.spec).splitlines()
    facts = {
        "after": [task.nodes[dep].plan.name for dep in plan.deps],
        "works in": plan.symbols,
        "may edit only": plan.files,
        "MAY EDIT THESE TESTS": plan.test_changes,
        "RETIRES THESE TESTS": plan.retires,
        "cites": list(dict.fromkeys(task.findings[key].uri for key in plan.findings)),
        "stays green" if plan.kind == "keep" else "must turn green": [plan.acceptance_cmd],
    }
    yield from (f"{label}: {', '.join(values)}" for label, values in facts.items() if values)
    if node.drafted:
        yield from _tests(task.spec.toolchain.repo, node.drafted)


def _tests(repo: str, drafted: str) -> Iterator[str]:
    """All that the draft changes, since all of it is being approved."""
    span = (f"{drafted}^", drafted)
    added = set(git_paths(repo, "diff", "--name-only", "--no-renames", "--diff-filter=A", *span))
    for path in git_paths(repo, "diff", "--name-only", "--no-renames", *span):
        yield f"{path} ({'new' if path in added else 'changed'}, written by a model, red now):"
        lines = git(repo, *_DIFF, *span, "--", f":(literal){path}").encode(errors="replace").decode().splitlines()
        body = lines[next((at for at, line in enumerate(lines) if line.startswith("@@")), len(lines)) + 1 :]
        yield from (f"    {line.removeprefix('+') if path in added else line}" for line in body)
