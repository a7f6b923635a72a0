"""One subscriber's place in the journal, and its credit."""

from collections import deque

from common.bus.frames import WINDOW, Delivered, Subscribe
from common.bus.journal import Journal
from common.messages.envelope import Envelope


class Feed:
    def __init__(self, wanted: Subscribe, journal: Journal) -> None:
        self._wanted = wanted
        self._journal = journal
        self._backlog = deque(journal.backlog(wanted.after, wanted.open_at, wanted.types) if wanted.open_at else ())
        self._cursor = max(wanted.after, wanted.open_at)
        self._credit = WINDOW
        self._live = False

    def add_credit(self, count: int) -> None:
        self._credit = min(WINDOW, self._credit + count)

    def next(self, fresh: list[Envelope], head: int) -> Delivered | None:
        """What to send now that `fresh` has been accepted. A subscriber that is behind reads from the journal."""
        if self._live:
            batch = [envelope for envelope in fresh if self._wants(envelope)]
            if len(batch) <= self._credit:
                self._cursor = max(self._cursor, head)
                self._credit -= len(batch)
                return Delivered(batch, caught_up=True) if batch else None
            self._live = False
        return self._catch_up(head) if self._credit else None

    def _wants(self, envelope: Envelope) -> bool:
        wanted = self._wanted
        if 0 < envelope.seq <= self._cursor or (wanted.task and envelope.address != wanted.task):
            return False
        return envelope.type in wanted.types if wanted.types else bool(envelope.seq)

    def _catch_up(self, head: int) -> Delivered:
        seqs = [self._backlog.popleft() for _ in range(min(self._credit, len(self._backlog)))]
        batch = list(self._journal.at(seqs))
        if room := self._credit - len(batch):
            later = list(self._journal.read(self._cursor, task=self._wanted.task, types=self._wanted.types, limit=room))
            self._live = len(later) < room
            self._cursor = max(self._cursor, head) if self._live else later[-1].seq
            batch += later
        self._credit -= len(batch)
        return Delivered(batch, self._live)
