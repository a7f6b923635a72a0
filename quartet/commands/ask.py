"""`quartet ask`."""

import argparse

from common.errors import SetupError
from common.home import Home
from quartet import tasks
from quartet.commands.verbs import ID_HELP, typed_text
from quartet.display import words
from quartet.terminal import note, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    parser.add_argument("text", nargs="+", metavar="TEXT", help="the question; - reads stdin")


def run(args: argparse.Namespace) -> int:
    home = Home()
    target = tasks.find(home, args.id)
    if not (question := typed_text(args.text).strip()):
        raise SetupError("the question is empty", 'write it in quotes: quartet ask ID "TEXT"')
    from quartet import asking

    if args.json:
        answer = asking.ask(home, target, question)
        show_json({"id": target.handle.id, **answer._asdict(), "answer": answer.answer or answer.state})
        return 0
    show(asking.facts(target))
    answer = asking.ask(home, target, question)
    if answer.answer:
        cost = f"{words.count(answer.tokens, 'token')}, {words.dollars(answer.cost_usd)}"
        show("", [("The model's reading of this", "bold"), (f"  {cost}", "dim")], answer.answer)
    elif answer.notice:
        note("", [(answer.notice, "dim")])
    return 0
