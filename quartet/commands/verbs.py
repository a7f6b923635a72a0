"""`quartet pause`, `resume`, `cancel`, `retry`, `reject`, `steer` and `answer`."""

import argparse

from common.home import Home
from quartet import control, tasks
from quartet.terminal import note, show_json

ID_HELP = "a task, node, attempt or search: its id, a unique prefix, or TASK/NAME for a node"
_ENDING_S = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verb = parser.get_default("command")
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    if verb in ("steer", "answer"):
        parser.add_argument("text", nargs="+", metavar="TEXT", help="what to tell it; - reads stdin")
    elif verb == "reject":
        parser.add_argument("text", nargs="*", metavar="REASON", help="with a reason, a model's plan is made again")


def run(args: argparse.Namespace) -> int:
    home = Home()
    text = typed_text(getattr(args, "text", []))
    task, handle = target = tasks.find(home, args.id)
    note(control.send(home, target, args.command, text))
    if args.command == "cancel" and handle is task:
        from quartet.follow import Follower

        # So that a `status` straight after this shows it.
        with Follower(home, task.id) as follower:
            follower.until_ended(_ENDING_S)
    if args.json:
        show_json(tasks.target_json(tasks.find(home, handle.id)))
    return 0


def typed_text(words: list[str]) -> str:
    if not words:
        return ""
    from quartet.options import check_text, read_stdin

    text = read_stdin() if words == ["-"] else " ".join(words)
    check_text(text, "the text")
    return text
