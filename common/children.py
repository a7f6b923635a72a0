"""Forked workers that die with their tier."""

import gc
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, NoReturn

_PR_SET_PDEATHSIG = 1
MAX_CRASHES = 5


def die_with_parent(parent_pid: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_pid:
        os._exit(1)


class Child(NamedTuple):
    pid: int
    pidfd: int


class Workers:
    """Keeps one child running for each piece of work that is wanted. Work must be safe to kill and to repeat."""

    def __init__(self) -> None:
        self._running: dict[str, Child] = {}
        self._killed: list[Child] = []
        self._finished: set[str] = set()
        self._crashes: Counter[str] = Counter()

    def pids(self) -> dict[str, int]:
        return {key: child.pid for key, child in self._running.items()}

    def pidfds(self) -> list[int]:
        return [child.pidfd for child in (*self._running.values(), *self._killed)]

    def sync(self, wanted: Mapping[str, Callable[[], object]]) -> list[str]:
        """Start what is missing and kill the rest. Returns the keys that have just crashed for the last time."""
        self._killed = [child for child in self._killed if _reap(child) is None]
        for key in self._running.keys() - wanted.keys():
            self._killed.append(child := self._running.pop(key))
            _kill(child)
        self._finished &= wanted.keys()
        self._crashes = Counter({key: count for key, count in self._crashes.items() if key in wanted})
        hopeless = [key for key in list(self._running) if self._collect(key)]
        for key, work in wanted.items():
            if key not in self._running and key not in self._finished:
                self._running[key] = _fork(work)
        return hopeless

    def _collect(self, key: str) -> bool:
        if (status := _reap(self._running[key])) is None:
            return False
        del self._running[key]
        if status:
            self._crashes[key] += 1
            print(f"worker {key} ended with status {os.waitstatus_to_exitcode(status)}", file=sys.stderr)
        hopeless = self._crashes[key] >= MAX_CRASHES
        if status == 0 or hopeless:
            self._finished.add(key)
        return hopeless


def _kill(child: Child) -> None:
    os.kill(child.pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


def _reap(child: Child) -> int | None:
    if not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        return None
    # Until it is reaped its pid cannot be reused, so this reaches only what it left behind.
    _kill(child)
    os.close(child.pidfd)
    return os.waitpid(child.pid, 0)[1]


def _fork(work: Callable[[], object]) -> Child:
    parent_pid = os.getpid()
    if (pid := os.fork()) == 0:
        _become_worker(work, parent_pid)
    return Child(pid, os.pidfd_open(pid))


def _become_worker(work: Callable[[], object], parent_pid: int) -> NoReturn:
    status = 1
    try:
        # The parent's objects own descriptors that are closed below, so none of them may be collected here.
        gc.freeze()
        os.setpgid(0, 0)
        die_with_parent(parent_pid)
        os.closerange(3, 1 << 16)
        work()
        status = 0
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(status)
