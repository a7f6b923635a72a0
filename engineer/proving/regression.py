"""Nothing else broke: new failures are told from old ones and from flakes."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from common.context.clip import clip
from engineer.proving.claim import Claim, some
from engineer.proving.frozen import DATA, opened_by_tests, undeclared_changes
from engineer.proving.green import excused
from engineer.running.reports import Run
from engineer.running.rig import Rig
from engineer.running.worktree import blobs_of

WHOLE_COMMAND = "the check command"
_RERUNS = 2
_COMPLAINT = re.compile(r"(?i)fail|error|not ok|panic|assert|[\u2715\u2716\u2717\u2718\u25cf]|^\) ")
_TALLY = re.compile(r"(?i)\bpass(ed|ing)?\b|^FAILED \(")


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
    old_files = blobs_of(rig.repo, old)
    data = {path for path in opened_by_tests(before) | opened_by_tests(after) if path.endswith(DATA)}
    if altered := undeclared_changes(rig.repo, old, new, claims, data):
        return Regressed(f"the change alters {some(altered)}", f"tests read {some(altered)}, which must not change.")
    lost = suspects = _lost(claims, before, after, old_files)
    for _ in range(_RERUNS):
        if lost:
            lost = lost & _lost(claims, before, rig.test(new, command, again=True), old_files)
    if lost:
        # A test that fails on the old commit too, when run again, was never the change's doing.
        lost = lost - _lost(claims, before, rig.test(old, command, baseline=True, again=True), old_files)
    if lost:
        return regressed(lost, after)
    flaky = suspects
    if mended := (before.having("failed") & after.having("passed")) - proved:
        flaky |= mended & rig.test(old, command, baseline=True, only=mended, again=True).having("passed")
    failing = {failure.test for failure in after.failures} or ({WHOLE_COMMAND} if after.exit_code else set())
    old_failures = failing - flaky - ({WHOLE_COMMAND} if flaky else set())
    return Checked(frozenset(after.having("passed")), tuple(sorted(old_failures)), tuple(sorted(flaky)))


def _lost(claims: Sequence[Claim], before: Run, after: Run, old_files: Collection[str]) -> set[str]:
    failing = {failure.test for failure in after.failures}
    if not before.results and not before.broken:
        fails_anew = after.exit_code and (not before.exit_code or _complaints(after) - _complaints(before))
        return failing or ({WHOLE_COMMAND} if fails_anew else set())
    new = failing - before.results.keys() - set(before.broken)
    if before.broken:
        # These may have been failing all along, in a file that could not be collected.
        new = {
            test for test in new if test in after.broken or (test in after.files and after.files[test] not in old_files)
        }
    lost = new | (before.having("passed") - after.having("passed"))
    lost = {test for test in lost if not any(excused(claim, test, before, after) for claim in claims)}
    unexplained = after.exit_code and not before.exit_code and not failing
    return lost or ({WHOLE_COMMAND} if unexplained else set())


def _complaints(run: Run) -> set[str]:
    """What a failing command without ids says is wrong, less its counts and times."""
    lines = [" ".join(re.sub(r"0x\w+|/tmp/\S+|\d+", "", line).split()) for line in run.output.splitlines()]
    failures = {line for line in lines if _COMPLAINT.search(line) and not _TALLY.search(line)}
    return failures or set(list(filter(None, lines))[-3:])


def regressed(lost: set[str], run: Run) -> Regressed:
    reason = f"the change breaks {some(lost)}"
    reports = [failure.text or failure.error for failure in run.failures if failure.test in lost][:3]
    return Regressed(reason, f"{reason}, which must keep passing.\n" + clip("\n".join(reports) or run.output, 1000))
