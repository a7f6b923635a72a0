"""The `quartet` command: finds the command's module, parses its arguments, and turns errors into exit codes."""

import argparse
import io
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from common.errors import QuartetError, SetupError
from quartet.commands import COMMANDS, GROUPS
from quartet.terminal import complain, show

INTERRUPTED = 130
_OVERVIEW = """\
usage: quartet COMMAND [OPTIONS]

Give Quartet a git repository and a goal. It gives back a branch on which every
commit was proved by running tests, or it says plainly that it could not.

    quartet run "Make parse() accept an empty line" --accept "pytest tests/test_parse.py"
"""


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    try:
        return dispatch(words)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would try to flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if "--verbose" in words:
            import traceback

            traceback.print_exc()
        known = explained(error)
        complain(known.message, known.hint)
        return known.exit_code


def dispatch(words: list[str]) -> int:
    while words[:1] in (["--verbose"], ["--json"]) and len(words) > 1 and words[1] in COMMANDS:
        words = [words[1], words[0], *words[2:]]
    name, *rest = words or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("-h", "--help", "help"):
        show(overview())
        return 0
    if name == "--version":
        from importlib.metadata import version

        show(f"quartet {version('quartet-agent')}")
        return 0
    if name not in COMMANDS:
        raise SetupError(f"there is no command `{name}`", _suggestion(name, COMMANDS) or "see `quartet --help`")
    args = parser_for(name).parse_strictly(rest)
    return int(_module(name).run(args) or 0)


def overview() -> str:
    groups = [
        f"{title}\n" + "".join(f"  {name:<12}{command.summary}\n" for name, command in group.items())
        for title, group in GROUPS.items()
    ]
    return "\n".join([_OVERVIEW, *groups, "`quartet COMMAND --help` lists a command's options."])


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: object) -> None:
        # An abbreviation that works today would break, or change its meaning, when an option is added.
        defaults = {"allow_abbrev": False, "conflict_handler": "resolve"}
        super().__init__(**defaults | settings)  # type: ignore[arg-type]

    def error(self, message: str) -> NoReturn:
        raise SetupError(message, f"see `{self.prog} --help`")

    def parse_strictly(self, words: list[str]) -> argparse.Namespace:
        has_subcommands = any(action.nargs == argparse.PARSER for action in self._actions)
        # Intermixed, so that a positional argument that is optional may follow an option.
        parse = self.parse_known_args if has_subcommands or "--" in words else self.parse_known_intermixed_args
        args, extra = parse(words)
        if option := next((word.partition("=")[0] for word in extra if word.startswith("-")), None):
            hint = _suggestion(option, self._option_string_actions) or f"see `{self.prog} --help`"
            raise SetupError(f"`{self.prog}` has no option {option}", hint)
        if extra:
            raise SetupError(f"unexpected argument: {' '.join(extra)}", "put quotes around text that holds spaces")
        return args


def parser_for(name: str) -> Parser:
    parser = Parser(prog=f"quartet {name}", description=COMMANDS[name].summary + ".")
    parser.set_defaults(command=name)
    _module(name).add_arguments(parser)
    _add_shared_options(parser, default=False)
    return parser


def subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return {name: inner for group in groups for name, inner in group.choices.items()}


def _add_shared_options(parser: argparse.ArgumentParser, default: object) -> None:
    parser.add_argument("--json", action="store_true", default=default, help="print JSON")
    parser.add_argument("--verbose", action="store_true", default=default, help="show the traceback of an error")
    for inner in subcommands(parser).values():
        _add_shared_options(inner, default=argparse.SUPPRESS)


def _module(name: str) -> ModuleType:
    return import_module(f"quartet.commands.{COMMANDS[name].module}")


def _suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    return next((f"did you mean `{near}`?" for near in get_close_matches(word, list(known), n=1)), "")


def explained(error: Exception) -> QuartetError:
    if isinstance(error, QuartetError):
        return error
    if isinstance(error, OSError):
        return SetupError(str(error), "check that path, its permissions and the free space")
    return QuartetError(f"{type(error).__name__}: {error}", "this is a fault in Quartet; --verbose shows where")
