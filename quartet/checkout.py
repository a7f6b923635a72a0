"""The user's checkout: where it is, and which names are free in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from common.errors import SetupError
from common.git import GitError, git


class Checkout(NamedTuple):
    root: Path
    subdir: str  # of the folder that was named; empty at the root
    head: str
    git_dir: Path


def find(folder: str | Path = ".") -> Checkout:
    path = Path(folder).expanduser().absolute()
    if not path.is_dir():
        raise SetupError(f"{path} is not a folder", "give the repository with --repo DIR")
    try:
        query = ("--show-toplevel", "--absolute-git-dir", "--show-prefix", "--revs-only", "HEAD^{commit}")
        root, git_dir, prefix, *head = git(path, "rev-parse", *query, env={"LC_ALL": "C"}).split("\n")
    except GitError as error:
        if "not a git repository" in error.message:
            hint = "go to one, name it with --repo DIR, or run `git init` and commit"
            raise SetupError(f"{path} is not in a git repository", hint) from None
        raise SetupError(f"cannot use {path}: {error.message}", "name a working tree with --repo DIR") from None
    if not head:
        raise SetupError(f"the repository at {root} has no commits", "make a first commit: git add -A && git commit")
    return Checkout(Path(root), prefix.rstrip("/"), head[0], Path(git_dir))


def blocking_branch(root: Path, name: str) -> str | None:
    """An existing branch that has this name, or that git cannot keep beside it, as with `fix` and `fix/parser`."""
    nearby = git(root, "for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{name.partition('/')[0]}")
    return next((other for other in nearby.split("\n") if other and branches_clash(name, other)), None)


def branches_clash(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def check_new_branch(root: Path, name: str) -> None:
    try:
        # This expands `@{-1}` to the name of an existing branch.
        valid = git(root, "check-ref-format", "--branch", name) == name and name != "@"
    except GitError:
        valid = False
    if not valid:
        raise SetupError(f"{name!r} is not a valid branch name", "use letters, digits, - and /, as in fix/parser")
    if other := blocking_branch(root, name):
        problem = "already exists" if other == name else f"cannot exist beside the branch {other}"
        raise SetupError(f"the branch {name} {problem}", "choose a new name: Quartet never overwrites a branch")


@contextmanager
def scratch_index() -> Iterator[dict[str, str]]:
    """The environment for git commands that need an index and must leave the user's alone."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="quartet-") as folder:
        yield {"GIT_INDEX_FILE": f"{folder}/index", "GIT_LITERAL_PATHSPECS": "1"}


def stage(root: Path, paths: list[str], index: dict[str, str], how: str = "--remove") -> None:
    """Bring these paths in an index up to date with the working tree."""
    listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
    git(root, "update-index", "--add", "--replace", how, "-z", "--stdin", stdin=listing, env=index)
