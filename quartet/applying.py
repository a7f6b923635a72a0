"""Put a task's result into the working tree: all of it or none, merged with whatever the user has done since."""

import os
import re
from pathlib import Path

from common.errors import QuartetError, SetupError
from common.git import GitError, git, git_bytes, git_paths
from common.state.task import Task
from quartet.checkout import scratch_index, stage
from quartet.display import words

_NO_CHANGE = "nothing was changed"


def apply(task: Task, root: Path) -> list[str]:
    """Returns the paths that it wrote or removed. HEAD and the index stay as they are."""
    if not task.landed:
        raise QuartetError(f"task {task.id} is {task.state}, with no proved work", f"see `quartet status {task.id}`")
    base, tip = task.spec.base, task.tip
    paths = _differing(root, base, tip)
    _check_way(root, paths)
    with scratch_index() as index:
        git(root, "read-tree", "--no-sparse-checkout", base, env=index)
        stage(root, paths, index)
        mine = git(root, "write-tree", env=index)
        merged = _merge(task, root, mine, sorted(set(paths) & set(_differing(root, mine, tip))))
        # git looks at every file before it writes one, and refuses if any has changed since it was read above.
        git(root, "read-tree", "-m", "-u", "--no-sparse-checkout", "--no-recurse-submodules", mine, merged, env=index)
    return _differing(root, mine, merged)


def _differing(root: Path, one: str, other: str) -> list[str]:
    return git_paths(root, "diff-tree", "-r", "--name-only", one, other)


def _merge(task: Task, root: Path, mine: str, paths: list[str]) -> str:
    if not paths:
        return mine
    with scratch_index() as index:
        patch = git_bytes(root, "diff-tree", "-p", "--binary", task.spec.base, task.tip, "--", *paths, env=index)
        git(root, "read-tree", "--no-sparse-checkout", mine, env=index)
        try:
            git(root, "apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch, env=index | {"LC_ALL": "C"})
        except GitError as error:
            edited = set(_differing(root, task.spec.base, mine)) & set(paths)
            named = set(re.findall(r"(?m)^U (.*)$|error: (.*?): ", error.message))
            clashing = sorted(edited & {name for pair in named for name in pair} or edited)
            raise QuartetError(
                f"the result conflicts with your changes to {words.some(clashing)}; {_NO_CHANGE}",
                f"commit your work, then `git cherry-pick {task.spec.base[:10]}..{task.spec.branch}` and resolve it",
            ) from None
        return git(root, "write-tree", env=index)


def _check_way(root: Path, paths: list[str]) -> None:
    """git would write over an ignored file that is in the way, and would stop halfway at a read-only folder."""
    changed = set(paths)
    for path in map(Path, paths):
        above = [folder for folder in path.parents if os.path.lexists(root / folder)]
        blocking = [each for each in above if each.name and ((root / each).is_symlink() or (root / each).is_file())]
        if (root / path).is_dir() and not (root / path).is_symlink():
            blocking += [each.relative_to(root) for each in (root / path).rglob("*") if not each.is_dir()]
        if obstacles := [each for each in blocking if str(each) not in changed]:
            raise QuartetError(f"{obstacles[0]} is in the way of {path}; {_NO_CHANGE}", "move it, and apply again")
        if not blocking and not os.access(root / above[0], os.W_OK):
            raise SetupError(f"cannot write in {root / above[0]}; {_NO_CHANGE}", "check its permissions")
