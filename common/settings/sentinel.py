"""The [sentinel] section."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Amount = Annotated[float, Meta(gt=0, le=1e12)]
Name = Annotated[str, Meta(pattern=r"^(?!.*--)[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z")]
Url = Annotated[str, Meta(pattern=r"^https?://[^\s/]\S*\Z")]
Rung = Literal["stop_admitting", "unload", "prune", "kill_hog", "preempt", "restart", "notify"]
Signal = Literal[
    "memory_available_mb",
    "cgroup_headroom_pct",
    "memory_pressure_pct",
    "oom_kills",
    "thermal_headroom_c",
    "attempt_memory_mb",
    "containers_down",
    "disk_free_mb",
    "inodes_free",
    "disk_quota_pct",
    "log_growth_mb_min",
    "swap_in_pages_s",
    "docker_layers_mb",
    "endpoint_quota_pct",
]


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """In config.toml every key is optional: it is laid over the default rule of the same name."""

    signal: Signal | None = None  # what it watches
    above: float | None = None  # it trips over this
    below: float | None = None  # or under this
    clear: float | None = None  # where it recovers; by default a fifth of the threshold away
    critical: float | None = None  # one sample past this acts at once
    ladder: tuple[Rung, ...] | None = None  # empty turns the rule off
    step_s: Seconds | None = None  # between rungs


_MEMORY: tuple[Rung, ...] = ("stop_admitting", "unload", "preempt", "restart", "notify")
_DISK: tuple[Rung, ...] = ("stop_admitting", "prune", "preempt", "notify")
# For a dual-core box with 8 GB.
DEFAULT_RULES = {
    "memory": Rule("memory_available_mb", below=500, clear=800, critical=200, ladder=_MEMORY),
    "cgroup": Rule("cgroup_headroom_pct", below=8, clear=15, critical=3, ladder=_MEMORY),
    "pressure": Rule("memory_pressure_pct", above=40, clear=15, ladder=_MEMORY, step_s=20),
    "oom": Rule("oom_kills", above=0, ladder=("stop_admitting", "unload", "notify")),
    "heat": Rule("thermal_headroom_c", below=8, clear=15, ladder=("stop_admitting", "preempt", "notify"), step_s=30),
    "containers": Rule("containers_down", above=0, ladder=("restart", "notify"), step_s=30),
    "disk": Rule("disk_free_mb", below=200, clear=400, critical=20, ladder=_DISK, step_s=30),
    "inodes": Rule("inodes_free", below=2000, clear=5000, critical=200, ladder=_DISK, step_s=30),
    "quota": Rule("disk_quota_pct", above=100, clear=95, ladder=("prune", "notify"), step_s=60),
    "logs": Rule("log_growth_mb_min", above=50, clear=10, ladder=("prune", "notify"), step_s=60),
    "swap": Rule("swap_in_pages_s", above=2500, clear=500, ladder=("stop_admitting", "unload", "notify"), step_s=60),
    "docker": Rule("docker_layers_mb", above=20_000, ladder=("notify",)),
    "gpu": Rule("endpoint_quota_pct", above=80, ladder=("notify",)),
}


class BreakerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    delay_s: Seconds = 1  # before the second restart in a row; it then doubles
    max_delay_s: Seconds = 30  # the longest that delay gets
    steady_s: Seconds = 10  # a child that lived this long is restarted at once
    crashes: Annotated[int, Meta(gt=1)] = 12  # within `window_s`, these open the breaker
    window_s: Seconds = 900  # how long a crash is remembered
    kills: Annotated[int, Meta(gt=1)] = 100  # from outside, with no run of `probation_s` between, these open it too
    open_s: Seconds = 60  # until the first probe; it then doubles, up to `window_s`
    probation_s: Seconds = 300  # a probe that lives this long closes the breaker


class Endpoint(Struct, frozen=True, forbid_unknown_fields=True):
    """A model server that runs only while it is needed. A task uses it by naming its `api_base`."""

    api_base: Url  # its address, as a task gives it
    start: str  # a shell command: the server itself, or something that launches it and exits
    health: Url  # answers with success once it is ready
    stop: str = ""  # must be safe to repeat; without one, whatever `start` began on this host is ended
    idle_s: Seconds = 600  # unused for this long, it is stopped
    start_timeout_s: Seconds = 1200  # time to become healthy
    quota_hours: Amount | None = None  # hours that it may run in one period
    quota_usd: Amount | None = None  # US dollars that it may cost in one period
    usd_per_hour: Amount | None = None  # its price, which `quota_usd` needs
    quota_days: Amount = 30  # the quota renews this often

    def __post_init__(self) -> None:
        if self.quota_usd and not self.usd_per_hour:
            raise ValueError("quota_usd needs usd_per_hour")

    @property
    def quota_s(self) -> float | None:
        paid_hours = self.quota_usd / self.usd_per_hour if self.quota_usd and self.usd_per_hour else None
        return min((3600 * hours for hours in (self.quota_hours, paid_hours) if hours), default=None)


class SentinelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    dry_run: bool = False  # rules trip and are reported, and no remedy is applied
    fast_s: Annotated[float, Meta(ge=0.05, le=5)] = 1  # between samples of memory and heat
    idle_s: Annotated[float, Meta(ge=0.05, le=5)] = 5  # replaces `fast_s` while there is no work and no trouble
    slow_s: Seconds = 30  # between samples of the disk and the other slow signals
    hang_s: Annotated[float, Meta(ge=7, le=1e9)] = 30  # a tier beats every 5 s
    attempt_memory_mb: Amount | None = None  # an attempt that uses more is killed
    keep_days: Amount = 30  # the logs and refs of an ended task
    local_idle_s: Seconds = 600  # until the embedded model is unloaded
    notify_command: str = ""  # a shell command for each alert, which is in QUARTET_ALERT
    notify_webhook: Url | None = None  # each alert is posted here
    metrics_port: Annotated[int, Meta(gt=0, lt=65536)] | None = None  # serves Prometheus metrics
    metrics_host: str = "127.0.0.1"  # the address that they are served on
    containers: tuple[Name, ...] = ()  # Docker containers to watch and restart
    docker_socket: str = "/var/run/docker.sock"  # used only if containers are named
    proc_root: str = "/proc"  # where the host's /proc is mounted
    sys_root: str = "/sys"  # where the host's /sys is mounted
    breaker: BreakerSettings = field(default_factory=BreakerSettings)
    rules: dict[Name, Rule] = {}
    endpoints: dict[Name, Endpoint] = {}

    def __post_init__(self) -> None:
        for name, rule in self.all_rules().items():
            if problem := _fault(rule):
                raise ValueError(f"the rule `{name}` {problem}")

    def all_rules(self) -> dict[str, Rule]:
        rules = dict(DEFAULT_RULES)
        if limit_mb := self.attempt_memory_mb:
            rules["hog"] = Rule("attempt_memory_mb", above=limit_mb, critical=limit_mb, ladder=("kill_hog",))
        for name, given in self.rules.items():
            keys = asdict(rules.get(name, Rule(ladder=("notify",))))
            if given.above is not None or given.below is not None:
                keys |= dict.fromkeys(("above", "below", "clear", "critical"))  # they belong to the old threshold
            rules[name] = Rule(**keys | {key: value for key, value in asdict(given).items() if value is not None})
        return {name: rule for name, rule in rules.items() if rule.ladder}


def _fault(rule: Rule) -> str:
    if rule.signal is None:
        return f"needs a `signal`, since it is not one of {', '.join(DEFAULT_RULES)}"
    if (rule.above is None) == (rule.below is None):
        return "needs exactly one of `above` and `below`"
    sign, threshold = (1, rule.above) if rule.above is not None else (-1, rule.below or 0)
    if threshold != threshold:
        return "has a threshold that is not a number"
    if rule.clear is not None and not sign * rule.clear <= sign * threshold:
        return "has its `clear` on the tripped side of the threshold"
    if rule.critical is not None and not sign * rule.critical >= sign * threshold:
        return "has its `critical` on the healthy side of the threshold"
    return ""
