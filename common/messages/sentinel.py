"""What the Sentinel hears and says."""

from typing import ClassVar

from common.messages.base import Message


class SentinelMessage(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("sentinel",)


class Heartbeat(Message, frozen=True, kw_only=True):
    """Sent from a tier's main loop once it has caught up with the journal."""

    owners: ClassVar[tuple[str, ...]] = ("scout", "architect", "engineer")
    journaled: ClassVar[bool] = False

    pid: int
    workers: dict[str, int] = {}  # pids by key; an attempt's key starts with its id


class Verdict(SentinelMessage, frozen=True, kw_only=True):
    sha: str
    accepted: bool
    reason: str = ""


class ClockStopped(SentinelMessage, frozen=True, kw_only=True):
    """The system is going down in good order, so a task's clock stops until its next event."""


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


class Tripped(SentinelMessage, frozen=True, kw_only=True):
    rule: str
    signal: str
    value: float
    text: str  # one line, for a person or a prompt

    def standing_key(self) -> str:
        return f"rule/{self.rule}"


class Recovered(SentinelMessage, frozen=True, kw_only=True):
    rule: str

    def standing_key(self) -> str:
        return f"rule/{self.rule}"


class Remedied(SentinelMessage, frozen=True, kw_only=True):
    rule: str
    rung: str
    detail: str
    dry_run: bool = False


class Alerted(SentinelMessage, frozen=True, kw_only=True):
    """A person is needed."""

    text: str


class EndpointChanged(SentinelMessage, frozen=True, kw_only=True):
    name: str
    state: str
    reason: str = ""


class Probe(Message, frozen=True, kw_only=True):
    """The Sentinel hears its own back while the hub's loop turns."""

    owners: ClassVar[tuple[str, ...]] = ("sentinel", "observer")
    journaled: ClassVar[bool] = False
