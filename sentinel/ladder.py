"""One rule's debounce, hysteresis and ladder. It reads no clock and does nothing itself."""

from typing import NamedTuple

from msgspec.structs import replace

from common.settings.sentinel import Rule, Rung

_EWMA_WEIGHT = 0.3
_RECENT = 0b11110  # the four samples before this one
_CLEAR_SAMPLES = 2
_STEP_S = 10
_MAX_RESERVE = 0.1
# These help only for the moment, so they are applied again at each step while the trouble lasts.
_REPEATED: tuple[Rung, ...] = ("unload", "prune", "kill_hog", "preempt")
# A critical sample skips the wait, but a single one never restarts a tier or wakes a person.
_NEVER_AT_ONCE: tuple[Rung, ...] = ("restart", "notify")


class Outcome(NamedTuple):
    tripped: bool = False
    recovered: bool = False
    remedies: tuple[Rung, ...] = ()


def fitted(rule: Rule, capacity: float | None) -> Rule:
    """A default threshold, scaled down for a machine so small that it would always be tripped."""
    if not capacity or not rule.below or (scale := capacity * _MAX_RESERVE / rule.below) >= 1:
        return rule
    levels = {name: level * scale for name in ("below", "clear", "critical") if (level := getattr(rule, name))}
    return replace(rule, **levels)


class Ladder:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.signal = rule.signal or ""
        self.rungs = rule.ladder or ()
        self.height = 0  # how many rungs are in force
        # Thresholds and samples are multiplied by the sign, so that higher is always worse.
        self._sign = 1 if rule.above is not None else -1
        self._limit = rule.above if rule.above is not None else -(rule.below or 0)
        self._clear = self._sign * rule.clear if rule.clear is not None else self._limit - abs(self._limit) / 5
        self._critical = self._sign * rule.critical if rule.critical is not None else float("inf")
        self._ewma: float | None = None
        self._over = 0  # one bit for each recent sample, the latest lowest
        self._clear_run = 0
        self._stepped_at = 0.0

    @property
    def in_force(self) -> tuple[Rung, ...]:
        return self.rungs[: self.height]

    @property
    def calm(self) -> bool:
        return not self.height and not self._over & 1

    def resume(self, now: float) -> None:
        """Take over a trip from an earlier Sentinel."""
        self.height, self._stepped_at = max(self.height, 1), now

    def sample(self, value: float | None, now: float) -> Outcome:
        """An unknown value is never a reason to act, nor to go on acting."""
        level = None if value is None else self._sign * value
        over = level is not None and level > self._limit
        self._over = (self._over << 1 | over) & (_RECENT | 1)
        self._clear_run = self._clear_run + 1 if level is None or level <= self._clear else 0
        if level is not None:
            self._ewma = level if self._ewma is None else self._ewma + _EWMA_WEIGHT * (level - self._ewma)
        if level is not None and over:
            return self._climb(now, critical=level > self._critical)
        if self.height and self._clear_run >= _CLEAR_SAMPLES:
            self.height -= 1
            return Outcome(recovered=not self.height)
        return Outcome()

    def _climb(self, now: float, *, critical: bool) -> Outcome:
        before = self.height
        if before:
            step = now - self._stepped_at >= (self.rule.step_s or _STEP_S)
        else:
            # A spiky signal is over on average though never twice running. One spike, however tall, is not.
            step = bool(self._over & 0b10 or (self._over & _RECENT and (self._ewma or 0) > self._limit))
        if step:
            self.height = min(before + 1, len(self.rungs))
        if critical:
            at_once = next((i for i, rung in enumerate(self.rungs) if rung in _NEVER_AT_ONCE), len(self.rungs))
            self.height = max(self.height, at_once, 1)
        if step or self.height > before:
            self._stepped_at = now
        elif not critical:
            return Outcome()
        again = tuple(rung for rung in self.rungs[:before] if rung in _REPEATED and (step or rung != "prune"))
        return Outcome(tripped=not before, remedies=again + self.rungs[before : self.height])

    def describe(self, value: float) -> str:
        side = f"above {self.rule.above:g}" if self.rule.above is not None else f"below {self.rule.below:g}"
        return f"{self.signal} is {value:.0f}, {side}"
