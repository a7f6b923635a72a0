"""What a task waits for: an approval or an answer."""

from common.errors import QuartetError
from common.state.task import Node, Task
from quartet.changes import drafted_tests
from quartet.display import words
from quartet.terminal import Line, Piece, table

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def coloured_diff(patch: bytes) -> list[Piece]:
    lines = patch.decode(errors="replace").removesuffix("\n").split("\n")
    return [(text, "bold" if text.startswith(("+++ ", "--- ")) else _DIFF_STYLES.get(text[:1], "")) for text in lines]


def request(task: Task) -> list[Line]:
    if task.approval is None:
        return []
    lines: list[Line] = ["", [(f"The {task.approval.what} needs your approval", "bold")]]
    lines += [f"  {text}" for text in task.approval.text.splitlines()]
    if task.approval.what == "proposal":
        lines += [f"  {text}" for text in task.spec.goal.splitlines() if text not in task.approval.text]
    return lines


def commands(task: Task) -> list[Line]:
    """The commands that answer what the task waits for."""
    rows: list[list[Piece]] = []
    if task.approval:
        rows.append([f"quartet approve {task.id}", ("go ahead", "dim")])
        if task.approval.what == "plan":
            rows.append([f"quartet approve {task.id} --edit", ("change the plan first", "dim")])
        rows.append([f'quartet reject {task.id} "REASON"', ("say what is wrong", "dim")])
    rows += [[f'quartet answer {node} "TEXT"', (task.nodes[node].plan.name, "dim")] for node in sorted(task.blocked)]
    return ["", *table(rows, "  ")] if rows else []


def question(node: Node) -> list[Line]:
    return ["", [(f"{node.plan.name} asks", "bold")], *(f"  {text}" for text in node.question.splitlines())]


def details(task: Task, node: Node) -> list[Piece]:
    plan = node.plan
    facts = {
        "accept": plan.acceptance_cmd + ("  (green before and after)" if plan.kind == "keep" else ""),
        "after": ", ".join(task.nodes[dep].plan.name for dep in plan.deps if dep in task.nodes),
        "edits": ", ".join(plan.files),
        "tests": words.some(plan.tests),
        "cites": words.some([task.findings[each].uri for each in plan.findings if each in task.findings]),
    }
    # These weaken the proof, so none is ever cut from the list.
    risks = {"may change the tests": ", ".join(plan.test_changes), "retires the tests": ", ".join(plan.retires)}
    pieces: list[Piece] = [*plan.spec.splitlines()]
    pieces += [(f"{label}: {text}", "cyan") for label, value in facts.items() for text in value.splitlines()]
    pieces += [(f"{label}: {value}", "yellow") for label, value in risks.items() if value]
    return pieces + _drafted(task, node)


def _drafted(task: Task, node: Node) -> list[Piece]:
    if not node.drafted:
        return []
    try:
        diff = coloured_diff(drafted_tests(task, node).patch())
    except QuartetError as error:
        return [(f"cannot show the drafted tests: {error.message}", "red")]
    noise = ("diff --git ", "index ", "new file mode ", "--- /dev/null", "@@ -0,0 ")
    return [("tests drafted by the model, and shown red:", "cyan"), *(p for p in diff if not p[0].startswith(noise))]
