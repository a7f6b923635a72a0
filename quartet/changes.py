"""What a task, node or attempt changed, read from git."""

import os
from typing import Any, NamedTuple

from common.errors import SetupError
from common.git import git_bytes, git_paths
from common.state.task import Attempt, Node, Search, Task
from quartet.tasks import Target


class FileChange(NamedTuple):
    path: str
    added: int
    removed: int


class Span(NamedTuple):
    """Two commits of a repository. They are the same where there is no change yet."""

    repo: str
    base: str
    tip: str

    def files(self) -> list[FileChange]:
        if self.base == self.tip:
            return []
        rows = (row.split("\t", 2) for row in git_paths(self.repo, "diff-tree", "-r", "--numstat", self.base, self.tip))
        # A binary file has a dash for each count.
        return [FileChange(path, int(more.strip("-") or 0), int(less.strip("-") or 0)) for more, less, path in rows]

    def patch(self, *, binary: bool = False) -> bytes:
        if self.base == self.tip:
            return b""
        # diff-tree, unlike diff, takes no colours, prefixes or external programs from the user's config.
        options = ["--binary"] if binary else []
        return git_bytes(self.repo, "-c", "core.quotePath=false", "diff-tree", "-p", *options, self.base, self.tip)

    def as_json(self) -> dict[str, Any]:
        files = [{**each._asdict(), "path": os.fsencode(each.path).decode(errors="replace")} for each in self.files()]
        return {"base": self.base, "tip": self.tip, "files": files, "diff": self.patch().decode(errors="replace")}


def span(target: Target) -> Span:
    """A task's is its proved work, without the snapshot. A node that has not landed gives its latest attempt's."""
    task, handle = target
    match handle:
        case Search():
            raise SetupError(f"{target.label} changes no files", f"`quartet logs {handle.id}` shows what it found")
        case Node(commit=commit) if commit:
            return Span(task.spec.toolchain.repo, task.commits[commit].proof.parent, commit)
        case Node():
            return _latest(task, handle.attempts)
        case Attempt():
            return _latest(task, [handle])
    return Span(task.spec.toolchain.repo, task.spec.base, task.tip)


def drafted_tests(task: Task, node: Node) -> Span:
    return _latest(task, [each for each in node.attempts if each.result and each.result.candidate == node.drafted])


def _latest(task: Task, attempts: list[Attempt]) -> Span:
    for attempt in reversed(attempts):
        if attempt.result and attempt.result.candidate:
            return Span(task.spec.toolchain.repo, attempt.grant.base, attempt.result.candidate)
    return Span(task.spec.toolchain.repo, task.tip, task.tip)
