"""`quartet status`."""

import argparse

from common.errors import SetupError
from common.home import Home
from quartet import tasks
from quartet.commands.verbs import ID_HELP
from quartet.terminal import show, show_json

_RECENT_ON_SCREEN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help=ID_HELP)
    parser.add_argument("--all", action="store_true", help="list every task, not only the open and the recent ones")
    parser.add_argument("--plan", action="store_true", help="print the task's plan as a plan file")


def run(args: argparse.Namespace) -> int:
    home = Home()
    target = None if args.id is None else tasks.find(home, args.id)
    if args.plan:
        if target is None:
            raise SetupError("--plan needs a task", "quartet status ID --plan")
        from quartet.plan_file import plan_text

        show(plan_text(target.task).rstrip())
    elif args.json:
        show_json(tasks.target_json(target) if target else tasks.status_json(home, -1 if args.all else tasks.RECENT))
    else:
        from quartet.display.status import detail, overview

        show(*(detail(target) if target else overview(home, -1 if args.all else _RECENT_ON_SCREEN)))
    return 0
