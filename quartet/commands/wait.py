"""`quartet wait`."""

import argparse

from common.home import Home
from quartet import tasks
from quartet.attend import attend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a task, or a part of one. Ctrl-C leaves it running")


def run(args: argparse.Namespace) -> int:
    home = Home()
    task, handle = tasks.find(home, args.id)
    return attend(home, task.id, as_json=args.json, quiet_past=True, until=handle.id)
