"""The repository's pre-commit hook, run in the sandbox on the staged change."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from common.context.clip import clip
from common.git import common_dir, git
from engineer.running.rig import Rig
from engineer.running.shell import Command

_TIMEOUT_S = 300
_CANNOT_RUN = re.compile(r"not found|No such file|No module named|Read-only file system|readonly database|resolve host")


class Objection(NamedTuple):
    text: str
    old: bool  # it says the same of an empty change


def objection(rig: Rig, parent: str, commit: str) -> Objection | None:
    """What the hook says against a commit. One that cannot run in the sandbox says nothing."""
    if (hook := _find(rig.repo)) is None or (said := _run(rig, hook, parent, commit)) is None:
        return None
    old = _run(rig, hook, parent, parent) == said
    if old and _CANNOT_RUN.search(said):
        return None
    return Objection(f"The pre-commit hook refuses the change:\n{said}", old)


def _find(repo: str) -> Path | None:
    # The last value is the one with which our own commands turn hooks off.
    configured = git(repo, "config", "--type=path", "--get-all", "core.hooksPath").split("\n")[:-1]
    hook = (Path(repo, configured[-1]) if configured else common_dir(repo) / "hooks") / "pre-commit"
    return hook if hook.is_file() and os.access(hook, os.X_OK) else None


def _run(rig: Rig, hook: Path, head: str, staged: str) -> str | None:
    with rig.shell(staged) as shell:
        if (rig.worktree.root / os.path.relpath(hook, rig.repo)).is_file() and hook.is_relative_to(rig.repo):
            seen = shell.root / hook.relative_to(rig.repo)
        else:
            shutil.copytree(hook.parent, shell.scratch / "git/hooks", ignore_dangling_symlinks=True)
            seen = shell.seen_scratch / "git/hooks/pre-commit"
        # A hook that reformats files shows the model what it wanted.
        text = f"{shlex.quote(str(seen))} || {{ git --no-pager diff; exit 1; }}"
        caches = (Path.home() / ".cache/pre-commit",)
        done = shell.run(Command(text, _TIMEOUT_S, rig.values, paths=caches, at_root=True), head)
    return clip(done.output.strip(), 600) if done.exit_code else None
