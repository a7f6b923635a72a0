"""The data plane: starts an endpoint when it is wanted, and stops it when it is idle, lost or over its quota."""

import fcntl
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from common import endpoints, processes
from common.endpoints import LOCAL, Deployment, process_name
from common.home import Home
from common.messages.base import Message
from common.messages.sentinel import Alerted, EndpointChanged
from common.settings.sentinel import Endpoint, SentinelSettings
from sentinel import ledger
from sentinel.errands import Errands
from sentinel.roster import narrow_environment, plain_environment

STOP_TIMEOUT_S = 300
_STOP_RETRY_S = 30
_RESTART_DELAY_S = 1
_BUSY_POLL_S = 0.1
_MISSES = 3  # health checks in a row, after which it is lost


class Plane:
    def __init__(
        self, home: Home, settings: SentinelSettings, errands: Errands, tell: Callable[[Message], None]
    ) -> None:
        self._home, self._settings, self._errands, self._tell = home, settings, errands, tell
        self.deployments = endpoints.deployments(home)
        self._wanted: set[str] = set()
        self._used_at: dict[str, float] = {}
        self._stop_failed_at: dict[str, float] = {}
        self._processes = {name: processes.recorded(home, process_name(name)) for name in self.deployments}
        for name, known in self.deployments.items():
            if known.state == "stopped":
                known.endpoint = settings.endpoints.get(name, known.endpoint)
            elif settings.endpoints.get(name, known.endpoint) != known.endpoint or not self._is_known(name):
                self.stop(name, "its configuration has changed")
        if self.deployments:
            self._save()

    @property
    def busy(self) -> bool:
        return bool(self._wanted) or any(known.state != "stopped" for known in self.deployments.values())

    def want(self, name: str) -> None:
        self._used_at[name] = time.time()
        if name not in self.deployments or self.deployments[name].state in ("stopped", "stopping"):
            self._wanted.add(name)

    def look_for_callers(self) -> None:
        prefix = process_name("")
        for file in os.listdir(self._home.root / "run"):
            if file.startswith(prefix) and file.endswith(".lock"):
                name = file.removeprefix(prefix).removesuffix(".lock").replace("--", "/")
                if self._is_known(name) and self._is_claimed(name):
                    self.want(name)

    def tend(self) -> float:
        """Returns how soon it needs another look."""
        now = time.time()
        for name, known in self.deployments.items():
            known.count(now)
            if known.state == "stopping":
                self._finish_stopping(name, now)
            elif known.state != "stopped":
                self._supervise(name, known, now)
        for name in list(self._wanted):
            self._start(name, now)
        changing = any(known.state in ("starting", "stopping") for known in self.deployments.values())
        return _BUSY_POLL_S if self._wanted or changing else self._settings.slow_s

    def stop(self, name: str, reason: str) -> None:
        self._errands.cancel(f"health/{name}")
        if self.deployments[name].state == "starting":
            # A launch that went on could bring the machine up after it was stopped.
            processes.end(self._home, (process_name(name),))
        self._set(name, "stopping", reason)

    def unload_idle(self) -> list[str]:
        """Stop the servers that nobody is calling. One with a quota is rented, and holds no memory here."""
        idle = [
            name
            for name, known in self.deployments.items()
            if known.state in ("starting", "up") and not known.endpoint.quota_s and not self._is_claimed(name)
        ]
        for name in idle:
            self.stop(name, "memory is short")
        return idle

    def shut_down(self) -> None:
        self._wanted.clear()
        self._stop_failed_at.clear()
        for name, known in self.deployments.items():
            if known.state in ("starting", "up"):
                self.stop(name, "Quartet is going down")
        self.tend()
        while any(k.state == "stopping" and n not in self._stop_failed_at for n, k in self.deployments.items()):
            time.sleep(_BUSY_POLL_S / 5)
            self.tend()

    def abandon(self) -> None:
        """As `shut_down`, with no records. A server that another system now uses is left to that one."""
        import subprocess

        theirs = {name for name, known in endpoints.deployments(self._home).items() if known.state != "stopped"}
        for name, known in self.deployments.items():
            if known.state != "stopped" and known.endpoint.stop and name not in theirs:
                with suppress(OSError, subprocess.TimeoutExpired):
                    command = ("/bin/sh", "-c", known.endpoint.stop)
                    subprocess.run(command, cwd="/", env=plain_environment(), timeout=STOP_TIMEOUT_S, check=False)
        processes.end_all([identity for identity in self._processes.values() if identity])

    def quota_pct(self) -> float | None:
        return max((pct for known in self.deployments.values() if (pct := known.quota_pct) is not None), default=None)

    def report(self) -> dict[str, Any]:
        return {
            name: {
                "state": k.state,
                "used_hours": round(k.used_s / 3600, 4),
                "quota_pct": k.quota_pct,
                "error": k.error,
            }
            for name, k in self.deployments.items()
        }

    def _is_known(self, name: str) -> bool:
        return name.startswith(LOCAL) or name in self._settings.endpoints

    def _is_claimed(self, name: str) -> bool:
        if (free := processes.lock(self._home, process_name(name), fcntl.LOCK_EX | fcntl.LOCK_NB)) is None:
            self._used_at[name] = time.time()
            return True
        self._used_at[name] = max(self._used_at.get(name, 0), os.fstat(free).st_mtime)
        os.close(free)
        return False

    def _start(self, name: str, now: float) -> None:
        known = self.deployments.get(name)
        if known and (known.state != "stopped" or (known.error and 0 <= now - known.since < _RESTART_DELAY_S)):
            return
        self._wanted.discard(name)
        endpoint = self._settings.endpoints.get(name) or _embedded(name, self._settings.local_idle_s)
        known = self.deployments.setdefault(name, Deployment(endpoint=endpoint))
        known.endpoint = endpoint
        known.count(now)
        if not known.exhausted:
            known.starts, known.error = known.starts + 1, ""
            if self._set(name, "starting") or name.startswith(LOCAL):
                self._run(name, process_name(name), endpoint.start)
            else:  # a machine that is not on record could be billed for ever
                known.state, known.error = "stopped", "its state cannot be written to the disk"

    def _run(self, name: str, process: str, command: str) -> None:
        env = narrow_environment() if name.startswith(LOCAL) else plain_environment()
        started = processes.spawn(self._home, process, ("/bin/sh", "-c", command), env, log=process_name(name))
        if process == process_name(name):
            self._processes[name] = started

    def _supervise(self, name: str, known: Deployment, now: float) -> None:
        self._used_at.setdefault(name, known.since)
        if known.exhausted:
            self.stop(name, "its quota is used up")
            self._tell(Alerted(text=f"the endpoint {name} was stopped: its quota is used up"))
        elif trouble := self._trouble(name, known, now):
            known.failures, known.error = known.failures + 1, trouble
            self.stop(name, trouble)
        elif not self._is_claimed(name) and now - self._used_at[name] > known.endpoint.idle_s and known.state == "up":
            self.stop(name, "it is idle")

    def _trouble(self, name: str, known: Deployment, now: float) -> str:
        starter = processes.recorded(self._home, process_name(name))
        if starter and not starter.alive():
            code = processes.reap(starter)
            if code or name.startswith(LOCAL):
                said = processes.last_words(self._home, process_name(name))
                return f"its start command ended with status {code}" + (f": {said}" if said else "")
        if known.state == "starting" and now - known.since > known.endpoint.start_timeout_s:
            return f"it was not healthy within {known.endpoint.start_timeout_s:g} s"
        wanted = known.state == "starting"
        if self._errands.finished(f"health/{name}", partial(_wait_for_health, known.endpoint.health, wanted)):
            if not wanted:
                return "it no longer answers its health check"
            self._used_at[name] = now
            self._set(name, "up")
        return ""

    def _finish_stopping(self, name: str, now: float) -> None:
        known, stopper = self.deployments[name], f"stop-{process_name(name)}"
        if known.endpoint.stop and not self._has_run_stop(name, stopper, now):
            return
        processes.end(self._home, (process_name(name), stopper))
        self._stop_failed_at.pop(name, None)
        known.count(now)
        known.endpoint = self._settings.endpoints.get(name, known.endpoint)
        self._set(name, "stopped")

    def _has_run_stop(self, name: str, stopper: str, now: float) -> bool:
        """Until the stop command succeeds, the endpoint counts as running."""
        known, failed_at = self.deployments[name], self._stop_failed_at.get(name)
        if (identity := processes.recorded(self._home, stopper)) is None:
            if failed_at is None or not 0 <= now - failed_at < _STOP_RETRY_S:
                known.since = now
                self._run(name, stopper, known.endpoint.stop)
            return False
        if (alive := identity.alive()) and now - known.since < STOP_TIMEOUT_S:
            return False
        if (code := 1 if alive else processes.reap(identity)) == 0:
            return True
        processes.end(self._home, (stopper,))
        if code is not None:  # an adopted one has no known status, and simply runs again
            self._stop_failed_at[name] = now
            known.error = f"its stop command failed: {processes.last_words(self._home, process_name(name))}"
            self._save()
            if failed_at is None:
                self._tell(Alerted(text=f"the endpoint {name} may still be running, since {known.error}"))
        return False

    def _set(self, name: str, state: Literal["stopped", "starting", "up", "stopping"], reason: str = "") -> bool:
        known, now = self.deployments[name], time.time()
        known.count(now)
        known.state, known.since = state, now
        self._tell(EndpointChanged(name=name, state=state, reason=reason))
        return self._save()

    def _save(self) -> bool:
        return ledger.save(self._home.root / endpoints.LEDGER, self.deployments)


def _embedded(name: str, idle_s: float) -> Endpoint:
    import shlex
    import socket

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = (sys.executable, "-P", "-m", "common.model.local", "--port", str(port), "--", name.removeprefix(LOCAL))
    url = f"http://127.0.0.1:{port}"
    return Endpoint(f"{url}/v1", f"exec {shlex.join(command)}", f"{url}/health", idle_s=idle_s)


def _wait_for_health(url: str, wanted: bool) -> None:
    """Returns once the endpoint is healthy, or once it is lost."""
    if wanted:
        began_at = time.monotonic()
        while not endpoints.is_healthy(url):
            time.sleep(0.1 if time.monotonic() - began_at < 30 else 2)
        return
    misses = 0
    while misses < _MISSES:
        time.sleep(2)
        misses = 0 if endpoints.is_healthy(url) else misses + 1
