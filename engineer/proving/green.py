"""Green: the very tests that were red are reported as passed."""

from signal import SIGKILL

from msgspec import Struct

from common.runs import Failure
from engineer.proving.claim import Claim, listed, some
from engineer.proving.frozen import Frozen
from engineer.running.reports import Run

TIMED_OUT = "the tests did not finish in time; look for an endless loop, or send the edit again if it is only slow"


class Green(Struct, frozen=True):
    tests: tuple[str, ...]  # empty where the proof rests on the exit status


class NotGreen(Struct, frozen=True):
    reason: str


def raised_in(failure: Failure) -> str:
    return f"{failure.frames[-1].path}::{failure.frames[-1].function}" if failure.frames else ""


def judge(claim: Claim, before: Run, after: Run, frozen: Frozen) -> Green | NotGreen:
    if after.timed_out:
        return NotGreen(TIMED_OUT)
    if after.exit_code in (128 + SIGKILL, -SIGKILL):
        return NotGreen("the tests were killed, probably for using too much memory")
    own_output = {path for path, writer in after.writes if frozen(writer)}
    own_output -= {path for path, writer in after.writes if not frozen(writer)}
    if rewritten := set(filter(frozen, after.touched)) - set(before.touched) - own_output:
        return NotGreen(f"the run wrote to {some(rewritten)}, which must not change")
    if before.runner and not after.results and not after.broken:
        return NotGreen("the test runner reported no test")
    share = claim.share(before, after)
    owed, passed = _owed(claim, share, before, after), after.having("passed")
    if failing := owed & after.having("failed"):
        return NotGreen(f"still failing: {some(failing)}")
    if failing := {each.test for each in claim.failures(after)} - set(claim.tests):
        return NotGreen(f"failing: {some(failing)}")
    newly_named = after.having("skipped") - before.results.keys()
    owed -= {test for test in newly_named if after.files.get(test) in frozen.fixed_skips}
    if absent := owed - passed:
        return NotGreen(f"skipped or not run: {some(absent)}")
    if after.exit_code and not share:
        return NotGreen(f"the command exited with status {after.exit_code}")
    turned = owed if claim.kind == "keep" else owed - before.having("passed")
    if not turned and (before.failures or share):
        return NotGreen("no test that was failing now passes")
    return Green(tuple(sorted(turned)))


def _owed(claim: Claim, share: set[str], before: Run, after: Run) -> set[str]:
    """The ids that must pass now."""
    owed = before.having("passed") | (share or before.having("failed"))
    if not share and (before.broken or not before.results):
        # These could not be collected before, so this run is the first to name them.
        owed |= after.results.keys() - before.results.keys()
    owed = {test for test in owed - set(before.broken) if not excused(claim, test, before, after)}
    theirs = {failure.test for failure in after.failures if raised_in(failure) in claim.others}
    return owed - (theirs - before.having("passed"))


def excused(claim: Claim, test: str, before: Run, after: Run) -> bool:
    """Whether the plan lets this test go: by its id, or by a declared change that took it out of its file."""
    file = before.files.get(test, "")
    gone = test not in after.results and file not in map(after.files.get, after.broken)
    return claim.retired(test) or (gone and listed(file, claim.test_changes))
