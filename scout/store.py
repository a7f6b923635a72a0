"""What the Scout's processes share on disk: each host's pace, cached responses and the duplicate index."""

import fcntl
import sqlite3
from pathlib import Path

from common.home import Home

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS hosts (
    host TEXT PRIMARY KEY, next_at REAL NOT NULL DEFAULT 0, held_until REAL NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS responses (
    url TEXT PRIMARY KEY, used_at REAL NOT NULL, etag BLOB, modified BLOB, content_type TEXT NOT NULL, body BLOB);
CREATE INDEX IF NOT EXISTS responses_by_age ON responses (used_at);
CREATE TABLE IF NOT EXISTS statements (id INTEGER PRIMARY KEY, claim TEXT, text TEXT, source TEXT);
CREATE TABLE IF NOT EXISTS buckets (key INTEGER, statement INTEGER, PRIMARY KEY (key, statement)) WITHOUT ROWID;
"""


def shared(home: Home) -> sqlite3.Connection:
    folder = home.folder("scout")
    # SQLite does not wait for the lock that the first switch to WAL needs.
    with (folder / "opening").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return connect(folder / "fetch.db")


def connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30)
    db.executescript(_SCHEMA)
    return db
