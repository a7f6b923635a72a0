"""The pace of requests to each host. It is kept on disk, so it holds across egresses, searches and restarts."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz

from common.settings.scout import ScoutSettings
from scout.addresses import SourceError

DEFAULT_HOLD_S = 60.0
MAX_HOLD_S = 7 * 86_400.0


def retry_after_s(header: str, now: float) -> float:
    if header.strip().isdecimal():
        return min(float(header), MAX_HOLD_S)
    date = parsedate_tz(header)
    if date is None or not 1970 <= date[0] <= 9999:
        return DEFAULT_HOLD_S
    return min(max(mktime_tz(date) - now, 0), MAX_HOLD_S)


class Host:
    """One request at a time until the host has served one, so that a first 429 stops all the rest."""

    def __init__(self, name: str, db: sqlite3.Connection, settings: ScoutSettings) -> None:
        self.name = name
        self.interval_s = 1 / settings.host_requests_per_s
        self._db = db
        self._settings = settings
        self._width = 1
        self._in_flight = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        with db:
            db.execute("INSERT OR IGNORE INTO hosts (host) VALUES (?)", (name,))

    def served(self) -> None:
        self._width = self._settings.host_connections

    def hold(self, seconds: float) -> None:
        self._width = 1
        with self._db:
            until = time.time() + seconds
            self._db.execute("UPDATE hosts SET held_until = max(held_until, ?) WHERE host = ?", (until, self.name))

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._queue:
            while self._in_flight >= self._width:
                self._freed.clear()
                await self._freed.wait()
            while wait_s := self._claim(time.time()):
                await asyncio.sleep(wait_s)
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    def _claim(self, now: float) -> float:
        """Take the next slot and return 0, or say how long to wait for it."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            query = "SELECT max(next_at, held_until) FROM hosts WHERE host = ?"
            wait_s: float = self._db.execute(query, (self.name,)).fetchone()[0] - now
            if wait_s > max(self._settings.fetch_deadline_s, 1 / self._settings.host_requests_per_s):
                raise SourceError(f"{self.name} asked not to be fetched for another {wait_s:.0f} s")
            if wait_s > 0:
                return wait_s
            self._db.execute("UPDATE hosts SET next_at = ? WHERE host = ?", (now + self.interval_s, self.name))
        return 0
