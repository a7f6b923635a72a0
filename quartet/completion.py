"""What may come next on a command line. The shell's script asks this for each press of Tab."""

import argparse
from contextlib import suppress

from common.errors import QuartetError
from common.home import Home
from common.state.views import state_of
from quartet import tasks
from quartet.cli import parser_for, subcommands
from quartet.commands import COMMANDS
from quartet.terminal import one_line

_FOR_OPEN_TASKS = ("pause", "resume", "cancel", "approve", "reject", "answer")


def candidates(home: Home, words: list[str]) -> dict[str, str]:
    """Each with its description. The last word is the one being typed. With none, the shell offers files."""
    *before, typed = words or [""]
    with suppress(QuartetError):
        return {word: about for word, about in _everything(home, before, typed).items() if word.startswith(typed)}
    return {}


def _everything(home: Home, before: list[str], typed: str) -> dict[str, str]:
    if before in ([], ["help"]):
        return {name: command.summary for name, command in COMMANDS.items()}
    if before[0] not in COMMANDS:
        return {}
    parser: argparse.ArgumentParser = parser_for(before[0])
    taken, wanting = 0, None
    for word in before[1:]:
        if wanting:
            wanting = None
        elif action := parser._option_string_actions.get(word):
            wanting = action if action.nargs != 0 else None
        elif word in subcommands(parser):
            parser = subcommands(parser)[word]
        elif not word.startswith("-"):
            taken += 1
    if wanting is None and typed.startswith("-"):
        return {flag: action.help or "" for flag, action in parser._option_string_actions.items() if flag[1] == "-"}
    positionals = [action for action in parser._actions if not action.option_strings]
    action = wanting or next(iter(positionals[taken:]), None)
    if action is None:
        return {}
    if action.metavar == "RULE":
        from common.gate.rules import RULES, WAIVABLE

        return {rule: RULES[rule] for rule in sorted(WAIVABLE)}
    if action.dest == "id" and " " not in parser.prog.removeprefix("quartet "):
        return ids(home, before[0], typed)
    return dict.fromkeys(map(str, action.choices or ()), "")


def ids(home: Home, command: str, typed: str) -> dict[str, str]:
    """Tasks; and their parts too, once something is typed."""
    found = {}
    for task in tasks.listed(home, recent=0 if command in _FOR_OPEN_TASKS else tasks.RECENT):
        found[task.id] = f"{task.state}: {one_line(task.spec.goal, 60)}"
        for part in (*task.nodes, *task.attempts, *task.searches) if typed else ():
            if part.startswith(typed) and (handle := task.find(part)):
                found[part] = f"{state_of(handle)}: {type(handle).__name__.lower()} of {task.id}"
    return found
