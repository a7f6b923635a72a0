"""The thin shell around a tier's decisions: the bus, the fold, heartbeats and workers."""

import os
import time
from collections.abc import Iterable, Iterator

from common.bus.blobs import Blobs
from common.bus.client import Bus, history
from common.children import Workers
from common.config import load_config
from common.home import Home
from common.messages.base import Message
from common.messages.envelope import Event
from common.messages.person import Retried
from common.messages.sentinel import Heartbeat
from common.state.board import Board

HEARTBEAT_S = 5.0


class Tier:
    def __init__(self, name: str, types: Iterable[type[Message]] = ()) -> None:
        self.name = name
        self.home = Home()
        self.config = load_config(self.home)
        self.blobs = Blobs(self.home)
        self.board = Board()
        self.workers = Workers()
        self.bus = Bus(self.home, name)
        self.bus.subscribe(types=types, open_only=True)
        self._wake_at = 0.0

    def wake_in(self, delay_s: float) -> None:
        """Ask for a turn, even if nothing happens."""
        self._wake_at = min(self._wake_at, time.monotonic() + delay_s)

    def turns(self) -> Iterator[list[Event]]:
        """Yields the events just folded into the board, whenever there may be something to do.

        The first turn comes once the open tasks are replayed, and holds their events. A task
        leaves the board after the turn in which it ends.
        """
        events: list[Event] = []
        while not self.bus.caught_up:
            events += self._fold(self.bus.receive())
        started_at, beat_at, pids = time.monotonic(), 0.0, self.workers.pids()
        while True:
            if time.monotonic() >= beat_at or pids != self.workers.pids():
                # The first few come quickly: the Sentinel may not be listening yet, and `up` waits for one.
                interval_s = min(HEARTBEAT_S, 0.05 + (time.monotonic() - started_at) / 2)
                beat_at, pids = time.monotonic() + interval_s, self.workers.pids()
                self.bus.post(Heartbeat(pid=os.getpid(), workers=pids))
            self._wake_at = beat_at
            yield events
            self.board.forget_ended()
            timeout_s = self._wake_at - time.monotonic() if pids == self.workers.pids() else 0
            events = self._fold(self.bus.receive(timeout_s, also=self.workers.pidfds()))

    def _fold(self, events: list[Event]) -> list[Event]:
        for event in events:
            if isinstance(event.body, Retried) and event.body.task not in self.board.tasks:
                for earlier in history(self.home, self.name, event.body.task):
                    if earlier.seq < event.seq:
                        self.board.apply(earlier)
            self.board.apply(event)
        return events
