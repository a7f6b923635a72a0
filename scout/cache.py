"""Responses kept for conditional GET."""

import sqlite3
import time
from typing import NamedTuple

_KEEP_S = 30 * 86_400


class Cached(NamedTuple):
    etag: bytes | None
    modified: bytes | None
    content_type: str
    body: bytes

    def conditions(self) -> dict[bytes, bytes]:
        pairs = {b"If-None-Match": self.etag, b"If-Modified-Since": self.modified}
        return {name: value for name, value in pairs.items() if value}


class ResponseCache:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        with db:
            db.execute("DELETE FROM responses WHERE used_at < ?", (time.time() - _KEEP_S,))

    def get(self, url: str, max_age_s: float = _KEEP_S) -> Cached | None:
        query = "SELECT etag, modified, content_type, body FROM responses WHERE url = ? AND used_at > ?"
        row = self._db.execute(query, (url, time.time() - max_age_s)).fetchone()
        return Cached(*row) if row else None

    def put(self, url: str, response: Cached) -> None:
        with self._db:
            self._db.execute("REPLACE INTO responses VALUES (?, ?, ?, ?, ?, ?)", (url, time.time(), *response))
