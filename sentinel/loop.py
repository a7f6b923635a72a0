"""The Sentinel: one synchronous loop over pidfds, /proc and the bus. Whatever could block is an errand."""

import fcntl
import os
import signal
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial

from common import launch, processes
from common.bus.client import Bus
from common.bus.keys import OBSERVER
from common.config import Config, keep_config, load_config
from common.errors import QuartetError, SetupError
from common.home import Home
from common.messages.base import Message
from common.messages.envelope import TYPES, Event
from common.messages.sentinel import Alerted, ChildCrashed, ClockStopped, Heartbeat, Probe
from common.state.board import Board
from sentinel import ledger, tasks
from sentinel.crew import Crew
from sentinel.errands import Errands
from sentinel.plane import Plane
from sentinel.readings import Readings
from sentinel.remedies import Remedies
from sentinel.rules import Rules
from sentinel.watchdog import Watchdog

_PROBE_AFTER_S = 5.5  # just over the time between heartbeats
_LEAVING_POLL_S = 0.1
_RESUME_PATIENCE_S = 3
_FAREWELL_S = 1.0
_HEARD = [kind for kind in TYPES.values() if kind.journaled or kind in (Heartbeat, Probe)]


class Sentinel:
    def __init__(self, home: Home, names: Sequence[str], lock: int) -> None:
        self._at_home = partial(processes.still_holds, home, "sentinel", lock)
        self.home, self.config = home, _config(home)
        self.settings = settings = self.config.sentinel
        # On a second host it watches that host's tiers and endpoints. It gives no verdicts, and runs no rules.
        self.leading = "hub" in names
        self.board, self.errands, self.watchdog = Board(), Errands(), Watchdog()
        self.bus = Bus(home, "sentinel" if self.leading else OBSERVER)
        self.bus.subscribe(types=_HEARD if self.leading else (Heartbeat, Probe), open_only=True)
        self.crew = Crew(home, names, settings, self.tell)
        self.plane = Plane(home, settings, self.errands, self.tell)
        self.readings = Readings(home, self.config, self.crew, self.errands)
        remedies = Remedies(settings, self.board, self.crew, self.plane, self.readings, self.errands, self.tell)
        self.rules = Rules(settings, self.readings.host.capacities(), remedies.apply, self.tell)
        self.audits = tasks.Audits(home, self.errands)
        self._stopping = self._resumed = self._report_due = False
        self._transient = launch.is_transient(home)
        self._fast_at = self._slow_at = 0.0
        self._began_at = self._heard_at = self._checked_at = time.monotonic()
        self._supervisor = processes.recorded(home, "supervisor")
        self._supervisor_fd = self._supervisor.pidfd() if self._supervisor else None
        self._wakeup = self._listen_for_signals()

    def run(self) -> None:
        if self._supervisor and self._supervisor_fd is None and not self._stopping:
            self._replace_supervisor()
        timeout_s, ours = 0.0, [each for each in (self._wakeup, self._supervisor_fd) if each is not None]
        while not self._stopping:
            events = self._receive(timeout_s, [*ours, *self.crew.pidfds(), *self.errands.pidfds()])
            if not self._at_home():
                return
            timeout_s = self._turn(events, self.bus.readable)

    def _receive(self, timeout_s: float, also: Sequence[int] = ()) -> list[Event]:
        try:
            return self.bus.receive(timeout_s, also=also)
        except QuartetError as error:  # the hub refuses this host's key, or is of another version
            _log(error.message)
            return []

    def _turn(self, events: list[Event], readable: Sequence[int]) -> float:
        """Returns how long it may sleep."""
        due_s = self.crew.tend(readable)
        now = time.monotonic()
        if self._wakeup in readable:
            os.read(self._wakeup, 512)
            self.plane.look_for_callers()
        if self._supervisor_fd in readable and not self._stopping:
            self._replace_supervisor()
        self._hear(events, now)
        self.errands.sync()
        due_s = min(due_s, self._tick(now), self.readings.keep_quota(now), self._leave_if_done())
        if self.plane.busy:
            due_s = min(due_s, self.plane.tend())
        if self.board.tasks and self.bus.caught_up:
            self.audits.send(self.board, now)
        if self.crew.changed or self._report_due:
            self._report()
        return 0 if self.errands.sync() else due_s

    def tell(self, message: Message) -> None:
        self._report_due = True
        _log(message)
        if self.leading:
            self.bus.post(message)
        if isinstance(message, ChildCrashed) and message.breaker_open:
            self.tell(Alerted(text=f"the {message.name} keeps crashing ({message.reason}), and is held down"))
        if isinstance(message, Alerted) and (self.settings.notify_command or self.settings.notify_webhook):
            self.errands.send(f"notify/{message.text}", partial(self._notify, message.text))

    def shut_down(self) -> None:
        from common.disk import drop_spent_values

        self.watchdog.stopping()
        if not self._at_home():
            self._abandon()
            return
        self.errands.cancel_all(but="notify/")
        self.crew.stop(but="hub")
        self._stop_clocks()
        self.plane.shut_down()
        deadline = time.monotonic() + _FAREWELL_S
        while time.monotonic() < deadline and (self.errands.sync() or self.errands.pidfds() or self._has_last_words()):
            self._receive(0.01)
        self.errands.cancel_all()
        self.crew.stop()
        drop_spent_values(self.home)
        # A waiting client wakes the moment that this process ends. It must not find the supervisor, about to follow.
        if self._supervisor and self._supervisor.pid == os.getppid():
            processes.record(self.home, "supervisor", None)
        processes.record(self.home, "sentinel", None)

    def _abandon(self) -> None:
        """The home is gone. Whatever is at its path now is another system's, so only memory says what is ours."""
        self.errands.cancel_all()
        processes.end_all([child.identity for child in self.crew.children.values() if child.identity])
        self.plane.abandon()

    def _stop_clocks(self) -> None:
        for event in self._receive(0):
            tasks.fold(self.home, self.board, event)
        for task in self.board.tasks.values():
            if task.working:
                self.bus.post(ClockStopped(task=task.id))

    def _has_last_words(self) -> bool:
        return bool(self.bus.unacked and processes.running(self.home, "hub"))

    def _hear(self, events: list[Event], now: float) -> None:
        if events or (self.bus.caught_up and not self._resumed):
            self._heard_at = now
            self.crew.heard_hub()
        for event in events:
            if isinstance(event.body, Heartbeat):
                self.crew.heard(event.sender, event.body)
            elif event.seq:
                tasks.fold(self.home, self.board, event)
                self.readings.disk_changed |= event.sender == "engineer"
                if self.rules.admitting and (name := tasks.endpoint_to_warm(self.settings, self.board, event)):
                    self.plane.want(name)
        if events and self.board.tasks:
            self.board.forget_ended()
        if self.bus.caught_up and not self._resumed:
            self._resumed = self._report_due = True
            self.rules.resume(self.board.standing, now)
            self._fast_at = self._slow_at = 0

    def _tick(self, now: float) -> float:
        at_rest = not self.board.tasks and self.rules.calm and not self.plane.busy
        period_s = self.settings.idle_s if at_rest else min(self.settings.fast_s, self.settings.idle_s)
        # A tick that is nearly due rides on a heartbeat's turn, which saves waking twice.
        if now - self._fast_at >= period_s * 0.8:
            self._fast_at = now
            self._check_crew(now, period_s)
            self._sample(now)
            self._report_due |= not at_rest or bool(self.settings.metrics_port)
            if port := self.settings.metrics_port:
                self.errands.send("metrics", partial(self._serve_metrics, port))
        return self._fast_at + period_s - now

    def _check_crew(self, now: float, period_s: float) -> None:
        if now - self._heard_at > _PROBE_AFTER_S:
            self.bus.post(Probe())
        # A long gap means that the whole machine stood still, which is nobody's hang.
        elapsed_s, self._checked_at = min(now - self._checked_at, 2 * period_s), now
        self.crew.check(elapsed_s, hub_answers=now - self._heard_at <= _PROBE_AFTER_S)
        self.watchdog.feed(ready=self.crew.ready)

    def _sample(self, now: float) -> None:
        signals = self.readings.fast(now)
        if now >= self._slow_at:
            self._slow_at, self._report_due = now + self.settings.slow_s, True
            signals |= self.readings.slow(now) | {"endpoint_quota_pct": self.plane.quota_pct()}
        elif self.board.tasks or self.rules.is_uneasy_about("disk_free_mb", "inodes_free"):
            signals |= self.readings.host.disk()  # work can fill a disk between two slow samples
        # The journal may hold an earlier Sentinel's trips. It is waited for, though not for long: the disk may be full.
        if self.leading and (self._resumed or now - self._began_at > _RESUME_PATIENCE_S):
            self.rules.observe(signals, now)
        else:
            self.rules.signals |= signals

    def _report(self) -> None:
        self.crew.changed = self._report_due = False
        report = {
            "pid": os.getpid(),
            "time": time.time(),
            "leading": self.leading,
            "jobs": int(os.environ.get("QUARTET_JOBS") or 0) or None,
            "connected": self.bus.caught_up,
            "children": self.crew.report(),
            "endpoints": self.plane.report(),
            "open_tasks": len(self.board.tasks),
            "running_attempts": sum(len(task.running) for task in self.board.tasks.values()),
        }
        ledger.save(self.home.root / "run" / "health.json", report | self.rules.report(), durable=False)
        self.watchdog.feed(ready=self.crew.ready)

    def _leave_if_done(self) -> float:
        """A transient system ends with its last task. The lock is then kept, so a new client waits for the exit."""
        if not self._transient or (self.board.tasks and not self.crew.held_down):
            return self.settings.slow_s
        if (clients := processes.lock(self.home, "clients", fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
            # A client that has just gone may have left a task that has not been delivered here yet.
            done = self.crew.held_down or not _has_open_tasks(self.home)
            self._stopping |= done and launch.is_transient(self.home)
            if not self._stopping:
                os.close(clients)
        self._transient = launch.is_transient(self.home)
        return _LEAVING_POLL_S

    def _replace_supervisor(self) -> None:
        """Become the supervisor, whose new Sentinel adopts everything."""
        self.watchdog.disarm()
        self.errands.cancel_all()
        processes.become(self.home, "supervisor", launch.SUPERVISOR, os.environ, was="sentinel")

    def _listen_for_signals(self) -> int:
        reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        signal.signal(signal.SIGUSR1, lambda *_: None)  # from a caller that wants an endpoint
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        return reader

    def _notify(self, text: str) -> None:
        from sentinel.notify import notify

        notify(self.settings, text)

    def _serve_metrics(self, port: int) -> None:
        from sentinel.metrics import serve

        serve(self.home, self.settings.metrics_host, port)


def _log(what: object) -> None:
    with suppress(OSError):  # the disk may be full
        print(time.strftime("%F %T"), what, flush=True)


def _has_open_tasks(home: Home) -> bool:
    from common.bus.journal import Journal

    with suppress(SetupError), closing(Journal(home)) as journal:
        return bool(journal.open_tasks())
    return False


def _config(home: Home) -> Config:
    try:
        keep_config(home, config := load_config(home))
        return config
    except SetupError as error:
        _log(f"using the defaults, since {error.message}")
        return Config()
