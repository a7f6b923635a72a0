"""`quartet approve`."""

import argparse
from pathlib import Path

from common.errors import SetupError
from common.home import Home
from common.messages.person import PlannedNode
from quartet import control, tasks
from quartet.terminal import note, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the task, or a part of it; `quartet status ID` shows the request")
    changed = parser.add_mutually_exclusive_group()
    changed.add_argument("--edit", action="store_true", help="open the plan in $EDITOR, and approve what is saved")
    changed.add_argument("--plan", metavar="FILE", help="approve this plan in its place; see `status ID --plan`")


def run(args: argparse.Namespace) -> int:
    home = Home()
    task = tasks.find(home, args.id).task
    plan: tuple[PlannedNode, ...] = ()
    if task.approval and (args.edit or args.plan):
        from common.plan import read_plan
        from quartet.plan_file import edit_plan

        plan = edit_plan(home, task) if args.edit else read_plan(Path(args.plan))
    target = tasks.find(home, task.id)
    if target.task.approval != task.approval:
        raise SetupError(f"task {task.id} has moved on meanwhile", f"see `quartet status {task.id}`")
    note(control.send(home, target, "approve", plan=plan))
    if args.json:
        show_json(tasks.target_json(tasks.find(home, task.id)))
    return 0
