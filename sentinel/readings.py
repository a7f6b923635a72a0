"""Every signal, at its own pace: the host's, our own files', the attempts' and Docker's."""

import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from common.config import Config
from common.home import Home
from sentinel import hogs, ledger
from sentinel.crew import Crew
from sentinel.errands import Errands
from sentinel.host import Host, Signals

LOG_BYTES = 2 << 20  # a log is cut back at this size, and its end kept as NAME.log.1
_DOCKER_STALE_S = 60
# Measuring the disk walks every file, so it gets at most this share of the time.
_SWEEP_SHARE = 0.15
_SWEEP_GAP_S = 0.5
_EXPIRE_EVERY_S = 86400


class DockerReading(Struct):
    time: float
    down: list[str] | None
    layers_mb: float | None


class Readings:
    def __init__(self, home: Home, config: Config, crew: Crew, errands: Errands) -> None:
        self._home, self._config, self._settings = home, config, config.sentinel
        self._crew, self._errands = crew, errands
        self.host = Host(Path(self._settings.proc_root), Path(self._settings.sys_root), home.root)
        self.containers_down: list[str] = []
        self.disk_changed = False
        self._run = home.folder("run")
        self._logged: tuple[float, int] | None = None
        self._swept_at: float | None = None
        self._next_sweep_at = 0.0
        since_expiry_s = abs(time.time() - (ledger.load(self._run / "expired.json", float) or 0))
        self._next_expiry_at = time.monotonic() + max(self._settings.slow_s, _EXPIRE_EVERY_S - since_expiry_s)

    def fast(self, now: float) -> Signals:
        signals = self.host.fast(now)
        signals["attempt_memory_mb"] = None
        if self._settings.attempt_memory_mb or "hog" in self._settings.rules:
            signals["attempt_memory_mb"] = max((family.rss_mb for family in self.families()), default=0)
        return signals | self._docker()

    def slow(self, now: float) -> Signals:
        used_bytes = ledger.load(self._run / "disk.json", int)
        quota_pct = None if used_bytes is None else 100 * used_bytes / (self._config.disk_quota_mb << 20)
        return self.host.slow(now) | {"disk_quota_pct": quota_pct, "log_growth_mb_min": self._log_growth(now)}

    def families(self) -> list[hogs.Family]:
        engineer = self._crew.children.get("engineer")
        return hogs.families(engineer.workers, engineer.identity.pid) if engineer and engineer.identity else []

    def keep_quota(self, now: float) -> float:
        """Sweep after work has written something, and once a day. Returns how soon it needs another look."""
        if self._swept_at is not None and "sweep" not in self._errands:
            self._next_sweep_at = now + max(_SWEEP_GAP_S, (now - self._swept_at) / _SWEEP_SHARE)
            self._swept_at = None
        expire = now >= self._next_expiry_at
        if self._swept_at is not None or not (self.disk_changed or expire):
            return self._settings.slow_s
        if now < self._next_sweep_at:
            return self._next_sweep_at - now
        self.disk_changed, self._swept_at = False, now
        if expire:
            self._next_expiry_at = now + _EXPIRE_EVERY_S
        self._errands.send("sweep", partial(self.sweep, expire=expire))
        return self._settings.slow_s

    def sweep(self, *, expire: bool = False, free_bytes: int = 0) -> None:
        from common import disk

        os.nice(5)
        keep_s = self._settings.keep_days * 86400 if expire else None
        swept = disk.sweep(self._home, self._config.disk_quota_mb << 20, keep_s=keep_s, free_bytes=free_bytes)
        ledger.save(self._run / "disk.json", swept.used_bytes, durable=False)
        if expire:
            ledger.save(self._run / "expired.json", time.time(), durable=False)

    def _docker(self) -> Signals:
        reading = None
        if self._settings.containers:
            self._errands.send("docker", self._watch_docker)
            reading = ledger.load(self._run / "docker.json", DockerReading)
        if reading is None or abs(time.time() - reading.time) > _DOCKER_STALE_S:
            return {"containers_down": None, "docker_layers_mb": None}
        self.containers_down = reading.down or []
        count = None if reading.down is None else len(reading.down)
        return {"containers_down": count, "docker_layers_mb": reading.layers_mb}

    def _watch_docker(self) -> None:
        from sentinel import docker

        docker.watch(self._settings, self._run / "docker.json")

    def _log_growth(self, now: float) -> float | None:
        written = kept = 0
        with suppress(OSError), os.scandir(self._home.root / "logs") as entries:
            for entry in entries:
                if entry.name.endswith(".log"):
                    size = entry.stat().st_size
                    written += size
                    kept += size if size <= LOG_BYTES else _cut_back(entry.path)
        before, self._logged = self._logged, (now, kept)
        if before is None or now <= before[0]:
            return None
        return max(0, written - before[1]) / (1 << 20) * 60 / (now - before[0])


def _cut_back(path: str) -> int:
    """Its writer appends, and so carries on at the new end. Returns the new size."""
    with open(path, "r+b") as log:
        log.seek(-LOG_BYTES // 2, os.SEEK_END)
        end = log.read(LOG_BYTES)
        log.truncate(0)
    with suppress(OSError):
        Path(f"{path}.1").write_bytes(end)
    return 0
