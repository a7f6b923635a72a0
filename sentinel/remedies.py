"""What each rung does. Every remedy acts only on Quartet's own processes and files, or on named containers."""

import signal
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from common.messages.architect import AttemptPreempted
from common.messages.base import Message
from common.messages.sentinel import Alerted
from common.settings.sentinel import Rung, SentinelSettings
from common.state.board import Board
from sentinel import hogs
from sentinel.crew import Crew
from sentinel.errands import Errands
from sentinel.plane import Plane
from sentinel.readings import Readings

_MEMORY_SIGNALS = ("memory_available_mb", "cgroup_headroom_pct", "memory_pressure_pct", "swap_in_pages_s", "oom_kills")
_HOG_SHARE = 0.25  # of all the memory that there is
_SUSPECT_SHARE = 0.05  # enough, in an attempt that has been preempted for memory again and again
_PREEMPTIONS = 2
_BLOATED_TIER_MB = 250  # below this, a restart would free nothing
_PRUNE_BYTES = 1 << 30


@dataclass
class Remedies:
    settings: SentinelSettings
    board: Board
    crew: Crew
    plane: Plane
    readings: Readings
    errands: Errands
    tell: Callable[[Message], None]
    _preempted: Counter[str] = field(default_factory=Counter)

    def apply(self, rung: Rung, signal_name: str, reason: str) -> str:
        """Returns what was done; nothing if there was nothing to do."""
        match rung:
            case "stop_admitting":
                return "no new attempt starts"  # follows from the rungs in force
            case "unload":
                return ", ".join(f"stopped {name}" for name in self.plane.unload_idle())
            case "prune":
                return self._prune(signal_name)
            case "kill_hog":
                return self._kill(next(iter(self.readings.families()), None))
            case "preempt":
                for_memory = signal_name in _MEMORY_SIGNALS
                return (for_memory and self._kill(self._hog())) or self._preempt(reason, for_memory)
            case "restart":
                return self._restart_containers() if signal_name == "containers_down" else self._restart_tier(reason)
            case "notify":
                self.tell(Alerted(text=reason))
                return "told a person"

    def _prune(self, signal_name: str) -> str:
        if "prune" in self.errands:
            return ""
        free_bytes = _PRUNE_BYTES if signal_name in ("disk_free_mb", "inodes_free") else 0
        self.errands.send("prune", partial(self.readings.sweep, free_bytes=free_bytes))
        return "pruning caches"

    def _hog(self) -> hogs.Family | None:
        """Preempting a hog would only put it off: resumed, it would do the same, for ever."""
        total_mb = self.readings.host.memory_total_mb()
        suspects = tuple(attempt for attempt, count in self._preempted.items() if count >= _PREEMPTIONS)
        for family in self.readings.families():
            if family.rss_mb > total_mb * (_SUSPECT_SHARE if family.worker.startswith(suspects) else _HOG_SHARE):
                return family
        return None

    def _kill(self, family: hogs.Family | None) -> str:
        if family and family.largest.signal(signal.SIGKILL):
            return f"killed pid {family.largest.pid} under {family.worker}, which held {family.rss_mb:.0f} MB"
        return ""

    def _preempt(self, reason: str, for_memory: bool) -> str:
        tasks = [task for task in self.board.tasks.values() if task.running]
        if not tasks:
            return ""
        task = min(tasks, key=lambda task: (task.spec.priority, -task.seq))
        attempt = next(reversed(task.running))  # the youngest has the least to lose
        known = {each for task in self.board.tasks.values() for each in task.attempts}
        self._preempted = Counter({each: count for each, count in self._preempted.items() if each in known})
        self._preempted[attempt] += for_memory
        self.tell(AttemptPreempted(task=task.id, attempt=attempt, reason=reason))
        return f"preempted {attempt}"

    def _restart_tier(self, reason: str) -> str:
        sizes = [
            (hogs.rss_mb(child.identity.pid), name) for name, child in self.crew.children.items() if child.identity
        ]
        size_mb, name = max(sizes, default=(0, ""))
        if size_mb < _BLOATED_TIER_MB:
            return ""
        self.crew.restart(name, reason)
        return f"restarted the {name}, which held {size_mb:.0f} MB"

    def _restart_containers(self) -> str:
        names = self.readings.containers_down

        def restart() -> None:
            from sentinel import docker

            docker.restart(self.settings.docker_socket, names)

        self.errands.send("restart containers", restart)
        return f"restarting {', '.join(names)}"
