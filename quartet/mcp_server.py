"""Quartet's commands as MCP tools, over stdio. The caller is a model, so it cannot grant what only a person may."""

import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import anyio
import msgspec
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from msgspec import Meta, Struct

from common import launch
from common.config import load_config, load_repo_config, seconds
from common.errors import QuartetError, SetupError, Unavailable
from common.git import git
from common.home import Home
from common.state.views import task_json
from quartet import checkout, control, models, resident, tasks
from quartet.cli import explained
from quartet.commands import COMMANDS
from quartet.commands.verbs import ID_HELP
from quartet.follow import Follower
from quartet.options import Options, check_text, flag, from_json

T = TypeVar("T")
Context = ServerRequestContext[Any]
Id = Annotated[str, Meta(description=ID_HELP)]

_POLL_S = 0.1
_CHECK_S = 1
_DOWN_PATIENCE_S = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_FOR_A_PERSON = {
    "allow": "waives a rule of the gate",
    "setup": "installs packages",
    "sandbox": "weakens the sandbox",
    "network": "opens the sandbox to the network",
    "env": "passes the user's variables into the sandbox",
    "editor": "runs a program with the network and the user's credentials",
}


class Anything(Struct, forbid_unknown_fields=True):
    id: Id | None = None


class Something(Struct, forbid_unknown_fields=True):
    id: Id


class Words(Something):
    text: str


class Reason(Something):
    reason: str = ""


class Patience(Something):
    timeout: Annotated[str | float, Meta(description="return after this long, as in 50s or 5m; it goes on")] = ""


class Tool(NamedTuple):
    arguments: type[Struct]
    call: Callable[[Context, Any], Awaitable[str]]
    read_only: bool = False
    description: str = ""  # by default, the command's


async def serve() -> None:
    server = Server(
        "quartet",
        version=version("quartet-agent"),
        instructions=(Path(__file__).parent / "prompts" / "mcp.md").read_text("utf-8"),
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _tools() -> dict[str, Tool]:
    def command(name: str, arguments: type[Struct] = Something, *, read_only: bool = False) -> dict[str, Tool]:
        return {name: Tool(arguments, partial(_command, name), read_only)}

    return {
        "submit": Tool(Options, _submit, description="Start work on a goal, and return the task at once"),
        "run": Tool(Options, _run, description="Submit, then wait"),
        "wait": Tool(Patience, _wait, True, "Return the task once it has ended, or needs an approval or an answer"),
        "approve": Tool(Something, _approve, description="Approve a plan and its tests. Never an install"),
        **command("status", Anything, read_only=True),
        **command("logs", read_only=True),
        **command("diff", read_only=True),
        **command("ask", Words, read_only=True),
        **command("steer", Words),
        **command("answer", Words),
        **command("reject", Reason),
        **command("pause"),
        **command("resume"),
        **command("cancel"),
        **command("retry"),
        **command("apply"),
    }


async def _list_tools(_context: Context, _params: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=tool.description or COMMANDS[name].summary,
                input_schema=_schema(tool.arguments),
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
            )
            for name, tool in _tools().items()
        ]
    )


def _schema(arguments: type[Struct]) -> dict[str, Any]:
    schema = msgspec.json.schema(arguments)["$defs"][arguments.__name__]
    offered = {name: each for name, each in schema["properties"].items() if name not in _FOR_A_PERSON}
    return {"type": "object", "properties": offered, "required": schema["required"]}


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        if (tool := _tools().get(params.name)) is None:
            raise SetupError(f"there is no tool `{params.name}`", f"the tools are {', '.join(_tools())}")
        text, failed = await tool.call(context, _arguments(tool.arguments, params.arguments or {})), False
    except Exception as error:
        known = explained(error)
        text, failed = f"error: {known.message}" + (f"\nhint: {known.hint}" if known.hint else ""), True
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)


def _arguments(kind: type[Struct], values: dict[str, Any]) -> Struct:
    given = {name: value for name, value in values.items() if value is not None}
    if kind is Options:
        return from_json(given)
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise SetupError(f"bad argument: {error}", f"it takes {', '.join(kind.__struct_fields__)}") from None


