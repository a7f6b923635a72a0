"""The Sentinel: one synchronous loop over pidfds, signals and the bus. It never waits for anything else."""

import fcntl
import os
import signal
import time
from collections.abc import Callable, Sequence
from functools import partial

from common import launch, processes
from common.bus.client import Bus
from common.children import Workers
from common.config import Config, load_config
from common.errors import SetupError
from common.home import Home
from common.messages.envelope import TYPES, Event
from common.messages.person import Retried
from common.messages.sentinel import Heartbeat
from common.state.board import Board
from sentinel import ledger
from sentinel.crew import Crew

_PROBE_AFTER_S = 8
_LEAVING_POLL_S = 0.05


class Sentinel:
    def __init__(self, home: Home, names: Sequence[str]) -> None:
        self.home = home
        self.config = _config(home)
        self.settings = self.config.sentinel
        self.board = Board()
        self.workers = Workers()
        self.bus = Bus(home, "sentinel")
        self.bus.subscribe(
            types=[kind for kind in TYPES.values() if kind.journaled or kind is Heartbeat], open_only=True
        )
        self.crew = Crew(home, names, self.settings, self.bus.post)
        self._stopping = False
        self._heard_at = self._ticked_at = time.monotonic()
        supervisor = processes.recorded(home, "supervisor")
        self._supervisor = supervisor.pidfd() if supervisor else None
        self._wakeup = self._listen_for_signals()

    def run(self) -> None:
        timeout_s = 0.0
        while not self._stopping:
            watched = [self._wakeup, *self.crew.pidfds(), *self.workers.pidfds()]
            events = self.bus.receive(timeout_s, also=[*watched, self._supervisor] if self._supervisor else watched)
            timeout_s = self.crew.tend([each for each in self.crew.pidfds() if processes.has_exited(each)])
            if processes.has_exited(self._wakeup):
                os.read(self._wakeup, 512)
            self._fold(events)
            timeout_s = min(timeout_s, self._tick(), self._leave_if_done())
            self.workers.sync(self._audits())
            if self.crew.changed:
                self.crew.changed = False
                report = {"pid": os.getpid(), "children": self.crew.report()}
                ledger.save(self.home.root / "run" / "health.json", report, durable=False)
            if self._supervisor and processes.has_exited(self._supervisor) and not self._stopping:
                processes.record(self.home, "sentinel", None)
                processes.become(self.home, "supervisor", launch.SUPERVISOR, os.environ)
        self.workers.sync({})
        self.crew.stop()

    def _fold(self, events: list[Event]) -> None:
        if events:
            self._heard_at = time.monotonic()
            self.crew.heard_hub()
        for event in events:
            if isinstance(event.body, Heartbeat):
                self.crew.heard(event.sender, event.body)
                continue
            if isinstance(event.body, Retried) and event.body.task not in self.board.tasks:
                from common.bus.journal import Journal

                for earlier in Journal(self.home).read(task=event.body.task):
                    if earlier.seq < event.seq:
                        self.board.apply(earlier.open())
            self.board.apply(event)
        self.board.forget_ended()

    def _tick(self) -> float:
        now, period_s = time.monotonic(), self.settings.fast_s
        if now - self._ticked_at >= period_s:
            if now - self._heard_at > _PROBE_AFTER_S:
                self.bus.post(Heartbeat(pid=os.getpid()))
            self.crew.check(period_s, hub_answers=now - self._heard_at < _PROBE_AFTER_S + 2 * period_s)
            self._ticked_at = now
        return self._ticked_at + period_s - now

    def _audits(self) -> dict[str, Callable[[], object]]:
        return {
            f"{task.id}/{sha}/{task.round}": partial(self._audit, task.id, sha)
            for task in self.board.tasks.values()
            if self.bus.caught_up and task.active
            for sha in task.commits.keys() - task.verdicts.keys()
        }

    def _audit(self, task_id: str, sha: str) -> None:
        from sentinel.verdict import give_verdicts

        task = self.board.tasks[task_id]
        give_verdicts(self.home, task, [task.commits[sha]])

    def _leave_if_done(self) -> float:
        if self.board.tasks or not launch.is_transient(self.home):
            return self.settings.slow_s
        if (clients := processes.lock(self.home, "clients", fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
            from common.bus.journal import Journal

            self._stopping = launch.is_transient(self.home) and not Journal(self.home).open_tasks()
            if not self._stopping:
                os.close(clients)
        return _LEAVING_POLL_S

    def _listen_for_signals(self) -> int:
        reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        signal.signal(signal.SIGUSR1, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        return reader


def _config(home: Home) -> Config:
    try:
        return load_config(home)
    except SetupError as error:
        print(f"sentinel: using the defaults, since {error.message}", flush=True)
        return Config()
