"""The gate on commits, read from git's objects alone."""

from collections.abc import Collection, Sequence
from pathlib import Path

from common.errors import SetupError
from common.gate.check import check_tree
from common.gate.paths import misspelt
from common.gate.rules import Violation
from common.gate.tree import PYTHON, Tree
from common.git import git_bytes, git_paths, resolve

# Past this many single reads a rule is searching the tree, and one batch is cheaper than a process a file.
_SINGLE_READS = 24


def check_commits(
    repo: Path,
    base: str,
    head: str,
    *,
    spec: str = "",
    search_path: Sequence[Path] | None = None,
    allow: Collection[str] = (),
    tests: Sequence[str] = (),
) -> list[Violation]:
    """Judge the difference between two commits as one change."""
    old, new = _entries(repo, base), _entries(repo, head)
    changed = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    if refused := [violation for path in changed if path in new and (violation := misspelt(path))]:
        return refused
    blobs = _Blobs(repo, [sha for path, sha in old.items() if sha and path.endswith(PYTHON)])
    blobs.load([sha for path in changed for sha in (old.get(path), new.get(path)) if sha])
    # A symlink or a submodule has a name and no text to judge.
    changes = {path: blobs.read(new[path]) if new.get(path) else None for path in changed if new.get(path) != ""}
    bare = [path for path in changed if new.get(path) == ""]
    tree = Tree({*old, *bare}, lambda path: blobs.read(old[path]) if old.get(path) else None)
    return check_tree(tree, changes, spec=spec, search_path=search_path, tests=tests, allow=allow)


def _entries(repo: Path, revision: str) -> dict[str, str]:
    """Each path with its blob, or with "" for a symlink or a submodule."""
    commit = resolve(repo, revision)
    if commit is None:
        raise SetupError(f"{revision!r} is not a commit of {repo}", "name two commits, as in main..HEAD")
    entries = (entry.split("\t", 1) for entry in git_paths(repo, "ls-tree", "-r", "--full-tree", commit))
    return {path: header.split()[2] if header.startswith("100") else "" for header, path in entries}


class _Blobs:
    def __init__(self, repo: Path, searched: list[str]) -> None:
        self._repo = repo
        self._searched = searched
        self._data: dict[str, bytes] = {}
        self._reads = 0

    def read(self, sha: str) -> bytes:
        if sha not in self._data:
            self._reads += 1
            self.load([sha, *(self._searched if self._reads == _SINGLE_READS else ())])
        return self._data[sha]

    def load(self, shas: list[str]) -> None:
        wanted = sorted(set(shas) - self._data.keys())
        output = git_bytes(self._repo, "cat-file", "--batch", stdin="".join(f"{sha}\n" for sha in wanted).encode())
        start = 0
        for sha in wanted:
            end = output.index(b"\n", start)
            size = output[start:end].split()[-1]
            if not size.isdigit():
                raise SetupError(f"git does not have the object {sha}", "fetch the whole history, then try again")
            self._data[sha] = output[end + 1 : end + 1 + int(size)]
            start = end + int(size) + 2
