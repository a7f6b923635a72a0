"""When a crashed child may start again. Times are on the wall clock, since they outlive the Sentinel."""

from typing import Literal

from msgspec import Struct

from common.settings.sentinel import BreakerSettings

_JITTER = 0.2
_MAX_DOUBLINGS = 30


class Breaker(Struct):
    crashes: list[float] = []
    streak: int = 0  # crashes with no steady run between them
    openings: int = 0  # since it was last closed
    started_at: float | None = None  # None while the child is down
    retry_at: float = 0

    @property
    def state(self) -> Literal["closed", "open", "half-open"]:
        if not self.openings:
            return "closed"
        return "open" if self.started_at is None else "half-open"

    def started(self, now: float) -> None:
        self.started_at = now

    def survived(self, now: float, settings: BreakerSettings) -> bool:
        """Note that the child still runs. Returns whether that has closed the breaker."""
        if not self.openings or self.started_at is None or now - self.started_at < settings.probation_s:
            return False
        self.crashes, self.streak, self.openings = [], 0, 0
        return True

    def crashed(self, now: float, settings: BreakerSettings, chance: float) -> None:
        """`chance`, from 0 to 1, gives the jitter."""
        self.survived(now, settings)
        steady = self.started_at is not None and now - self.started_at >= settings.steady_s
        self.streak = 1 if steady else self.streak + 1
        self.crashes = [*(at for at in self.crashes if 0 <= now - at < settings.window_s), now]
        self.started_at = None
        if self.openings or len(self.crashes) >= settings.crashes:
            self.openings += 1
            delay_s = _doubled(settings.open_s, self.openings - 1, max(settings.window_s, settings.open_s))
        else:
            delay_s = _doubled(settings.delay_s, self.streak - 2, settings.max_delay_s) if self.streak > 1 else 0
        self.retry_at = now + delay_s * (1 + _JITTER * (2 * chance - 1))

    def wait_s(self, now: float) -> float:
        if self.crashes and now < self.crashes[-1]:  # the clock was set back
            return 0
        return max(0, self.retry_at - now)


def _doubled(first_s: float, times: int, cap_s: float) -> float:
    return min(first_s * (1 << min(times, _MAX_DOUBLINGS)), cap_s)
