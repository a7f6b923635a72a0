"""Moves a task's branch, by compare-and-swap, to the very commit that was tested and audited."""

import time
from collections.abc import Iterator
from contextlib import suppress

from common.git import GitError, common_dir, git, resolve
from common.messages.engineer import Commit, Landed, Problem, SentBack
from common.state.task import Attempt, Task

_STALE_LOCK_S = 1.0


def waiting(task: Task) -> Iterator[Attempt]:
    return (attempt for attempt in task.merging.values() if task.may_land(attempt.id))


def last_batch_end(task: Task) -> Commit | None:
    return next((commit for commit in reversed(task.commits.values()) if commit.proof.checked), None)


def offered_batch(task: Task) -> list[Commit]:
    """The tested commits on top of the tip, oldest first; empty if there are none, or one was withdrawn."""
    batch = _last_batch(task)
    return batch if all(task.may_land(commit.attempt) for commit in batch) else []


def unrecorded(task: Task) -> Landed | None:
    """A move of the branch that the journal missed, because the Engineer died. It stands, whatever came after."""
    batch = _last_batch(task)
    accepted = batch and all(commit.sha in task.verdicts and task.verdicts[commit.sha].accepted for commit in batch)
    if accepted and resolve(task.spec.toolchain.repo, f"refs/heads/{task.spec.branch}") == batch[-1].sha:
        return Landed(task=task.id, shas=tuple(commit.sha for commit in batch))
    return None


def _last_batch(task: Task) -> list[Commit]:
    batch: list[Commit] = []
    commit = last_batch_end(task)
    while commit and commit.sha != task.tip:
        batch.insert(0, commit)
        if commit.proof.parent == task.tip:
            return batch
        commit = task.commits.get(commit.proof.parent)
    return []


def land(task: Task, batch: list[Commit]) -> Landed | SentBack | None:
    """Act on the verdicts once all are in. Safe to repeat: after a crash it finds the branch already moved."""
    if any(commit.sha not in task.verdicts for commit in batch):
        return None
    for commit in batch:
        if not (verdict := task.verdicts[commit.sha]).accepted:
            return SentBack(task=task.id, attempt=commit.attempt, cause="verdict", detail=verdict.reason)
    try:
        _move(task, batch[-1].sha)
    except GitError as error:
        problem = Problem(f"cannot move {task.spec.branch}: {error.message}", "leave that branch alone, then retry", 2)
        return SentBack(task=task.id, attempt=batch[0].attempt, cause="error", problem=problem)
    return Landed(task=task.id, shas=tuple(commit.sha for commit in batch))


def _move(task: Task, sha: str) -> None:
    repo, ref = task.spec.toolchain.repo, f"refs/heads/{task.spec.branch}"
    if resolve(repo, ref) == sha:
        return
    if f"branch {ref}" in git(repo, "worktree", "list", "--porcelain").split("\n"):
        raise GitError("it is checked out")
    _recover_lock(repo, ref, sha)
    try:
        git(repo, "update-ref", "-m", f"quartet: land {task.id}", ref, sha, task.tip if task.landed else "")
    except GitError:
        # The git of a killed Engineer may have finished the move meanwhile.
        if resolve(repo, ref) != sha:
            raise


def _recover_lock(repo: str, ref: str, sha: str) -> None:
    """A git killed while moving our branch to this commit leaves a lock. No other lock is touched."""
    lock = common_dir(repo) / f"{ref}.lock"
    with suppress(FileNotFoundError):
        time.sleep(min(_STALE_LOCK_S, max(0, lock.stat().st_mtime + _STALE_LOCK_S - time.time())))
        if sha.startswith(lock.read_text().strip()):
            lock.unlink()
