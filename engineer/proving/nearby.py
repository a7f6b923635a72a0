"""Where the check suite is slow, the tests named after the changed files run first, in the attempt."""

from pathlib import PurePosixPath

from engineer.proving.claim import Claim
from engineer.proving.green import excused
from engineer.proving.regression import regressed
from engineer.running.rig import Rig
from engineer.running.worktree import changed_paths

_SLOW_S = 20


def broken_nearby(rig: Rig, claim: Claim, base: str, commit: str) -> str | None:
    before = rig.remembered(base, claim.check) if claim.check else None
    if not before or before.duration_s < _SLOW_S or before.runner != "pytest":
        return None
    stems = {f"test_{PurePosixPath(path).stem.lstrip('_')}" for path in changed_paths(rig.repo, base, commit)}
    near = {test for test in before.having("passed") if PurePosixPath(before.files.get(test, "")).stem in stems}
    if not near:
        return None
    after = rig.test(commit, claim.check, only=near)
    lost = {test for test in near & after.having("failed") if not excused(claim, test, before, after)}
    if lost:
        # Only a test that fails again, and that passes alone at the base, is the edit's doing.
        lost &= rig.test(commit, claim.check, only=lost, again=True).having("failed")
        lost &= rig.test(base, claim.check, baseline=True, only=lost).having("passed") if lost else set()
    return regressed(lost, after).feedback if lost else None
