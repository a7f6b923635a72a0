"""`quartet submit`."""

import argparse

from common.home import Home
from common.state.views import task_json
from quartet import control, tasks
from quartet.drafting import Draft, prepare
from quartet.options import add_options, from_arguments
from quartet.terminal import note, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s GOAL [--accept CMD] [OPTIONS]"
    add_options(parser)


def run(args: argparse.Namespace) -> int:
    home = Home()
    draft = prepare(home, from_arguments(args))
    control.require_up(home)
    control.submit(home, draft.task, draft.spec)
    announce(draft)
    if args.json:
        show_json(task_json(tasks.find(home, draft.task).task))
    else:
        show(draft.task)
    return 0


def announce(draft: Draft) -> None:
    if draft.spec.snapshot:
        note("Uncommitted work becomes the branch's first commit:", *(f"  {path}" for path in draft.spec.snapshot))
    for text in draft.warnings:
        note([("warning:", "yellow"), " ", text])
