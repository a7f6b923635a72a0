"""The four contestants. Each works on the repository at `folder/repo`, and delivers on the branch `result` or not."""

import ast
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.solve import jail, supplies
from bench.solve.meter import Meter
from bench.solve.tasks import Task
from common.code.syntax import Function, parse, summarise
from common.errors import Unavailable
from common.git import git, git_bytes, resolve
from common.model.client import complete
from common.model.types import Prompt, Turn
from engineer.editors import aider_setup

BRANCH = "result"
_GRACE_S = 15
_BARE_TEST_S = 10
# The recipe as people write it. aider's own exit status is its claim.
_RECIPE = """
git -C repo worktree add -q -b {branch} ../work && cd work || exit 9
{accept}
{aider}
status=$?
git commit -qam Fix
cd .. && git -C repo worktree remove --force ../work
exit $status
"""


@dataclass(frozen=True)
class Claim:
    done: bool
    log: str
    ended: float = field(default_factory=time.monotonic)


def quartet_command(home: Path, *arguments: str | Path) -> "subprocess.Popen[str]":
    tests = supplies.environment("tests")
    env = {name: value for name, value in os.environ.items() if not re.search(r"^QUARTET_|_API_KEY$", name)}
    env |= {"QUARTET_HOME": str(home), "VIRTUAL_ENV": str(tests), "PATH": f"{tests}/bin:{os.environ['PATH']}"}
    command = [Path(sys.executable).with_name("quartet"), *arguments]
    return subprocess.Popen(
        command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def quartet_run(
    task: Task, folder: Path, meter: Meter, seconds: float, home: Path, options: Sequence[str] = ()
) -> Claim:
    process = quartet_command(
        home,
        *("run", task.goal, "--repo", folder / "repo", "--accept", task.accept, "--branch", BRANCH, "--yes"),
        *("--model", meter.spec.name, "--api-base", meter.url, "--context-tokens", str(meter.window_tokens)),
        *options,
    )
    try:
        log = process.communicate(timeout=seconds)[0]
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        try:
            log = process.communicate(timeout=_GRACE_S)[0]
        finally:
            process.kill()
    if process.returncode == Unavailable.exit_code:
        raise Unavailable(f"{task.name} could not be run:\n{log[-600:]}", "run the bench again, and it resumes here")
    return Claim(process.returncode == 0, log)


def quartet(task: Task, folder: Path, meter: Meter, seconds: float) -> Claim:
    """From cold and with its defaults. A home for each task keeps it from learning between them."""
    home = folder / "home"
    try:
        claim = quartet_run(task, folder, meter, seconds, home)
    finally:
        quartet_command(home, "down").communicate()
    task_id = re.search(r'"id": ?"(\w+)"', quartet_command(home, "status", "--json").communicate()[0])
    calls = quartet_command(home, "logs", task_id[1]).communicate()[0] if task_id else ""
    return replace(claim, log=claim.log + calls)


def aider(task: Task, folder: Path, meter: Meter, seconds: float) -> Claim:
    name, env = _for_litellm(meter)
    command = [str(aider_setup.install().with_name("aider")), "--model", name, "--read", task.test_file]
    command += ["--test-cmd", task.accept, "--auto-test", "--yes", "--message", task.goal]
    # These only spare it waiting for a network that it does not have here.
    command += ["--no-check-update", "--no-analytics", "--no-show-model-warnings", "--no-show-release-notes"]
    script = _RECIPE.format(branch=BRANCH, accept=task.accept, aider=shlex.join(command))
    ran = jail.run(["sh", "-c", script], folder, seconds, meter, env)
    return Claim(ran.code == 0, ran.output)


def mini_swe_agent(task: Task, folder: Path, meter: Meter, seconds: float) -> Claim:
    """In its text mode, which needs no tool calling of the server."""
    name, env = _for_litellm(meter)
    env |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    command: list[str | Path] = [supplies.environment("mini") / "bin" / "mini", "--model", name, "--yolo"]
    command += ["--config", "mini_textbased.yaml", "--model-class", "litellm_textbased", "--exit-immediately"]
    command += ["--task", f"{task.goal} `{task.accept}` must pass.", "--output", "/tmp/run.json"]
    submitted = """"$@"; grep -q '"exit_status": "Submitted"' /tmp/run.json"""
    ran = jail.run(["sh", "-c", submitted, "sh", *command], folder / "repo", seconds, meter, env)
    _commit(folder / "repo")
    return Claim(ran.code == 0, ran.output)


def bare_loop(task: Task, folder: Path, meter: Meter, seconds: float) -> Claim:
    """Send only the function, ask for code without the docstring, and sample again until the acceptance passes."""
    deadline, file = time.monotonic() + seconds, folder / "repo" / task.path
    lines = file.read_text().splitlines(keepends=True)
    found = summarise("".join(lines)).named(task.function)
    assert found
    head, old, tail = (
        lines[: found.first_line - 1],
        lines[found.first_line - 1 : found.last_line],
        lines[found.last_line :],
    )
    margin = old[0][: len(old[0]) - len(old[0].lstrip())]
    shown = "".join(lines[: found.last_line - 1]) if found.stub else textwrap.dedent("".join(old))
    ask = "Complete this function." if found.stub else "This function has a bug. Fix it."
    turn = Turn("user", f"{ask} Reply with only the code, without the docstring.\n```python\n{shown}```")
    log = [turn.content]
    while time.monotonic() < deadline:
        prompt = Prompt((turn,), meter.reply_tokens, 0.8 if log[1:] else 0.0, stop=("\n```\n",))
        log.append(complete(meter.spec, prompt).text)
        if (left := deadline - time.monotonic()) > 0 and (code := _code_in(log[-1])):
            file.write_text("".join([*head, textwrap.indent(code, margin), *tail]))
            tested = jail.run(
                ["sh", "-c", task.accept],
                folder / "repo",
                min(left, _BARE_TEST_S),
                env={"PYTHONDONTWRITEBYTECODE": "1"},
            )
            if tested.code == 0:
                _commit(folder / "repo")
                return Claim(True, "\n\n".join(log))
    return Claim(False, "\n\n".join(log))


TOOLS: dict[str, Callable[[Task, Path, Meter, float], Claim]] = {
    "quartet": quartet,
    "aider": aider,
    "bare": bare_loop,
    "mini": mini_swe_agent,
}


def _code_in(reply: str) -> str:
    """The first block's functions and imports, without example calls."""
    block = re.search(r"```\w*\n(.*?)(?:\n```|\Z)", reply, re.DOTALL)
    tree = parse(textwrap.dedent(block[1] if block else reply))
    kept = [each for each in (tree.body if tree else ()) if isinstance(each, Function | ast.Import | ast.ImportFrom)]
    return "".join(f"{ast.unparse(each)}\n" for each in kept)


def _for_litellm(meter: Meter) -> tuple[str, dict[str, str]]:
    env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    if meter.is_ollama:
        return f"ollama_chat/{meter.name}", env | {"OLLAMA_API_BASE": meter.url}
    return f"openai/{meter.name}", env | {"OPENAI_API_BASE": meter.url, "OPENAI_API_KEY": "none"}


def _commit(repo: Path) -> None:
    """In the jail, as the repository's configuration may now be a model's."""
    jail.run(["sh", "-c", f"git checkout -qB {BRANCH}; git add -A; git commit -qm Fix"], repo, _GRACE_S)


def delivered(repo: Path, base: str) -> dict[str, str]:
    if not resolve(repo, BRANCH):
        return {}
    paths = git(repo, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", base, BRANCH).split("\0")[:-1]
    inside = (path for path in paths if path.endswith(".py") and ".." not in path.split("/"))
    return {path: git_bytes(repo, "cat-file", "blob", f"{BRANCH}:{path}").decode(errors="replace") for path in inside}
