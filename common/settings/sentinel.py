"""The [sentinel] section."""

from typing import Annotated

from msgspec import Meta, Struct, field

Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class BreakerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    delay_s: Seconds = 1  # before the second restart in a row; it then doubles
    max_delay_s: Seconds = 30
    steady_s: Seconds = 10  # a child that lived this long is restarted at once
    crashes: Annotated[int, Meta(gt=1)] = 12  # within `window_s`, these open the breaker
    window_s: Seconds = 900
    open_s: Seconds = 60  # until the first probe; it then doubles, up to `window_s`
    probation_s: Seconds = 300  # a probe that lives this long closes the breaker


class SentinelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    fast_s: Seconds = 1
    idle_s: Seconds = 5  # replaces `fast_s` while there is no open task and no trouble
    slow_s: Seconds = 30
    hang_s: Annotated[float, Meta(ge=6, le=1e9)] = 30  # a tier beats every 5 s
    breaker: BreakerSettings = field(default_factory=BreakerSettings)
