"""A plan for a bare goal or a pasted issue, written by a model and checked by rule."""

import posixpath
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from architect import briefing, nodes
from architect.acceptance import Runner
from architect.asking import MAX_REPAIRS, Asker, Refused, objects_in, text_of, texts_of, wording
from architect.work import Work
from common.code.index import CodeIndex
from common.context.packer import Item
from common.errors import QuartetError, SetupError
from common.gate.paths import is_test_path
from common.home import Home
from common.memory.recall import recall
from common.memory.store import remembered
from common.messages.architect import Planned, Step, TaskNode
from common.messages.person import PlannedNode
from common.plan import nearest, validate
from common.state.board import Board
from common.state.task import Task

MAX_NODES = 20
_PLACEHOLDERS = ("...", "SHORT-NAME", "WHAT TO CHANGE", "PATH")

Table = dict[str, Any]


def plan(home: Home, board: Board, work: Work) -> list[Step]:
    task = board.tasks[work.task]
    index = CodeIndex.at_commit(Path(task.spec.toolchain.repo), task.tip)
    runner = Runner(task, index.paths)
    if task.spec.kind == "keep" and not runner.check:
        raise SetupError("there are no tests to show that behaviour is kept", "give them with --accept or --check")
    asker = Asker(home, task, work)
    rules = wording("plan_small.md" if asker.small else "plan.md", most=MAX_NODES, schema=wording("node.md"))
    if not runner.names_files:
        rules += "\n" + wording("test_file.md", check=runner.check)
    about = "\n".join((task.spec.goal, *task.steers, *task.rejections))
    items = [
        *briefing.repository(index, about, asker.room_tokens, with_code=not asker.small),
        *briefing.background(board, task),
        *recall(remembered(home, task.spec), about),
        *_rejected(task),
    ]

    def read(reply: str) -> list[TaskNode]:
        tables = node_tables(reply)
        # A small model garbles what it copies, and a single node needs no more than the person's own words.
        if asker.small and len(tables) == 1:
            tables[0]["spec"] = about
        # It also invents a module for each new function, which would mislead the Engineer.
        for table in tables if asker.small else ():
            table["files"] = [path for path in texts_of(table.get("files")) if path in index.paths or path in about]
        return checked_nodes(task, index, tables, MAX_NODES)

    try:
        return [*asker.ask(rules, items, read, '{"nodes": [{"id": "', MAX_REPAIRS), Planned(task=task.id)]
    except Refused as refusal:
        if not runner.names_files and task.spec.kind == "change":
            raise QuartetError(f"the model's plan was refused: {refusal.message}", "give --plan or --accept") from None
        note = f"The model's plan was refused ({refusal.message}), so the goal is one node."
        return [*checked_nodes(task, index, [{"id": "goal", "spec": about}], 1), Planned(task=task.id, note=note)]


def node_tables(reply: str) -> list[Table]:
    found = objects_in(reply)
    listed = next((each[key] for each in found[::-1] for key in ("nodes", "node", "plan") if key in each), None)
    tables = listed if isinstance(listed, list) else [each for each in found if "spec" in each]
    if not tables or not all(isinstance(each, dict) for each in tables):
        raise SetupError("the answer holds no list of nodes", 'answer with {"nodes": [...]} only')
    return tables


def checked_nodes(task: Task, index: CodeIndex, tables: list[Table], most: int) -> list[TaskNode]:
    """A model's nodes, each with a file for its tests. Raises SetupError with the node and the reason."""
    if len(tables) > most:
        raise SetupError(f"the plan has {len(tables)} nodes", f"use at most {most}")
    runner = Runner(task, index.paths)
    planned, test_files = [], []
    for place, table in enumerate(tables, 1):
        node = _planned(task, index, table, f"step-{place}")
        if node.kind == "keep" and not runner.check:
            raise SetupError(f"node {node.id!r}: there are no tests to show that behaviour is kept", "leave `kind` out")
        test_files.append("" if node.kind == "keep" else runner.new_file(node.id, text_of(table.get("test_file"))))
        planned.append(replace(node, acceptance_cmd=runner.command(test_files[-1]) if test_files[-1] else runner.check))
    validate(planned, task.spec.toolchain.repo, task.tip, task.findings)
    return [
        replace(node, spec=nodes.with_goal(task, node.spec), by_model=True, needs_tests=bool(file), test_file=file)
        for node, file in zip(nodes.from_plan(task, planned), test_files, strict=True)
    ]


def _planned(task: Task, index: CodeIndex, table: Table, default_id: str) -> PlannedNode:
    name, spec = text_of(table.get("id")), text_of(table.get("spec"))
    name = default_id if not name or name in _PLACEHOLDERS else name
    files = [posixpath.normpath(path) for path in texts_of(table.get("files")) if path not in _PLACEHOLDERS]
    for path in files:
        _check_not_misplaced(index, name, path)
    labels = briefing.labelled_findings(task)
    return PlannedNode(
        id=name,
        spec="" if spec in _PLACEHOLDERS else spec,
        acceptance_cmd="",
        deps=texts_of(table.get("deps", table.get("depends_on"))),
        kind="keep" if "keep" in (task.spec.kind, table.get("kind")) else "change",
        test_changes=texts_of(table.get("test_changes")),
        retires=texts_of(table.get("retires")),
        # A planner that has seen only an outline may overlook a file, so its list is a guide and not a fence.
        symbols=(*texts_of(table.get("symbols")), *(path for path in files if not is_test_path(path))),
        findings=tuple(labels.get(label, label) for label in texts_of(table.get("findings"))),
    )


def _check_not_misplaced(index: CodeIndex, node: str, path: str) -> None:
    """A file that does not exist is taken to be new, unless it is plainly an existing one in the wrong folder."""
    if path in index.paths or is_test_path(path):
        return
    if meant := [each for each in sorted(index.paths) if each.endswith(f"/{path}") or path.endswith(f"/{each}")]:
        folder = posixpath.dirname(path)
        if not (folder and any(each.startswith(f"{folder}/") for each in index.paths)):
            hint = nearest(path, meant) or f"did you mean `{meant[0]}`?"
            raise SetupError(f"node {node!r}: the repository has no file {path!r}", hint)


def _rejected(task: Task) -> list[Item]:
    if not task.rejections:
        return []
    last = [node.plan for node in task.nodes.values()][-MAX_NODES:]
    shown = "\n".join(f"{node.name}: {node.spec.splitlines()[0]}" for node in last)
    reasons = [Item("Why the user rejected it", reason, "verified", required=True) for reason in task.rejections]
    return [Item("Your earlier plan", shown, "assumed", relevance=2), *reasons]
