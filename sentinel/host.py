"""The host's signals, from /proc and /sys. Whatever is missing or absurd is unknown: None."""

import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

Signals = dict[str, float | None]
_MB = 1 << 20
_READ_BYTES = 16384
_OOM_MEMORY_S = 30  # a kill is an instant, and has to last for a rule to see it twice
_CPU_SENSORS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
_PLAUSIBLE_C = (1, 150)
_PLAUSIBLE_LIMIT_C = (50, 150)


class Gauge:
    """A kernel file that is held open, since opening it costs more than reading it."""

    def __init__(self, path: Path) -> None:
        try:
            self._descriptor: int | None = os.open(path, os.O_RDONLY)
        except OSError:
            self._descriptor = None

    def __bool__(self) -> bool:
        return self._descriptor is not None

    def __del__(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def read(self, *, whole: bool = False) -> bytes:
        """One read of a long file, such as vmstat, comes back short: ask for the `whole` of those."""
        data = b""
        try:
            while self._descriptor is not None and (part := os.pread(self._descriptor, _READ_BYTES, len(data))):
                data += part
                if not whole:
                    break
        except OSError:
            return b""
        return data

    def number(self) -> float | None:
        return _number(self.read())


def _number(text: bytes) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _field(text: bytes, key: bytes, column: int = 0) -> float | None:
    """A number on the line that starts with the key."""
    words = (b"\n" + text).partition(b"\n" + key)[2].partition(b"\n")[0].split()
    return _number(words[column]) if len(words) > column else None


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self._limits = [Gauge(folder / "memory.max"), Gauge(folder / "memory.high")]
        self._current, self._stat = Gauge(folder / "memory.current"), Gauge(folder / "memory.stat")

    def limit_bytes(self) -> float | None:
        return min(filter(None, (gauge.number() for gauge in self._limits)), default=None)

    def headroom_pct(self) -> float | None:
        if not (limit := self.limit_bytes()) or (current := self._current.number()) is None:
            return None
        stat = self._stat.read()
        cache = (_field(stat, b"inactive_file ") or 0) + (_field(stat, b"active_file ") or 0)
        return 100 * min(limit, limit - current + cache) / limit


class Host:
    def __init__(self, proc: Path, sys: Path, disk: Path, statvfs: Callable[[Path], os.statvfs_result] = os.statvfs):
        self._disk, self._statvfs = disk, statvfs
        self._meminfo, self._vmstat = Gauge(proc / "meminfo"), Gauge(proc / "vmstat")
        self._arc = Gauge(proc / "spl/kstat/zfs/arcstats")
        folders = _cgroup_folders(proc, sys)
        self._cgroups = [Cgroup(folder) for folder in folders if (folder / "memory.max").exists()]
        self._events = Gauge(folders[0] / "memory.events")
        self._pressure = Gauge(proc / "pressure/memory") or Gauge(folders[0] / "memory.pressure")
        self._sensors = _sensors(sys)
        self._oom_counts: deque[tuple[float, float]] = deque()
        self._swapped: tuple[float, float] | None = None

    def fast(self, now: float) -> Signals:
        headrooms = [pct for cgroup in self._cgroups if (pct := cgroup.headroom_pct()) is not None]
        return {
            "memory_available_mb": self._available_mb(),
            "cgroup_headroom_pct": min(headrooms, default=None),
            "memory_pressure_pct": _field(self._pressure.read(), b"some avg10="),
            "oom_kills": self._oom_kills(now),
            "thermal_headroom_c": self._thermal_headroom_c(),
        }

    def slow(self, now: float) -> Signals:
        return {**self.disk(), "swap_in_pages_s": self._swap_in_rate(now)}

    def disk(self) -> Signals:
        try:
            disk = self._statvfs(self._disk)
        except OSError:
            return {"disk_free_mb": None, "inodes_free": None}
        return {
            "disk_free_mb": disk.f_bavail * disk.f_frsize / _MB if disk.f_blocks else None,
            "inodes_free": disk.f_favail if disk.f_files else None,  # btrfs and others report none at all
        }

    def capacities(self) -> Signals:
        """The most that a signal could read."""
        memory: Signals = {"memory_available_mb": (_field(self._meminfo.read(), b"MemTotal:") or 0) / 1024}
        try:
            disk = self._statvfs(self._disk)
        except OSError:
            return memory
        return memory | {"disk_free_mb": disk.f_blocks * disk.f_frsize / _MB, "inodes_free": disk.f_files}

    def memory_total_mb(self) -> float:
        limits = [(_field(self._meminfo.read(), b"MemTotal:") or 0) * 1024, *(c.limit_bytes() for c in self._cgroups)]
        return min(filter(None, limits), default=float("inf")) / _MB

    def _available_mb(self) -> float | None:
        if (available_kb := _field(self._meminfo.read(), b"MemAvailable:")) is None:
            return None
        # ZFS gives its cache back on demand, and the kernel does not count it as available.
        arc = self._arc.read(whole=True)
        spare = max(0, (_field(arc, b"size ", 1) or 0) - (_field(arc, b"c_min ", 1) or 0)) if arc else 0
        return available_kb / 1024 + spare / _MB

    def _oom_kills(self, now: float) -> float | None:
        if not self._events or (count := _field(self._events.read(), b"oom_kill ")) is None:
            return None
        self._oom_counts.append((now, count))
        while len(self._oom_counts) > 2 and now - self._oom_counts[0][0] > _OOM_MEMORY_S:
            self._oom_counts.popleft()
        return max(0, count - self._oom_counts[0][1])

    def _thermal_headroom_c(self) -> float | None:
        readings = ((_celsius(gauge, _PLAUSIBLE_C), limit_c) for gauge, limit_c in self._sensors)
        return min((limit_c - now_c for now_c, limit_c in readings if now_c is not None), default=None)

    def _swap_in_rate(self, now: float) -> float | None:
        before, pages = self._swapped, _field(self._vmstat.read(whole=True), b"pswpin ")
        self._swapped = None if pages is None else (now, pages)
        if before is None or pages is None or now <= before[0]:
            return None
        return max(0, pages - before[1]) / (now - before[0])


def _cgroup_folders(proc: Path, sys: Path) -> list[Path]:
    """Our cgroup and then its ancestors, since a limit on any of them binds."""
    lines = os.fsdecode(Gauge(proc / "self/cgroup").read()).splitlines()
    own = Path(next((line.removeprefix("0::") for line in lines if line.startswith("0::")), "/").lstrip("/"))
    folders = [sys / "fs/cgroup" / each for each in (own, *own.parents)]
    return [folder for folder in folders if folder.is_dir()] or folders


def _celsius(gauge: Gauge, plausible: tuple[int, int]) -> float | None:
    degrees = (gauge.number() or 0) / 1000
    return degrees if plausible[0] <= degrees <= plausible[1] else None


def _sensors(sys: Path) -> list[tuple[Gauge, float]]:
    """Each sensor that has a believable critical limit of its own, with that limit."""
    pairs = [
        (kind.parent / "temp", kind.with_name(kind.name.removesuffix("type") + "temp"))
        for kind in sys.glob("class/thermal/thermal_zone*/trip_point_*_type")
        if Gauge(kind).read().strip() == b"critical"
    ]
    pairs += [
        (reading, reading.with_name(reading.name.replace("input", "crit")))
        for reading in sys.glob("class/hwmon/hwmon*/temp*_input")
        if os.fsdecode(Gauge(reading.parent / "name").read()).strip() in _CPU_SENSORS
    ]
    return [(Gauge(path), limit_c) for path, limit in pairs if (limit_c := _celsius(Gauge(limit), _PLAUSIBLE_LIMIT_C))]
