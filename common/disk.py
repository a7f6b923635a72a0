"""Keeps Quartet's own files within their quota, for the Sentinel and for `quartet gc`.

What is cheapest to lose goes first: caches, then old logs, then the bulk of ended tasks, then bulk that open tasks
no longer need. The journal, memory, watches, keys, branches and anything that open work still needs are never touched.
"""

import fcntl
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from common import processes
from common.bus.journal import Journal
from common.errors import SetupError
from common.git import GitError, git
from common.home import Home
from common.ids import new_id
from common.messages.calls import ModelAsked
from common.messages.engineer import Commit, Landed
from common.messages.person import Submitted
from common.removal import remove

_HEADROOM = 0.8  # a sweep goes down to this share of the quota, so that the next write does not start another
# A blob is written before the message that names it.
_UNANNOUNCED_S = 60
_UNANNOUNCED_AT_WORK_S = 3600
_UNSUBMITTED_S = 600
_DIGEST = re.compile(rb"\b[0-9a-f]{64}\b")


@dataclass
class Swept:
    used_bytes: int
    freed_bytes: int = 0
    refs: int = 0


def sweep(
    home: Home,
    quota_bytes: int,
    *,
    keep_s: float | None = None,
    free_bytes: int = 0,
    all_caches: bool = False,
    dry_run: bool = False,
) -> Swept:
    """Get under the quota. Also drop up to `free_bytes` of caches, and what tasks older than `keep_s` have left."""
    if not home.root.exists():
        return Swept(0)
    turn = processes.lock(home, "sweep")
    try:
        with closing(Journal(home)) as journal:
            if not dry_run:
                remove(home.root / "trash")
                drop_spent_values(home)
            sweeper = _Sweeper(home, journal, dry_run)
            used = sweeper.swept.used_bytes
            target = int(quota_bytes * _HEADROOM) if used > quota_bytes * _HEADROOM else used
            sweeper.shrink_to(0 if all_caches else min(target, used - free_bytes), _caches(home))
            if keep_s is not None:
                sweeper.expire(time.time() - keep_s)
            if sweeper.swept.used_bytes > quota_bytes:
                sweeper.shrink_to(target, sweeper.history())
            return sweeper.swept
    finally:
        if turn is not None:
            os.close(turn)


def drop_spent_values(home: Home) -> None:
    """Delete the `--env` values of ended tasks. The Engineer does, unless it was down when the task ended."""
    if not (paths := list(home.root.glob("env/*.json"))):
        return
    with suppress(SetupError, OSError), closing(Journal(home)) as journal:
        open_tasks = journal.open_tasks()
        for path in (path for path in paths if path.stem not in open_tasks):
            # Values are written just before the submit or the retry that needs them is journaled.
            endings = [envelope.time for envelope in journal.read(task=path.stem, types=["TaskEnded"])]
            if _modified(path) <= max([time.time() - _UNSUBMITTED_S, *endings]):
                path.unlink(missing_ok=True)


