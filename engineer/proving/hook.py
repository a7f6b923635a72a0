"""The repository's pre-commit hook, run in the sandbox on the staged change."""

import os
import shlex
import shutil
from pathlib import Path

from common.context.clip import clip
from common.git import common_dir, git
from engineer.running.rig import Rig
from engineer.running.shell import Command

_TIMEOUT_S = 300


def objection(rig: Rig, parent: str, commit: str) -> str | None:
    """What the hook says against a commit. A hook that also refuses an empty change is an old failure."""
    if (hook := _find(rig.repo)) is None or (said := _run(rig, hook, parent, commit)) is None:
        return None
    return None if _run(rig, hook, parent, parent) == said else f"The pre-commit hook refuses the change:\n{said}"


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
