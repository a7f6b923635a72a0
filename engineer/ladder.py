"""The retry ladder and the stall detector: what to try next, and when nothing is left."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Rung = Literal["first", "retry", "fresh", "sample", "stronger"]

# Repeats in a row that end a line of attack. A small model often samples the same answer, and its samples are cheap.
_REPEATS = 2
_SMALL_MODEL_REPEATS = 40
_RETRIES_BEFORE_FRESH = 2


class Try(NamedTuple):
    rung: str
    fingerprint: str
    progressed: bool


def repeats(tries: Sequence[Try]) -> int:
    """How many of the latest tries each ended in a state that had been seen before."""
    seen: set[str] = set()
    count = 0
    for each in tries:
        count = count + 1 if each.fingerprint in seen else 0
        seen.add(each.fingerprint)
    return count


class Ladder(NamedTuple):
    attempts: int
    small_model: bool
    has_stronger: bool

    def next_rung(self, tries: Sequence[Try]) -> Rung:
        if not tries:
            return "first"
        last = tries[-1]
        if self.has_stronger and (last.rung == "stronger" or self._stalled(tries) or 2 * len(tries) >= self.attempts):
            return "stronger"
        if last.progressed and not repeats(tries):
            return "retry"
        if self.small_model:
            return "sample"
        recent = [each.rung == "retry" and not each.progressed for each in tries[-_RETRIES_BEFORE_FRESH:]]
        if repeats(tries) or all(recent):
            return "sample" if any(each.rung == "fresh" for each in tries) else "fresh"
        return "retry"

    def impasse(self, tries: Sequence[Try]) -> bool:
        if self.has_stronger:
            return repeats([each for each in tries if each.rung == "stronger"]) >= _REPEATS
        return self._stalled(tries)

    def _stalled(self, tries: Sequence[Try]) -> bool:
        return repeats(tries) >= (_SMALL_MODEL_REPEATS if self.small_model else _REPEATS)
