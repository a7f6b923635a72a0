"""Slash commands, which need no model."""

import argparse
import re
import shlex

import msgspec

from common.errors import SetupError
from quartet import cli
from quartet.chat.conversation import Conversation
from quartet.commands.submit import announce
from quartet.drafting import Draft
from quartet.options import Options, from_json
from quartet.terminal import Piece, show, table

WITH_TEXT = ("steer", "answer", "ask", "reject")
WITH_ID = ("pause", "resume", "cancel", "retry", "approve", "diff", "logs", "apply")
NAMES = ("help", "status", "submit", "fork", *WITH_TEXT, *WITH_ID, "quit")
_HELP = {
    "/status [ID]": "the tasks, or one of them",
    "/submit GOAL [OPTIONS]": "start a task cold, with the options of `quartet submit`",
    "/fork GOAL [OPTIONS]": "start a task that is told this conversation",
    "/steer /answer /ask /reject [ID] TEXT": "as the commands of those names",
    "/pause /resume /cancel /retry /approve [ID]": "with one open task, the id may be left out",
    "/diff /logs /apply [ID]": "see the result, and take it",
    "/quit": "leave; tasks go on",
}


def perform(conversation: Conversation, line: str) -> None:
    name, _, rest = line.removeprefix("/").partition(" ")
    first, _, after = rest.strip().partition(" ")
    if name == "help":
        rows: list[list[Piece]] = [[usage, (about, "dim")] for usage, about in _HELP.items()]
        show("Anything that does not start with / goes to the model.", *table(rows, "  "))
    elif name in ("submit", "fork"):
        started(conversation.submit(_options(conversation.options, rest), fork=name == "fork"))
    elif name == "status":
        cli.dispatch([name, *_split(rest)])
    elif name in WITH_TEXT:
        # With a digit, or long: "add" and "face" are words, though an id could start with them.
        named = re.fullmatch(r"(?=[a-f]*\d|[a-f]{8})[0-9a-f]{3,}(/\S+)?", first)
        target, text = (first, after) if named else (conversation.only_task(), rest)
        cli.dispatch([name, "--", target, *([f"{text} "] if text.strip() else [])])
    elif name in WITH_ID:
        words = _split(rest)
        if "--edit" in words or "-" in words:
            raise SetupError("that needs the terminal to itself", f"run `quartet {name} {rest}` in another one")
        cli.dispatch([name, *([] if first and not first.startswith("-") else [conversation.only_task()]), *words])
    else:
        raise SetupError(f"there is no command /{name}", "/help lists them")


def started(draft: Draft) -> None:
    announce(draft)
    show(
        [("started task ", "dim"), (draft.task, "bold"), (" with this conversation" if draft.spec.notes else "", "dim")]
    )


def _options(defaults: Options, text: str) -> Options:
    """The goal is the text before the first option, so it needs no quotes."""
    goal, *flags = re.split(r"(?:^|\s)(?=--\w)", text, maxsplit=1)
    typed: argparse.Namespace = cli.parser_for("submit").parse_strictly(_split("".join(flags)))
    given = {name: value for name in Options.__struct_fields__ if (value := getattr(typed, name)) not in (None, False)}
    if given.get("plan") == "-":
        raise SetupError("a plan cannot come from stdin here", "put it in a file")
    goal = re.sub(r"""^(["'])(.*)\1$""", r"\2", goal.strip())
    return from_json(msgspec.structs.asdict(defaults) | {"goal": goal} | given)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise SetupError(f"cannot read that line: {error}", "check its quotes") from None
