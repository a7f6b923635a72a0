"""`quartet diff`."""

import argparse
import sys

from common.home import Home
from quartet import tasks
from quartet.changes import span
from quartet.terminal import note, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a task, for its proved work; or a node or attempt, proved or not")


def run(args: argparse.Namespace) -> int:
    target = tasks.find(Home(), args.id)
    change = span(target)
    if args.json:
        show_json({"id": target.handle.id, **change.as_json()})
    elif change.base == change.tip:
        tried = [each.id for each in target.task.attempts.values() if each.result and each.result.candidate]
        last = f"; `quartet diff {tried[-1]}` shows the last attempt" if tried else ""
        note(f"{target.label} has no {'proved ' if target.kind == 'task' else ''}change{last}")
    elif sys.stdout.isatty():
        from quartet.display.approval import coloured_diff

        show(*([piece] for piece in coloured_diff(change.patch())))
    else:
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(change.patch(binary=True))
        sys.stdout.flush()
    return 0
