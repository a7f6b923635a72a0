"""Uncommitted work as one commit on HEAD. No ref moves, and the user's index and files stay as they are."""

from collections.abc import Sequence
from typing import NamedTuple

from common.errors import SetupError
from common.git import commit_tree, git, git_paths
from common.proof import SNAPSHOT_TRAILER
from quartet.checkout import Checkout, scratch_index, stage

_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_FINISH_IT = "finish it or abort it, or start from a commit with --base REF"


class Snapshot(NamedTuple):
    base: str  # HEAD itself, if there is nothing to add
    files: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()  # wanted, but they look like secrets


def take(checkout: Checkout, acceptances: Sequence[str], other_commands: Sequence[str] = ()) -> Snapshot:
    status = _status(checkout)
    if not status:
        return Snapshot(checkout.head)
    from quartet.needs import needed_files
    from quartet.secrets import has_secret_name

    untracked = [path for code, path in status if code == "??"]
    needed, withheld = needed_files(checkout, untracked, acceptances, other_commands) if untracked else ([], [])
    staged_secrets = [path for code, path in status if "A" in code and has_secret_name(path)]
    edited = [path for code, path in status if code[1] not in " ?" and path not in staged_secrets]
    withheld += staged_secrets
    if len(untracked) == len(status) and not needed:
        return Snapshot(checkout.head, withheld=tuple(withheld))
    tree = _write_tree(checkout, edited + needed, staged_secrets)
    files = git_paths(checkout.root, "diff-tree", "-r", "--name-only", checkout.head, tree)
    if not files:
        return Snapshot(checkout.head, withheld=tuple(withheld))
    message = (
        f"Snapshot uncommitted work\n\nThese edits are the user's own, and carry no proof.\n\n{SNAPSHOT_TRAILER}: 1\n"
    )
    return Snapshot(commit_tree(checkout.root, tree, checkout.head, message), tuple(files), tuple(withheld))


def _status(checkout: Checkout) -> list[tuple[str, str]]:
    for marker, operation in _UNDER_WAY.items():
        if (checkout.git_dir / marker).exists():
            raise SetupError(f"a {operation} is in progress in {checkout.root}", _FINISH_IT)
    listing = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    status = [(entry[:2], entry[3:]) for entry in git_paths(checkout.root, "status", *listing)]
    if conflicted := [path for code, path in status if "U" in code or code in ("AA", "DD")]:
        raise SetupError(f"a merge or rebase has left a conflict in {conflicted[0]}", _FINISH_IT)
    return status


def _write_tree(checkout: Checkout, paths: list[str], left_out: list[str]) -> str:
    import shutil

    with scratch_index() as index:
        if (checkout.git_dir / "index").exists():
            # With its time, by which git knows which entries it may trust.
            shutil.copy2(checkout.git_dir / "index", index["GIT_INDEX_FILE"])
        if paths:
            stage(checkout.root, paths, index)
        if left_out:
            stage(checkout.root, left_out, index, how="--force-remove")
        return git(checkout.root, "write-tree", env=index)
