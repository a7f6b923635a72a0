"""Nothing else broke: new failures are told from old ones and from flakes."""

from collections.abc import Sequence

from msgspec import Struct

from common.context.clip import clip
from engineer.proving.claim import Claim, some
from engineer.proving.green import excused
from engineer.running.reports import Run
from engineer.running.rig import Rig

WHOLE_COMMAND = "the check command"
_RERUNS = 2


class Checked(Struct, frozen=True):
    passed: frozenset[str] = frozenset()
    old_failures: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()


class Regressed(Struct, frozen=True):
    reason: str
    feedback: str


def check(rig: Rig, old: str, new: str, claims: Sequence[Claim], proved: set[str]) -> Checked | Regressed:
    """Compare the check suite on two commits. `proved` holds the ids that were meant to turn green."""
    if not (command := claims[-1].check):
        return Checked()
    after = rig.test(new, command)
    before = rig.test(old, command, baseline=True)
    lost = suspects = _lost(claims, before, after)
    for _ in range(_RERUNS):
        if lost:
            lost = lost & _lost(claims, before, rig.test(new, command, again=True))
    if lost:
        # A test that fails on the old commit too, when run again, was never the change's doing.
        lost = lost - _lost(claims, before, rig.test(old, command, baseline=True, again=True))
    if lost:
        return regressed(lost, after)
    flaky = suspects
    if mended := (before.having("failed") & after.having("passed")) - proved:
        flaky |= mended & rig.test(old, command, baseline=True, only=mended, again=True).having("passed")
    failing = {failure.test for failure in after.failures} or ({WHOLE_COMMAND} if after.exit_code else set())
    old_failures = failing - flaky - ({WHOLE_COMMAND} if flaky else set())
    return Checked(frozenset(after.having("passed")), tuple(sorted(old_failures)), tuple(sorted(flaky)))


def _lost(claims: Sequence[Claim], before: Run, after: Run) -> set[str]:
    lost = before.having("passed") - after.having("passed")
    # A test that is new with the change has no old failure to its name, unless it could not be collected before.
    known_files = set(before.files.values())
    if before.results or not before.exit_code:
        new = {failure.test for failure in after.failures} - before.results.keys() - set(before.broken)
        lost |= {test for test in new if not before.broken or after.files.get(test) not in known_files}
    lost = {test for test in lost if not any(excused(claim, test, before, after) for claim in claims)}
    unexplained = after.exit_code and not before.exit_code and not after.failures
    return lost or ({WHOLE_COMMAND} if unexplained else set())


def regressed(lost: set[str], run: Run) -> Regressed:
    reason = f"the change breaks {some(lost)}"
    reports = [failure.text or failure.error for failure in run.failures if failure.test in lost][:3]
    return Regressed(reason, f"{reason}, which must keep passing.\n" + clip("\n".join(reports) or run.output, 1000))
