"""Follow the journal as it grows. The bus only says when to look, so nothing is missed while the hub restarts."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from common import launch
from common.bus.journal import Journal
from common.home import Home
from common.messages.envelope import TYPES, Envelope, Event
from common.state.board import Board
from common.state.task import Task

if TYPE_CHECKING:
    from common.bus.client import Bus

_BATCH = 2000


class Follower:
    def __init__(self, home: Home, task: str = "", after: int = 0, *, streams: bool = False) -> None:
        """With `streams`, pieces of replies in flight come too. They are not journaled, and their `seq` is 0."""
        self.board = Board()
        self._home, self._task, self._after, self._streams = home, task, after, streams
        self._journal = Journal(home)
        self._bus: Bus | None = None
        self._up_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()
        if self._bus:
            self._bus.close()

    def backlog(self) -> list[Envelope]:
        """The next of the messages that are in the journal now; none once it has caught up."""
        if not self._journal.head():
            # There may have been no journal to open.
            self._journal.close()
            self._journal = Journal(self._home)
        envelopes = list(self._journal.read(self._after, task=self._task, limit=_BATCH))
        self._after = envelopes[-1].seq if envelopes else self._after
        return envelopes

    def next(self, timeout_s: float, also: Sequence[int] = ()) -> list[Envelope]:
        """As `backlog`, but waits a while for news, or until one of the descriptors in `also` is readable."""
        if envelopes := self.backlog():
            return envelopes
        arrived = self._doorbell().receive_sealed(timeout_s, also=also)
        return self.backlog() + [envelope for envelope in arrived if not envelope.seq]

    def until_ended(self, timeout_s: float) -> Task:
        """The task, once it has ended or the time is up."""
        deadline = time.monotonic() + timeout_s
        envelopes = self.backlog()
        while True:
            while envelopes:
                for envelope in envelopes:
                    self.fold(envelope)
                envelopes = self.backlog()
            task = self.board.tasks[self._task]
            if task.ended or (left_s := deadline - time.monotonic()) <= 0:
                return task
            envelopes = self.next(min(left_s, 0.5))

    def fold(self, envelope: Envelope) -> Event:
        self.board.apply(event := envelope.open())
        return event

    def down_for_s(self) -> float:
        """For how long this has seen no tiers."""
        if launch.is_up(self._home) or "hub" in launch.processes(self._home):
            self._up_at = time.monotonic()
        return time.monotonic() - self._up_at

    def _doorbell(self) -> "Bus":
        if self._bus is None:
            from common.bus.client import Bus

            types = [kind for name, kind in TYPES.items() if kind.journaled or name == "Streamed"]
            self._bus = Bus(self._home, "person")
            self._bus.subscribe(self._after, task=self._task, types=types if self._streams else ())
        return self._bus
