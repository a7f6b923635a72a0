"""How long a process has been silent by its own fault. Load is not a hang."""

import time

from common.processes import stat_fields

# Heartbeats come every 5 s. Up to here nothing is wrong, and /proc need not be read.
_USUAL_S = 5.5


class Silence:
    def __init__(self, pid: int = 0) -> None:
        self._pid = pid
        self.seconds = 0.0
        self._queued_s: float | None = None
        self._heard_at = float("-inf")

    def reset(self) -> None:
        self.seconds, self._queued_s, self._heard_at = 0, None, time.monotonic()

    def add(self, elapsed_s: float) -> float:
        """Count this time, less what the process spent waiting for a core or for the disk."""
        elapsed_s = min(elapsed_s, time.monotonic() - self._heard_at)
        if self.seconds + elapsed_s > _USUAL_S:
            before, self._queued_s = self._queued_s, _queued_s(self._pid)
            elapsed_s -= self._queued_s - before if before is not None else 0
            if stat_fields(self._pid)[:1] == ["D"]:
                elapsed_s /= 10
        self.seconds = max(0, self.seconds + elapsed_s)
        return self.seconds


def _queued_s(pid: int) -> float:
    try:
        with open(f"/proc/{pid}/schedstat", "rb") as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0
