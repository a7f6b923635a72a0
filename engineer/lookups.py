"""Answers a model's `search`, `read` and `run` requests."""

import os
import re

from common.context.clip import clip
from common.context.packer import Item
from common.gate.paths import confine
from common.git import GitError, git
from engineer.editors.interface import Edits, Request, Unusable
from engineer.running.carried import CACHES
from engineer.running.rig import Rig
from engineer.running.shell import Command
from engineer.sandbox import Finished

_RUN_TIMEOUT_S = 120
_LINE_CHARS = 300


def look_up(rig: Rig, commit: str, request: Request, tokens: int) -> Item:
    text = {"search": _search, "read": _read, "run": _run}[request.verb](
        rig, commit, request.argument.replace("\0", "")
    )
    return Item(f"{request.verb} {request.argument}", clip(text, tokens), "verified", required=True)


def apply(rig: Rig, commit: str, script: str) -> Edits | Unusable:
    """A command as the edit: a codemod, a formatter or a rename across many files."""
    edits, done = edits_by(rig, commit, Command(script.replace("\0", ""), _RUN_TIMEOUT_S, rig.values))
    if done.exit_code:
        return Unusable(f"Your command failed, and its changes were discarded:\n{clip(done.output, 500)}")
    return edits


def edits_by(rig: Rig, commit: str, command: Command) -> tuple[Edits, Finished]:
    """Run a command on a scratch copy, and take what it did to the files. Links and ignored files are left behind."""
    worktree = rig.worktree
    with rig.shell(commit) as shell:
        done = shell.run(command, commit)
        new = worktree.untracked("--exclude-standard", *CACHES)
        files: dict[str, bytes | None] = {}
        for path in (*worktree.touched(commit, shell.started_ns), *new):
            lent = path in new and any(each.covers(path) for each in rig.carried(commit))
            if not lent and ((data := worktree.read(path)) is not None or not os.path.lexists(worktree.root / path)):
                files[path] = data
    return Edits(files), done


def _search(rig: Rig, commit: str, pattern: str) -> str:
    for syntax in ("--perl-regexp", "--fixed-strings"):
        try:
            found = git(rig.repo, "grep", "-I", "-n", "--no-color", syntax, "-e", pattern, commit, "--")
        except GitError:
            continue
        return "\n".join(line.removeprefix(f"{commit}:")[:_LINE_CHARS] for line in _printable(found).split("\n"))
    return "No line matches."


def _read(rig: Rig, commit: str, argument: str) -> str:
    span = re.fullmatch(r"(.+?):(\d{1,9})(?:-(\d{1,9}))?", argument)
    path = (span[1] if span else argument).removeprefix("./")
    rig.worktree.check_out(commit)
    if refusal := confine(rig.worktree.root, path):
        return refusal.message
    if (data := rig.worktree.read(path)) is None:
        return "There is no such file. Use `search`, or `run` with `ls`."
    lines = data.decode(errors="replace").splitlines(keepends=True)
    first = max(int(span[2]), 1) if span else 1
    last = int(span[3] or first + 100) if span else len(lines)
    return "".join(lines[first - 1 : last]) or f"The file has {len(lines)} lines."


def _run(rig: Rig, commit: str, command: str) -> str:
    with rig.shell(commit) as shell:
        done = shell.run(Command(command, _RUN_TIMEOUT_S, rig.values), commit)
    ending = "timed out" if done.timed_out else f"exit status {done.exit_code}"
    return f"{done.output}\n[{ending}; changes to files were discarded]"


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
