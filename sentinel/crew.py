"""The hub and the tiers: adopted or started, watched for death and for hangs, and started again."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from typing import Any

from common import processes
from common.home import Home
from common.messages.base import Message
from common.messages.sentinel import ChildCrashed, Heartbeat
from common.settings.sentinel import SentinelSettings
from sentinel import ledger
from sentinel.breaker import Breaker
from sentinel.roster import start_child
from sentinel.silence import Silence

# Imports from a cold disk take a while, and no heartbeat comes before them.
_STARTING_PATIENCE = 4
_FAILED_STARTS = 3  # in a row, after which nobody should be kept waiting for it


class Child:
    def __init__(self, name: str, breaker: Breaker) -> None:
        self.name = name
        self.breaker = breaker
        self.identity: processes.Identity | None = None
        self.pidfd: int | None = None
        self.silence = Silence()
        self.ready = False
        self.restarts = 0
        self.failed_starts = 0  # in a row, by its own fault
        self.killed_for = ""
        self.workers: dict[str, int] = {}

    @property
    def broken(self) -> bool:
        return self.breaker.state == "open" or (not self.ready and self.failed_starts >= _FAILED_STARTS)

    def watch(self, identity: processes.Identity, pidfd: int) -> None:
        self.identity, self.pidfd, self.silence = identity, pidfd, Silence(identity.pid)
        if self.breaker.started_at is None:
            self.breaker.started(time.time())


class Crew:
    def __init__(
        self, home: Home, names: Sequence[str], settings: SentinelSettings, tell: Callable[[Message], None]
    ) -> None:
        self._home, self._settings, self._tell = home, settings, tell
        self._ledger = home.root / "breakers.json"
        breakers = ledger.load(self._ledger, dict[str, Breaker]) or {}
        self.children = {name: Child(name, breakers.get(name, Breaker())) for name in names}
        self.changed = True
        for child in self.children.values():
            self._adopt(child)
        processes.end(home, [name for name in processes.TIERS if name not in names])  # they have moved to other hosts
        self._save()

    @property
    def ready(self) -> bool:
        return all(child.ready for child in self.children.values())

    @property
    def held_down(self) -> bool:
        return any(child.broken for child in self.children.values())

    def pidfds(self) -> list[int]:
        return [child.pidfd for child in self.children.values() if child.pidfd is not None]

    def tend(self, ended: Sequence[int]) -> float:
        """Replace the children whose pidfds are in `ended`. Returns how long until a delayed restart is due."""
        due_s = self._settings.slow_s
        for child in self.children.values():
            if child.pidfd is not None and child.pidfd in ended:
                self._replace(child)
            elif child.pidfd is None and self._start_if_due(child):
                self._save()
            if child.pidfd is None:
                due_s = min(due_s, child.breaker.wait_s(time.time()))
        return due_s

    def heard_hub(self) -> None:
        if hub := self.children.get("hub"):
            self._heard(hub)

    def heard(self, name: str, beat: Heartbeat) -> None:
        if (child := self.children.get(name)) and child.identity and child.identity.pid == beat.pid:
            child.workers = beat.workers
            self._heard(child)

    def check(self, elapsed_s: float, *, hub_answers: bool) -> None:
        """Kill what has hung. A tier cannot be heard without the hub, so that silence is not held against it."""
        for child in self.children.values():
            if child.identity and (hub_answers or child.name == "hub"):
                limit_s = self._settings.hang_s * (1 if child.ready else _STARTING_PATIENCE)
                if child.silence.add(elapsed_s) > limit_s:
                    self.restart(child.name, f"no heartbeat for {limit_s:.0f} s")
            if child.breaker.survived(time.time(), self._settings.breaker):
                self._save()

    def restart(self, name: str, reason: str) -> None:
        if (child := self.children.get(name)) and child.identity:
            child.killed_for = reason
            child.identity.signal(signal.SIGKILL)

    def stop(self, *, but: str = "") -> None:
        processes.end(self._home, [name for name in ("hub", *processes.TIERS) if name != but])
        for child in self.children.values():
            child.breaker.stopped(time.time())
        self._save()

    def report(self) -> dict[str, Any]:
        return {
            child.name: {
                "pid": child.identity and child.identity.pid,
                "ready": child.ready,
                "restarts": child.restarts,
                "broken": child.broken,
                "breaker": child.breaker.state,
            }
            for child in self.children.values()
        }

    def _heard(self, child: Child) -> None:
        child.silence.reset()
        if child.identity and not child.ready:
            child.ready = self.changed = True

    def _adopt(self, child: Child) -> None:
        identity = processes.recorded(self._home, child.name)
        if identity and (pidfd := identity.pidfd()) is not None:
            child.watch(identity, pidfd)
        elif identity:
            processes.reap(identity)
            processes.kill_descendants([identity])
            child.breaker.started_at = None

    def _replace(self, child: Child) -> None:
        dead = child.identity
        assert dead and child.pidfd is not None
        os.close(child.pidfd)
        processes.kill_session(dead)
        code = processes.reap(dead)
        reason = child.killed_for or ("it ended" if code is None else _describe(code))
        child.failed_starts = 0 if child.ready else child.failed_starts + (code != -signal.SIGKILL)
        # How an adopted child ended cannot be known. If it crashed, so will the next, which is our own.
        from_outside = not child.killed_for and code in (-signal.SIGKILL, None)
        child.identity, child.pidfd, child.ready, child.killed_for, child.workers = None, None, False, "", {}
        child.restarts += 1
        count = child.breaker.killed if from_outside else child.breaker.crashed
        count(time.time(), self._settings.breaker, os.urandom(1)[0] / 255)
        delay_s, opened = child.breaker.wait_s(time.time()), child.breaker.state == "open"
        self._start_if_due(child)
        processes.kill_descendants([dead])
        self._save()
        self._tell(ChildCrashed(name=child.name, reason=reason, delay_s=round(delay_s, 2), breaker_open=opened))

    def _start_if_due(self, child: Child) -> bool:
        if child.breaker.wait_s(time.time()):
            return False
        try:
            identity = start_child(self._home, child.name)
            child.watch(identity, os.pidfd_open(identity.pid))
        except OSError:  # no memory or no pids for a fork
            child.breaker.crashed(time.time(), self._settings.breaker, 0.5)
        return True

    def _save(self) -> None:
        self.changed = True
        ledger.save(self._ledger, {name: child.breaker for name, child in self.children.items()}, durable=False)


def _describe(code: int) -> str:
    return f"killed by signal {-code}" if code < 0 else f"exit status {code}"
