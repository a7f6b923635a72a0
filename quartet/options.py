"""The options of `run` and `submit`. This one struct gives the flags, MCP's arguments and the web form."""

import argparse
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from common.errors import SetupError
from common.messages.person import EditFormat, Isolation, Kind, Network

_MOST = 10**15  # the journal holds 64-bit integers


def _about(metavar: str, text: str) -> Meta:
    return Meta(description=text, extra={"metavar": metavar})


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None means that the value was not given, and comes from a variable, a file or the default."""

    goal: Annotated[str, _about("GOAL", "what to do, in words; optional with a plan")] = ""
    accept: Annotated[str | None, _about("CMD", "a command that must go from red to green")] = None
    check: Annotated[str | None, _about("CMD", "must not get worse (default: the repository's own tests)")] = None
    plan: Annotated[str | None, _about("FILE", "a plan file: a DAG of nodes, in TOML")] = None
    kind: Annotated[Kind, _about("", "keep: green before and after, as for a refactor (default: change)")] = "change"
    test_changes: Annotated[tuple[str, ...], _about("PATH", "an existing test that may be edited")] = ()
    allow: Annotated[tuple[str, ...], _about("RULE", "a rule of the gate to waive; the proof records it")] = ()
    source: Annotated[tuple[str, ...], _about("URL", "a feed or page for the Scout to read")] = ()

    repo: Annotated[str, _about("DIR", "the repository, and the folder in which commands run (default: here)")] = "."
    base: Annotated[str | None, _about("REF", "start from this commit, without any uncommitted work")] = None
    branch: Annotated[str | None, _about("NAME", "the new branch for the result (default: quartet/ID)")] = None

    setup: Annotated[str | None, _about("CMD", "build an environment of the task's own, with network")] = None
    env: Annotated[tuple[str, ...], _about("NAME", "pass this variable to the tests")] = ()
    network: Annotated[Network, _about("", "host lets the tests reach local services (default: none)")] = "none"
    sandbox: Annotated[Isolation | None, _about("", "none runs code with no isolation (default: bubblewrap)")] = None

    model: Annotated[str | None, _about("PROVIDER/NAME", "the model for every tier (default: the embedded one)")] = None
    api_base: Annotated[str | None, _about("URL", "its server; with openai/NAME, any OpenAI-compatible one")] = None
    architect_model: Annotated[str | None, _about("PROVIDER/NAME", "another model for planning")] = None
    context_tokens: Annotated[int | None, _about("N", "the model's window, where it cannot be discovered")] = None
    edit_format: Annotated[EditFormat | None, _about("", "how the model writes its edits (default: auto)")] = None
    editor: Annotated[str | None, _about("NAME", "an agent CLI that edits in the model's place")] = None
    no_memory: Annotated[bool, _about("", "neither recall lessons from earlier tasks nor keep any")] = False

    jobs: Annotated[int | None, _about("N", "attempts at once (default: `up --jobs` or 4; 1 if local)")] = None
    priority: Annotated[int, _about("N", "a higher priority goes first, and preempts (default: 0)")] = 0
    attempts: Annotated[int | None, _about("N", "for each node (default: 8; 40 if free; 200 if small too)")] = None
    max_tokens: Annotated[int | None, _about("N", "tokens for the whole task (default: 2000000)")] = None
    max_cost: Annotated[float | None, _about("USD", "money for the whole task (default: 5)")] = None
    timeout: Annotated[str | None, _about("TIME", "time for the whole task, as in 90s, 30m or 2h (default: 1h)")] = None
    test_timeout: Annotated[str | None, _about("TIME", "time for one run of the tests (default: 15m)")] = None
    yes: Annotated[bool, _about("", "approve the plan and never wait for a person; never approves an install")] = False

    def __post_init__(self) -> None:
        for name in ("context_tokens", "jobs", "attempts", "max_tokens"):
            if (count := getattr(self, name)) is not None and not 0 < count < _MOST:
                raise SetupError(f"{flag(name)} cannot be {count}", "give a whole number from 1 up")
        if abs(self.priority) >= _MOST:
            raise SetupError(f"--priority cannot be {self.priority}", "give a small number, such as 9")
        if self.max_cost is not None and not 0 <= self.max_cost < math.inf:
            raise SetupError(f"--max-cost cannot be {self.max_cost}", "give dollars, such as 2.50")
        for name in ("accept", "plan", "repo", "base", "branch", "model"):
            if (text := getattr(self, name)) is not None and not text.strip():
                raise SetupError(f"{flag(name)} is empty", "give it a value, or leave it out")
        for name in self.__struct_fields__:
            value = getattr(self, name)
            for text in value if isinstance(value, tuple) else [value]:
                if isinstance(text, str):
                    check_text(text, flag(name))


# The first option of each section of the help.
SECTIONS = {"accept": "the work", "repo": "git", "setup": "the tests' environment", "model": "models", "jobs": "limits"}


def flag(name: str) -> str:
    return "the goal" if name == "goal" else "--" + name.replace("_", "-")


def check_text(text: str, what: str) -> None:
    # Python holds the bytes of an argument that is not UTF-8 as lone surrogates.
    if not (text.isascii() and "\0" not in text) and re.search("[\0\ud800-\udfff]", text):
        raise SetupError(f"{what} is not UTF-8 text", "convert it to UTF-8")


def add_options(parser: argparse.ArgumentParser, only: tuple[str, ...] = ()) -> None:
    section: argparse._ActionsContainer = parser
    for name, annotation in Options.__annotations__.items():
        if only and name not in only:
            continue
        kind, about = get_args(annotation)
        if name == "goal":
            parser.add_argument("goal", nargs="?", metavar="GOAL", help=f"{about.description}; - reads stdin")
            continue
        if name in SECTIONS and not only:
            section = parser.add_argument_group(SECTIONS[name])
        section.add_argument(flag(name), **_argument(kind, about))


def _argument(kind: Any, about: Meta) -> dict[str, Any]:
    settings: dict[str, Any] = {"help": about.description, "metavar": (about.extra or {})["metavar"]}
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if kind is bool:
        return {"action": "store_true", "help": about.description}
    if get_origin(kind) is Literal:
        return settings | {"choices": get_args(kind), "metavar": "|".join(get_args(kind))}
    if get_origin(kind) is tuple:
        return settings | {"action": "append", "help": f"{about.description}; may be repeated"}
    return settings | {"type": kind}


def from_arguments(args: argparse.Namespace) -> Options:
    given = {name: value for name in Options.__struct_fields__ if (value := getattr(args, name, None)) is not None}
    if given.get("goal") == "-":
        if given.get("plan") == "-":
            raise SetupError("the goal and the plan cannot both come from stdin", "put one of them in a file")
        given["goal"] = read_stdin()
    return from_json(given)


def from_json(values: Mapping[str, object]) -> Options:
    """Options from their names in snake case. One string stands for a list of one."""
    lists = {name for name in ("test_changes", "allow", "source", "env") if isinstance(values.get(name), str)}
    try:
        return msgspec.convert({**values, **{name: [values[name]] for name in lists}}, Options, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise SetupError(f"bad option: {error}", "see `quartet run --help`") from None


def read_stdin() -> str:
    import sys

    return sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")
