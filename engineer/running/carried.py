"""What a worktree lacks and tests need: environments, built files, submodules and `.worktreeinclude`."""

import re
from pathlib import Path

from msgspec import Struct

from common.git import git_paths

_BUILT = re.compile(r"(^|/)(_{0,2}version_{0,2}\.py|[^/]+\.so|[^/]+\.(egg|dist)-info/|node_modules/)$")
CACHES = ("--exclude=__pycache__", "--exclude=.pytest_cache")


class Carried(Struct, frozen=True):
    source: str
    paths: tuple[str, ...]  # relative to the source; each is mounted read-only, and none is ever committed

    def venvs(self) -> list[str]:
        return [path for path in self.paths if Path(self.source, path, "pyvenv.cfg").is_file()]

    def covers(self, path: str) -> bool:
        return any(path == own or path.startswith(own + "/") for own in self.paths)


def from_checkout(repo: str, *, environments: bool) -> Carried:
    """What the user's checkout lends. Its `environments` stay behind when the task builds its own."""
    paths = _submodules(repo) + _included(repo)
    for path in git_paths(repo, "ls-files", "--others", "--directory", *CACHES) if environments else ():
        if _BUILT.search(path) or any(Path(repo, path, mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
            paths.append(path)
    unique = {path.rstrip("/") for path in paths}
    return Carried(repo, tuple(sorted(p for p in unique if unique.isdisjoint(map(str, Path(p).parents)))))


def _submodules(repo: str) -> list[str]:
    if not Path(repo, ".gitmodules").exists():
        return []
    entries = git_paths(repo, "ls-files", "--stage")
    return [entry.split("\t", 1)[1] for entry in entries if entry.startswith("160000 ")]


def _included(repo: str) -> list[str]:
    listing = Path(repo, ".worktreeinclude")
    if not listing.is_file():
        return []
    found = git_paths(repo, "ls-files", "--others", "--ignored", "--directory", f"--exclude-from={listing}")
    # A link among them must not bring in a file from outside the checkout.
    return [path for path in found if Path(repo, path).resolve().is_relative_to(Path(repo).resolve())]
