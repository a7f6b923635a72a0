"""Pooled worktrees.

Each has its own index and shares the repository's objects through `commondir`, as `git worktree add`
would arrange. It is not registered in the user's .git, so it takes none of their locks and cannot go stray.
"""

import fcntl
import os
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import IO

from git import Git, GitCommandError

from common.git import QUIET_ENV, QUIET_OPTIONS, GitError, common_dir, git, git_paths, tree_blobs
from common.home import Home
from common.ids import derived_id
from common.removal import remove

_OPTIONS = (*QUIET_OPTIONS, "-c", "core.sparseCheckout=false", "-c", "submodule.recurse=false", "--literal-pathspecs")


@cache
def tree_of(repo: str, commit: str) -> str:
    return git(repo, "rev-parse", f"{commit}^{{tree}}")


@cache
def blobs_of(repo: str, commit: str) -> dict[str, str]:
    return tree_blobs(repo, commit)


def changed_paths(repo: str, old: str, new: str) -> list[str]:
    return git_paths(repo, "diff-tree", "-r", "--name-only", "--no-renames", old, new)


def pin(repo: str, task: str, name: str, commit: str) -> None:
    """Keep a commit on a ref of our own. Each has one writer, so a lock on it was left by a kill."""
    ref = f"refs/quartet/{task}/{name}"
    remove(common_dir(repo) / f"{ref}.lock")
    git(repo, "update-ref", ref, commit)


def lock(folder: Path, operation: int) -> IO[str] | None:
    """Hold a cache folder against other users and against pruning."""
    folder.mkdir(exist_ok=True)
    try:
        file = (folder / "lock").open("a")
        fcntl.flock(file, operation)
        os.utime(file.fileno())  # the least recently used are pruned first
        # It may have been pruned between the two calls.
        return file if os.path.samestat(os.fstat(file.fileno()), (folder / "lock").stat()) else None
    except (BlockingIOError, FileNotFoundError):
        return None


class Worktree:
    def __init__(self, folder: Path, repo: str, held: IO[str]) -> None:
        self.folder, self.repo, self._held = folder, repo, held
        self.root = folder / "tree"
        self.index = folder / "git" / "index"
        self._state = folder / "clean-at"
        # The record is absent if the last user was killed.
        self.tree = self._state.read_text() if self._state.exists() else ""
        self._state.unlink(missing_ok=True)
        remove(self.index.with_suffix(".lock"))
        self._git = Git(self.root)
        self._git.update_environment(
            GIT_DIR=str(folder / "git"), GIT_WORK_TREE=str(self.root), GIT_LFS_SKIP_DOWNLOAD_ERRORS="1", **QUIET_ENV
        )

    @classmethod
    def lease(cls, home: Home, repo: str) -> "Worktree":
        pool = home.folder("pool", derived_id(common_dir(repo)))
        folders = (pool / str(number) for number in count())
        return next(cls(each, repo, held) for each in folders if (held := lock(each, fcntl.LOCK_EX | fcntl.LOCK_NB)))

    def release(self) -> None:
        if self.tree:
            self._state.write_text(self.tree)
        self._held.close()

    def git(self, *args: str) -> str:
        try:
            return os.fsdecode(self._git.execute(["git", *_OPTIONS, *args], stdout_as_string=False))
        except GitCommandError as error:
            raise GitError(f"git {args[0]}: {str(error.stderr).strip()}") from None

    def check_out(self, commit: str) -> None:
        old, new = self.tree, tree_of(self.repo, commit)
        if old == new:
            return
        self.tree = ""
        try:
            stale = changed_paths(self.repo, old, new) if old else None
        except GitError:  # git has collected the old tree, or the repository was replaced
            stale = None
        if stale is None:
            self._start_over()
        self.git("read-tree", "--reset", "-u", new)
        if stale is None:
            self.git("clean", "-qffdx")
        self._drop_bytecode(stale or [])
        self.tree = new

    def _start_over(self) -> None:
        own = self.folder / "git"
        own.mkdir(exist_ok=True)
        self.root.mkdir(exist_ok=True)
        (own / "commondir").write_bytes(bytes(common_dir(self.repo)))
        (own / "HEAD").write_text("ref: refs/heads/quartet-worktree\n")
        remove(self.root / ".git")

    def _drop_bytecode(self, paths: list[str]) -> None:
        # Python trusts bytecode whose source has the same size and second, which two quick edits can share.
        for path in (self.root / name for name in paths if name.endswith(".py")):
            for cached in (path.parent / "__pycache__").glob("*.pyc"):
                if cached.name.startswith(path.stem + "."):
                    cached.unlink()

    def write(self, files: Mapping[str, bytes | None]) -> str:
        """Apply gated edits, and return the new tree."""
        self.tree = ""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        self._drop_bytecode(list(files))
        self.git("update-index", "--add", "--remove", "--", *files)
        self.tree = self.git("write-tree")
        return self.tree

    def read(self, name: str) -> bytes | None:
        """A plain file of the worktree. A link may lead anywhere, and is not followed."""
        path = self.root / name
        return path.read_bytes() if path.is_file() and path.resolve() == self.root.resolve() / name else None

    def untracked(self, *options: str) -> list[str]:
        return self.git("ls-files", "-z", "--others", *options).split("\0")[:-1]

    def touched(self, commit: str, since_ns: int) -> Iterator[str]:
        """Tracked files written after a moment, even if they were then put back: ctime cannot be set."""
        prefix = f"{self.root}/"
        for name in blobs_of(self.repo, commit):
            try:
                if os.lstat(prefix + name).st_ctime_ns > since_ns:
                    yield name
            except OSError:
                yield name
