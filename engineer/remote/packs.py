"""Commits in transit: the pack of a git bundle, without its header, so that no ref comes with it."""

import os
from collections.abc import Iterable
from pathlib import Path

from common.git import common_dir, git, git_bytes
from common.ids import derived_id
from engineer.remote.parcels import Origin

_SENT = "refs/quartet/sent"
_MAX_OFFERED = 200


def origin_of(repo: str) -> Origin:
    listing = common_dir(repo) / "shallow"
    shallow = listing.read_text() if listing.exists() else ""
    object_format = git(repo, "rev-parse", "--show-object-format")
    return Origin(derived_id(os.uname().nodename, common_dir(repo), object_format, shallow), object_format, shallow)


def refs_for(repo: str, base: str, others: Iterable[str]) -> dict[str, str]:
    """The refs of a node's copy. Tags go along, because a build may take its version from them."""
    tags = git(repo, "for-each-ref", "--format=%(refname) %(objectname)", f"--merged={base}", "refs/tags")
    sent = {f"{_SENT}/{commit}": commit for commit in (base, *others) if commit}
    return sent | dict(line.split(" ") for line in tags.split("\n") if line)


def pack(repo: str | Path, wanted: Iterable[str], had: Iterable[str]) -> bytes:
    known = git(repo, "rev-list", "--no-walk", "--ignore-missing", "--stdin", stdin=_lines(had)).split()
    revisions = _lines([*wanted, *(f"^{commit}" for commit in known)])
    return git_bytes(repo, "pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", stdin=revisions)


def make_copy(copy: Path, origin: Origin) -> tuple[str, ...]:
    """Make sure of a node's copy, and return the newest commits that it was sent."""
    git(copy, "init", "--quiet", "--template=", f"--object-format={origin.object_format}")
    if origin.shallow and not (copy / ".git/shallow").exists():
        (copy / ".git/shallow").write_text(origin.shallow)
    newest = ("--sort=-committerdate", f"--count={_MAX_OFFERED}")
    return tuple(git(copy, "for-each-ref", "--format=%(objectname)", *newest, _SENT).split())


def fill_copy(copy: Path, data: bytes, refs: dict[str, str]) -> None:
    """One caller at a time, so a lock on these refs was left by a kill."""
    for name in refs:
        (copy / ".git" / f"{name}.lock").unlink(missing_ok=True)
    git(copy, "index-pack", "--stdin", stdin=data)
    git(copy, "update-ref", "--stdin", stdin=_lines(f"update {name} {target}" for name, target in refs.items()))


def take_back(repo: str, data: bytes) -> None:
    """Git checks each object before it enters the user's repository."""
    git(repo, "unpack-objects", "-q", "--strict", stdin=data)


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))
