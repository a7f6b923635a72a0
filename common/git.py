"""Plain git commands, for processes that must start fast."""

import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from common.errors import SetupError

# Set by hooks and wrappers, these would point a command at some other repository.
LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
# The user's hooks and file monitor never run for our commands, and nothing refreshes their index.
QUIET_OPTIONS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false")
QUIET_ENV = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}


class GitError(SetupError):
    pass


def git_bytes(repo: Path | str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name not in LOCATORS}
    try:
        done = subprocess.run(
            ["git", "-C", repo, *QUIET_OPTIONS, *args],
            input=stdin,
            capture_output=True,
            env={**inherited, **QUIET_ENV, **(env or {})},
            check=False,
        )
    except FileNotFoundError:
        raise SetupError("git is not installed", "install git, and put it on PATH") from None
    if done.returncode:
        raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git(repo: Path | str, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    return os.fsdecode(git_bytes(repo, *args, stdin=stdin, env=env)).removesuffix("\n")


def git_paths(repo: Path | str, *args: str, env: Mapping[str, str] | None = None) -> list[str]:
    """The items that a command prints with `-z`."""
    return git(repo, args[0], "-z", *args[1:], env=env).split("\0")[:-1]


def resolve(repo: Path | str, revision: str) -> str | None:
    """The commit that a revision names, if any."""
    try:
        return git(repo, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except GitError:
        return None


@cache
def common_dir(repo: str) -> Path:
    """The git folder that all of a repository's worktrees share."""
    return Path(git(repo, "rev-parse", "--path-format=absolute", "--git-common-dir"))


def tree_blobs(repo: Path | str, revision: str) -> dict[str, str]:
    """Every file of a commit or tree, with its blob hash."""
    entries = (entry.split("\t", 1) for entry in git_paths(repo, "ls-tree", "-r", "--full-tree", revision))
    return {path: header.rsplit(" ", 1)[1] for header, path in entries if " blob " in header}


def commit_tree(repo: Path | str, tree: str, parent: str, message: str, date: str | None = None) -> str:
    """Write a commit as the user, or as Quartet where git has no identity. No ref moves."""
    env = {f"GIT_{role}_DATE": date for role in ("AUTHOR", "COMMITTER")} if date else {}
    command = ("commit-tree", "--no-gpg-sign", "-p", parent, tree)
    text = message.replace("\0", "").encode(errors="replace")
    try:
        return git(repo, "-c", "user.useConfigOnly=true", *command, stdin=text, env=env)
    except GitError:
        return git(repo, "-c", "user.name=Quartet", "-c", "user.email=quartet@localhost", *command, stdin=text, env=env)
