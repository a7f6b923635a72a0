"""What the Sentinel hears and says."""

from typing import ClassVar

from common.messages.base import Message


class SentinelMessage(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("sentinel",)


class Heartbeat(Message, frozen=True, kw_only=True):
    """Sent from a tier's main loop once it has caught up with the journal."""

    owners: ClassVar[tuple[str, ...]] = ("scout", "architect", "engineer", "sentinel")
    journaled: ClassVar[bool] = False

    pid: int
    workers: dict[str, int] = {}  # pids by key; an attempt's key starts with its id


class Verdict(SentinelMessage, frozen=True, kw_only=True):
    sha: str
    accepted: bool
    reason: str = ""


class AdmissionChanged(SentinelMessage, frozen=True, kw_only=True):
    open: bool
    reason: str = ""

    def standing_key(self) -> str:
        return "admission"


class ChildCrashed(SentinelMessage, frozen=True, kw_only=True):
    name: str
    reason: str
    delay_s: float  # until it is started again
    breaker_open: bool = False
