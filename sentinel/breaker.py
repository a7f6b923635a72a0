"""When a crashed child may start again. Times are on the wall clock, since they outlive the Sentinel."""

from typing import Literal

from msgspec import Struct

from common.settings.sentinel import BreakerSettings

_JITTER = 0.2
_MAX_DOUBLINGS = 30
_KILLED_DELAY_S, _MAX_KILLED_DELAY_S = 0.01, 0.5


class Breaker(Struct):
    crashes: list[float] = []
    streak: int = 0  # crashes with no steady run between them
    kills: int = 0  # from outside, with no run of `probation_s` between them
    openings: int = 0  # since it was last closed
    started_at: float | None = None  # None while the child is down
    retry_at: float = 0
    served_s: float = 0  # of its probation, before the last orderly stop

    @property
    def state(self) -> Literal["closed", "open", "half-open"]:
        if not self.openings:
            return "closed"
        return "open" if self.started_at is None else "half-open"

    def started(self, now: float) -> None:
        self.started_at = now

    def survived(self, now: float, settings: BreakerSettings) -> bool:
        """Note that the child still runs. Returns whether that has closed the breaker."""
        if not (self.openings or self.kills) or self._lived_s(now) < settings.probation_s:
            return False
        self.crashes, self.streak, self.kills, self.openings, self.served_s = [], 0, 0, 0, 0
        return True

    def stopped(self, now: float) -> None:
        """An orderly stop is nobody's fault, and the probation goes on after it."""
        self.served_s = self._lived_s(now) if self.openings else 0
        self.started_at, self.streak, self.kills = None, 0, 0

    def killed(self, now: float, settings: BreakerSettings, chance: float) -> None:
        """By a person or the kernel. That says little about the child, unless it goes on and on."""
        self.survived(now, settings)
        self.kills += 1
        self.started_at, self.served_s = None, 0
        if self.kills >= settings.kills:
            self.retry_at = now + _jittered(self._open(settings), chance)
        else:
            # A probe that was down even for a moment would count as an open breaker.
            at_once = self.openings or self.kills == 1
            self.retry_at = now + (0 if at_once else _doubled(_KILLED_DELAY_S, self.kills - 2, _MAX_KILLED_DELAY_S))

    def crashed(self, now: float, settings: BreakerSettings, chance: float) -> None:
        """`chance`, from 0 to 1, gives the jitter."""
        self.survived(now, settings)
        steady = self.started_at is not None and now - self.started_at >= settings.steady_s
        self.streak = 1 if steady else self.streak + 1
        self.crashes = [*(at for at in self.crashes if 0 <= now - at < settings.window_s), now]
        self.started_at, self.served_s = None, 0
        if self.openings or len(self.crashes) >= settings.crashes:
            delay_s = self._open(settings)
        else:
            delay_s = _doubled(settings.delay_s, self.streak - 2, settings.max_delay_s) if self.streak > 1 else 0
        self.retry_at = now + _jittered(delay_s, chance)

    def wait_s(self, now: float) -> float:
        if self.crashes and now < self.crashes[-1]:  # the clock was set back
            return 0
        return max(0, self.retry_at - now)

    def _lived_s(self, now: float) -> float:
        return self.served_s + (0 if self.started_at is None else max(0, now - self.started_at))

    def _open(self, settings: BreakerSettings) -> float:
        """Returns how long until the next probe."""
        self.openings += 1
        return _doubled(settings.open_s, self.openings - 1, max(settings.window_s, settings.open_s))


def _jittered(delay_s: float, chance: float) -> float:
    return delay_s * (1 + _JITTER * (2 * chance - 1))


def _doubled(first_s: float, times: int, cap_s: float) -> float:
    return min(first_s * (1 << min(times, _MAX_DOUBLINGS)), cap_s)
