"""The data plane as a caller sees it: model servers that the Sentinel starts on demand.

A caller holds a shared lock while it needs an endpoint, so its claim ends with it, however it dies. The Sentinel
alone starts and stops servers, and keeps their state in endpoints.json, which stays right while the hub is down.
"""

import fcntl
import os
import signal
import time
from collections.abc import Callable
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from common import processes
from common.config import load_config
from common.errors import Unavailable
from common.home import Home
from common.model.types import ModelSpec
from common.settings.sentinel import Endpoint, SentinelSettings

T = TypeVar("T")
LOCAL = "local/"
LEDGER = "endpoints.json"
_MAX_FAILURES = 3  # failed starts and losses during one call
_UNATTENDED_S = 90
_POLL_S = 0.05


class Deployment(Struct, kw_only=True):
    """What is known of one endpoint. It is written before the start command runs, so no server is ever forgotten."""

    endpoint: Endpoint  # as it was started, so that it can be stopped even if the configuration has changed
    state: Literal["stopped", "starting", "up", "stopping"] = "stopped"
    since: float = 0
    starts: int = 0
    failures: int = 0
    error: str = ""
    period_start: float = 0
    used_s: float = 0  # in this period of the quota, up to `counted_at`
    counted_at: float = 0

    def count(self, now: float) -> None:
        """By the wall clock, since a rented machine is billed while this one is off or asleep."""
        period_s = self.endpoint.quota_days * 86400
        if now - self.period_start >= period_s:
            self.period_start = now - (now - self.period_start) % period_s if self.period_start else now
            self.used_s, self.counted_at = 0, max(self.counted_at, self.period_start)
        if self.state != "stopped":
            self.used_s += max(0, now - self.counted_at)
        self.counted_at = now

    @property
    def quota_pct(self) -> float | None:
        return 100 * self.used_s / quota_s if (quota_s := self.endpoint.quota_s) else None

    @property
    def exhausted(self) -> bool:
        return (self.quota_pct or 0) >= 100


def process_name(name: str) -> str:
    """For its lock, its record and its log. Neither a model's id nor a configured name holds `--`."""
    return "endpoint-" + name.replace("/", "--")


def name_in(settings: SentinelSettings, spec: ModelSpec) -> str | None:
    if spec.api_base is None:
        return spec.name if spec.name.startswith(LOCAL) else None
    wanted = spec.api_base.rstrip("/")
    return next((name for name, each in settings.endpoints.items() if each.api_base.rstrip("/") == wanted), None)


def endpoint_for(home: Home, spec: ModelSpec) -> str | None:
    """The name of the endpoint that serves a model, if Quartet manages one."""
    return name_in(load_config(home).sentinel, spec)


def deployments(home: Home) -> dict[str, Deployment]:
    try:
        return msgspec.json.decode((home.root / LEDGER).read_bytes(), type=dict[str, Deployment])
    except (OSError, msgspec.DecodeError):
        return {}


def is_healthy(url: str, timeout_s: float = 20) -> bool:
    from http.client import HTTPException
    from urllib.request import ProxyHandler, build_opener

    from common.model.providers import is_loopback

    opener = build_opener(ProxyHandler({} if is_loopback(ModelSpec("", url)) else None))
    try:
        with opener.open(url, timeout=timeout_s):
            return True
    except (OSError, ValueError, HTTPException):
        return False


def with_endpoint(home: Home, spec: ModelSpec, call: Callable[[ModelSpec], T]) -> T:
    """Make a call once the model's endpoint is healthy, and again if the endpoint is lost meanwhile."""
    if (name := endpoint_for(home, spec)) is None:
        return call(spec)
    earlier = deployments(home).get(name)
    give_up_at = (earlier.failures if earlier else 0) + _MAX_FAILURES
    claim = processes.lock(home, process_name(name), fcntl.LOCK_SH)
    assert claim is not None
    try:
        tries = 0
        while True:
            used = _wait_until_up(home, name, give_up_at)
            try:
                return call(replace(spec, api_base=used.endpoint.api_base))
            except Unavailable:
                tries += 1
                same = deployments(home).get(name, used).starts == used.starts
                if tries > _MAX_FAILURES or (same and is_healthy(used.endpoint.health)):
                    raise
    finally:
        os.utime(claim)  # the idle time-out runs from here
        os.close(claim)


def _wait_until_up(home: Home, name: str, give_up_at: int) -> Deployment:
    attended_at = began_at = time.monotonic()
    while True:
        if known := deployments(home).get(name):
            known.count(time.time())
            if known.state == "up" and not known.exhausted and is_healthy(known.endpoint.health):
                return known
            # The Sentinel may have a new quota, so it gets a moment to say so.
            if known.exhausted and time.monotonic() - began_at > 1:
                raise Unavailable(f"the endpoint {name} has used its quota", "raise it in config.toml, and restart")
            if known.failures >= give_up_at:
                log = processes.log_path(home, process_name(name))
                raise Unavailable(f"the endpoint {name} keeps failing: {known.error}", f"read {log}")
        sentinel = processes.running(home, "sentinel")
        if sentinel and (not known or known.state == "stopped"):
            sentinel.signal(signal.SIGUSR1)
        if sentinel and known and known.state in ("starting", "up"):
            attended_at = time.monotonic()
        if time.monotonic() - attended_at > _UNATTENDED_S + (300 if known and known.state == "stopping" else 0):
            why = f": {known.error}" if known and known.error else ""
            raise Unavailable(f"the endpoint {name} was not started{why}", "run `quartet down`, then `quartet up -d`")
        time.sleep(_POLL_S if time.monotonic() - began_at < 30 else 1)
