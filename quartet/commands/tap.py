"""`quartet tap`."""

import argparse

from common.home import Home
from quartet import tasks
from quartet.follow import Follower
from quartet.terminal import show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="only the messages of this task, or of this id's task")
    parser.add_argument("--from", dest="first", type=int, default=0, metavar="SEQ", help="start at this number")
    parser.add_argument("--no-follow", action="store_true", help="stop at the end of the journal")


def run(args: argparse.Namespace) -> int:
    home = Home()
    task_id = tasks.find(home, args.id).task.id if args.id is not None else ""
    with Follower(home, task_id, after=min(max(args.first - 1, 0), 2**62)) as follower:
        while (envelopes := follower.backlog() if args.no_follow else follower.next(1)) or not args.no_follow:
            show_json(*(envelope.as_json() for envelope in envelopes))
    return 0