async def _command(name: str, _context: Context, arguments: Anything | Something) -> str:
    """The command itself, so that its checks and its JSON cannot differ. Text goes by stdin, whatever its length."""
    text = getattr(arguments, "text", None) or getattr(arguments, "reason", "")
    words = [] if arguments.id is None else ["--", arguments.id, *["-"] * isinstance(arguments, Words | Reason)]
    check_text(arguments.id or "", "the id")
    command = [sys.executable, "-P", "-m", "quartet", name, "--json", *words]
    done = await anyio.run_process(command, input=text.encode() or b"\n", check=False)
    if done.returncode:
        raise QuartetError(done.stderr.decode(errors="replace").strip().removeprefix("error: "))
    return done.stdout.decode().strip()


async def _submit(_context: Context, options: Options) -> str:
    return _json(await _in_thread(_hand_over, options))


async def _run(context: Context, options: Options) -> str:
    task = await _in_thread(_hand_over, options)
    return await _wait(context, Patience(task["id"]))


def _hand_over(options: Options) -> dict[str, Any]:
    home = Home()
    _refuse_grants(home, options)
    return resident.submit(home, resident.prepare(home, options))


def _refuse_grants(home: Home, options: Options) -> None:
    config = load_config(home)
    harmless = {"sandbox": (config.sandbox, "bubblewrap"), "network": ("none",)}
    hint = "only the user can grant that, with `quartet run` in a terminal"
    for name, effect in _FOR_A_PERSON.items():
        if (value := getattr(options, name)) and value not in harmless.get(name, ()):
            raise SetupError(f"{flag(name)} {effect}, and is refused over MCP", hint)
    if options.api_base and urlsplit(options.api_base).hostname not in _LOOPBACK:
        usual = models.choose(msgspec.structs.replace(options, api_base=None), config)
        if models.choose(options, config) != usual:
            raise SetupError("--api-base would send the user's key and code to another server", hint)
    # The caller can edit files, so a `setup` counts as the repository's own only once it is committed.
    root = checkout.find(options.repo).root
    edited = git(root, "status", "--porcelain", "--ignored", "--untracked-files=all", "--", "quartet.toml")
    if edited and options.setup is None and load_repo_config(root).setup:
        raise SetupError("quartet.toml has a `setup`, which installs packages, and is not committed", hint)


async def _approve(context: Context, arguments: Something) -> str:
    await _in_thread(resident.send, Home(), arguments.id, "approve", "", _only_a_plan)
    return await _command("status", context, arguments)


def _only_a_plan(target: tasks.Target) -> None:
    # A proposal is Quartet's own idea, such as an upgrade, and comes with the installs and waivers of its watch.
    if (approval := target.task.approval) and approval.what != "plan":
        hint = f"ask the user to read `quartet status {target.task.id}`, and to run `quartet approve {target.task.id}`"
        raise SetupError(f"only a person can approve the {approval.what}", hint)


async def _wait(context: Context, arguments: Patience) -> str:
    """This holds no thread, so any number of waits leave the other tools free, and a cancelled one is gone."""
    home, began = Home(), time.monotonic()
    patience_s = seconds(str(arguments.timeout), "timeout") if arguments.timeout != "" else float("inf")
    task, handle = await _in_thread(tasks.find, home, arguments.id)
    with Follower(home, task.id, after=task.last_seq) as follower:
        follower.board.tasks[task.id] = task
        checked = began
        while not (control.is_finished(tasks.Target(task, handle)) or task.approval or task.state == "blocked"):
            if (now := time.monotonic()) - began > patience_s:
                break
            if now - checked > _CHECK_S:
                checked = now
                launch.check(home)
                if follower.down_for_s() > _DOWN_PATIENCE_S:
                    raise Unavailable(f"the tiers are down, and task {task.id} is {task.state}", "run `quartet up -d`")
                await context.session.report_progress(now - began, message=task.state)
            await anyio.sleep(_POLL_S)
            for envelope in follower.backlog():
                follower.fold(envelope)
    return _json(task_json(task))


async def _in_thread(function: Callable[..., T], *args: object) -> T:
    # A limiter of its own: stdin is read through the shared one, which slow submissions could otherwise fill.
    return await anyio.to_thread.run_sync(function, *args, limiter=anyio.CapacityLimiter(1))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