class _Sweeper:
    def __init__(self, home: Home, journal: Journal, dry_run: bool) -> None:
        self._home, self._journal, self._dry_run = home, journal, dry_run
        self._gone: set[Path] = set()
        self.swept = Swept(size_bytes(home.root))

    def shrink_to(self, target_bytes: int, paths: Iterable[Path]) -> None:
        if self.swept.used_bytes > target_bytes:
            for path in paths:
                self._drop(path)
                if self.swept.used_bytes <= target_bytes:
                    return

    def history(self) -> Iterator[Path]:
        """Logs and blobs that no open work needs, the least missed first."""
        yield from self._home.root.glob("logs/*.log.1")
        yield from self._receipts()
        unnamed, spent = self._spare_blobs()
        yield from unnamed
        yield from spent

    def expire(self, before: float) -> None:
        ended = self._journal.tasks_ended_before(before)
        unnamed: list[Path] = []
        if any(_modified(path) < before for path in self._home.blobs.glob("*/*")):
            # A task that ran for long may have ended lately and yet own old blobs.
            unnamed, _ = self._spare_blobs(also=set(self._journal.ended_tasks()) - set(ended))
        for path in (*self._receipts(), *(path for path in unnamed if _modified(path) < before)):
            self._drop(path)
        by_repo = defaultdict(set)
        for task in ended:
            for envelope in self._journal.read(task=task, types=["Submitted"], limit=1):
                if isinstance(submitted := envelope.open().body, Submitted):
                    by_repo[submitted.spec.toolchain.repo].add(task)
        for repo, tasks in by_repo.items():
            with suppress(GitError):  # it has been moved or deleted
                self._drop_refs(repo, tasks - set(self._journal.open_tasks()))

    def _drop_refs(self, repo: str, tasks: set[str]) -> None:
        listed = git(repo, "for-each-ref", "--format=%(refname)", "refs/quartet/").split()
        refs = [ref for ref in listed if ref.split("/")[2] in tasks]
        if refs and not self._dry_run:
            git(repo, "update-ref", "--no-deref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
        self.swept.refs += len(refs)

    def _receipts(self) -> list[Path]:
        paths, open_tasks = list(self._home.root.glob("receipts/[!.]*")), set(self._journal.open_tasks())
        return [path for path in paths if path.name.partition("-")[0] not in open_tasks]

    def _spare_blobs(self, also: Iterable[str] = ()) -> tuple[list[Path], list[Path]]:
        """Blobs that no open task names, and blobs that open tasks have finished with. Each list is oldest first."""
        blobs = _oldest_first(self._home.blobs.glob("*/*"))
        open_tasks = self._journal.open_tasks()
        needed = {digest for envelope in self._journal.standing() for digest in _digests(envelope.body)}
        needed |= {digest for task in also for each in self._journal.read(task=task) for digest in _digests(each.body)}
        spent: set[str] = set()
        young = time.time() - (_UNANNOUNCED_S if processes.running(self._home, "hub") else 0)
        for task in open_tasks:
            began_at = self._sort_blobs(task, needed, spent)
            young = min(young, max(began_at, time.time() - _UNANNOUNCED_AT_WORK_S))
        spare = [path for path in blobs if path.name not in needed]
        unnamed = [path for path in spare if path.name not in spent and _modified(path) < young]
        return unnamed, [path for path in spare if path.name in spent]

    def _sort_blobs(self, task: str, needed: set[str], spent: set[str]) -> float:
        """Prompts and the logs of landed commits are only for reading. Returns when the task began."""
        logs, began_at = {}, time.time()
        for envelope in self._journal.read(task=task):
            body, began_at = envelope.open().body, min(began_at, envelope.time)
            if isinstance(body, ModelAsked):
                spent.add(body.prompt)
            elif isinstance(body, Commit):
                logs[body.sha] = body.logs
            elif isinstance(body, Landed):
                spent.update(logs.pop(sha, "") for sha in body.shas)
            else:
                needed.update(_digests(envelope.body))
        needed.update(logs.values())
        return began_at

    def _drop(self, path: Path) -> None:
        if path in self._gone:
            return
        with suppress(OSError):
            if path.is_dir() and not path.is_symlink():
                size = self._drop_folder(path)
            else:
                size = size_bytes(path)
                if not self._dry_run:
                    path.unlink()
            self._gone.add(path)
            self.swept.used_bytes -= size
            self.swept.freed_bytes += size

    def _drop_folder(self, folder: Path) -> int:
        """A worktree or an environment is in use exactly while its lock is held."""
        with (folder / "lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not self._dry_run:
                folder = folder.rename(self._trash() / new_id())
        size = size_bytes(folder)
        if not self._dry_run:
            remove(folder)
        return size

    def _trash(self) -> Path:
        try:
            return self._home.folder("trash")
        except OSError:  # the disk is too full even for a folder
            return self._home.root / "run"


def _caches(home: Home) -> Iterator[Path]:
    """The least recently used first. An environment takes the network and minutes to rebuild, so those go last."""
    for patterns in (("runs/[!.]*", "index/*/[!.]*", "pool/*/*/lock"), ("envs/*/lock",)):
        for path in _oldest_first(path for pattern in patterns for path in home.root.glob(pattern)):
            yield path.parent if path.name == "lock" else path


def _digests(body: bytes) -> list[str]:
    return [digest.decode() for digest in _DIGEST.findall(body)]


def _modified(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:
        return time.time()


def _oldest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=_modified)


def size_bytes(path: Path) -> int:
    """As `du` counts: the blocks in use, with no link followed and a file with many names counted once."""
    total, pending, seen = 0, [str(path)], set()
    while pending:
        with suppress(OSError):
            status = os.lstat(name := pending.pop())
            if status.st_ino not in seen:
                total += status.st_blocks * 512
            if stat.S_ISDIR(status.st_mode):
                pending += [f"{name}/{entry}" for entry in os.listdir(name)]
            elif status.st_nlink > 1:
                seen.add(status.st_ino)
    return total
