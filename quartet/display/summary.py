"""The closing summary of a task: the diff, the proof, and how to take it."""

import shlex
import time

from common.errors import QuartetError
from common.proof import Proof
from common.state.task import Task
from common.state.views import attempt_detail, state_of
from quartet.changes import span
from quartet.display import words
from quartet.tasks import Target
from quartet.terminal import Line, Piece, one_line, table

_MOST_ROWS = 20


def headline(task: Task) -> Line:
    spent = f"{words.duration((task.last_at if task.ended else time.time()) - task.submitted_at)}, {words.spend(task)}"
    return [words.state(task.state), f"  task {task.id}", (f"  {spent}", "dim")]


def summary(task: Task) -> list[Line]:
    return [headline(task), *result(task), *_left(task), *next_steps(task)]


def result(task: Task) -> list[Line]:
    if not task.landed:
        return []
    title: Line = [(f"{words.count(len(task.landed), 'proved commit')} on {task.spec.branch}", "bold")]
    return ["", title, *_files(task), "", [("Proof", "bold")], *proof_lines([commit.proof for commit in task.landed])]


def next_steps(task: Task) -> list[Line]:
    steps: list[list[Piece]] = []
    if task.landed:
        steps.append([f"quartet diff {task.id}", ("read it", "dim")])
        steps.append([f"quartet apply {task.id}", ("put it into your working tree", "dim")])
        if not task.spec.snapshot:
            steps.append([f"git merge {shlex.quote(task.spec.branch)}", ("or take the commits", "dim")])
        steps.append([f"quartet pr {task.id}", ("or open a pull request", "dim")])
    if task.state == "cancelled":
        steps.append([f"quartet retry {task.id}", ("take it up again", "dim")])
    return ["", [("Next", "bold")], *table(steps, "  ")] if steps else []


def _files(task: Task) -> list[Line]:
    try:
        files = span(Target(task, task)).files()
    except QuartetError as error:
        return [f"  cannot list the files: {error.message}"]
    rows: list[list[Piece]] = [[each.path, (f"+{each.added}", "green"), (f"-{each.removed}", "red")] for each in files]
    lines = _capped(rows)
    if task.spec.snapshot:
        lines.append([(f"  after a snapshot of your uncommitted {words.some(task.spec.snapshot)}", "dim")])
    return lines


def proof_lines(proofs: list[Proof]) -> list[Line]:
    def gathered(field: str) -> list[str]:
        return list(dict.fromkeys(value for proof in proofs for value in getattr(proof, field)))

    lines: list[Line] = []
    for author, wording in (("person", "written by a person"), ("model", "written by a model")):
        changes = [proof for proof in proofs if proof.kind == "change" and proof.tests_by == author]
        if tests := list(dict.fromkeys(test for proof in changes for test in proof.tests)):
            lines.append(
                f"  {words.count(len(tests), 'test')} {wording} went from red to green: {words.some(tests, 3)}"
            )
    opaque = list(dict.fromkeys(f"`{proof.accept}`" for proof in proofs if proof.rests_on == "exit status"))
    kept = [proof.node for proof in proofs if proof.kind == "keep"]
    check = proofs[-1].check
    lines.append(f"  nothing else broke under `{check}`" if check else "  no wider test suite was run")
    caveats = {
        "it rests on the exit status alone, as no test ids were reported by": opaque,
        "green before and after, with no red test:": kept,
        "failed before, and not fixed:": list(proofs[-1].old_failures),
        "flaky:": gathered("flaky"),
        "existing tests that were allowed to change:": gathered("test_changes"),
        "tests retired:": gathered("retires"),
        "rules waived:": gathered("waived"),
    }
    lines += [[(f"  {label} {words.some(names)}", "yellow")] for label, names in caveats.items() if names]
    if not all(proof.sandboxed for proof in proofs):
        lines.append([("  the tests ran with no sandbox", "yellow")])
    return lines


def _left(task: Task) -> list[Line]:
    rows: list[list[Piece]] = []
    for node in task.nodes.values():
        if node.state not in ("done", "superseded") and (node.attempts or task.landed):
            why = node.reason or (attempt_detail(node.latest) if node.latest else "not started")
            rows.append([node.id, one_line(node.plan.name, 40), words.state(state_of(node)), one_line(why)])
    return ["", [("Not done", "bold")], *_capped(rows)] if rows and len(task.nodes) > 1 else []


def _capped(rows: list[list[Piece]]) -> list[Line]:
    rest: list[Line] = [f"  and {len(rows) - _MOST_ROWS:,} more"] if len(rows) > _MOST_ROWS else []
    return table(rows[:_MOST_ROWS], "  ") + rest
