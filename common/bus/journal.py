"""The SQLite journal. The hub alone writes it; anyone on the machine may read it."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from common.errors import SetupError
from common.home import Home
from common.messages.architect import TaskEnded
from common.messages.base import Message
from common.messages.envelope import Envelope
from common.messages.person import Retried, Submitted

# Named and ordered. `user_version` counts those applied. Add to the end, and never edit one.
MIGRATIONS = {
    "events, tasks, handles and standing state": """
        CREATE TABLE events (
            seq INTEGER PRIMARY KEY, version INTEGER NOT NULL, id TEXT NOT NULL UNIQUE, cause TEXT NOT NULL,
            task TEXT NOT NULL, type TEXT NOT NULL, body BLOB NOT NULL, sender TEXT NOT NULL, time REAL NOT NULL
        );
        CREATE INDEX events_by_task ON events (task, seq);
        CREATE TABLE tasks (id TEXT PRIMARY KEY, seq INTEGER NOT NULL, ended_seq INTEGER) WITHOUT ROWID;
        CREATE INDEX tasks_by_end ON tasks (ended_seq);
        CREATE TABLE handles (id TEXT PRIMARY KEY, task TEXT NOT NULL) WITHOUT ROWID;
        CREATE TABLE standing (key TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
    """,
}
_WAL_BYTES = 4 << 20  # what the write-ahead log shrinks back to after a burst
_SELECT = "SELECT version, id, cause, task, type, body, sender, seq, time FROM events"


class Journal:
    def __init__(self, home: Home, *, writer: bool = False) -> None:
        try:
            if writer:
                home.folder()
            self._db = sqlite3.connect(home.journal if writer or home.journal.exists() else ":memory:", timeout=10)
            self._db.isolation_level = None
            applied = self._db.execute("PRAGMA user_version").fetchone()[0]
            if applied > len(MIGRATIONS):
                raise SetupError(f"{home.journal} was written by a newer Quartet", "upgrade quartet-agent")
            if writer:
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
                self._db.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
            if applied < len(MIGRATIONS):
                self._migrate()
        except sqlite3.DatabaseError as error:
            raise SetupError(f"cannot open {home.journal}: {error}", "check the disk, or move the file aside") from None

    def _migrate(self) -> None:
        with self.transaction():
            applied = self._db.execute("PRAGMA user_version").fetchone()[0]
            for script in list(MIGRATIONS.values())[applied:]:
                for statement in script.split(";"):
                    self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def append(self, envelope: Envelope, message: Message) -> bool:
        """Store a message and set its `seq`. A repeat gets the first one's, and returns False."""
        e = envelope
        cursor = self._db.execute(
            "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (e.version, e.id, e.cause, e.address, e.type, e.body, e.sender, e.time),
        )
        if not cursor.rowcount:
            e.seq = self._db.execute("SELECT seq FROM events WHERE id = ?", (e.id,)).fetchone()[0]
            return False
        e.seq = cursor.lastrowid or 0
        self._index(message, e.seq)
        return True

    def _index(self, message: Message, seq: int) -> None:
        if handle := message.handle():
            self._db.execute("INSERT OR IGNORE INTO handles VALUES (?, ?)", (handle, message.task))
        if key := message.standing_key():
            self._db.execute("INSERT OR REPLACE INTO standing VALUES (?, ?)", (key, seq))
        if isinstance(message, Submitted):
            self._db.execute("INSERT OR IGNORE INTO tasks VALUES (?, ?, NULL)", (message.task, seq))
        elif isinstance(message, TaskEnded):
            self._db.execute("UPDATE tasks SET ended_seq = ? WHERE id = ?", (seq, message.task))
        elif isinstance(message, Retried) and self._is_reopened(message.task):
            self._db.execute("UPDATE tasks SET ended_seq = NULL WHERE id = ?", (message.task,))

    def _is_reopened(self, task: str) -> bool:
        """Only the fold knows whether a retry was refused, as it is for what has meanwhile ended `done`."""
        if not self._db.execute("SELECT 1 FROM tasks WHERE id = ? AND ended_seq IS NOT NULL", (task,)).fetchone():
            return False
        from common.state.board import Board

        board = Board()
        for envelope in self.read(task=task):
            board.apply(envelope.open())
        return not board.tasks[task].ended

    def head(self) -> int:
        return int(self._db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0)

    def read(self, after: int = 0, *, task: str = "", types: Sequence[str] = (), limit: int = -1) -> Iterator[Envelope]:
        where = " AND task = ?" if task else ""
        if types:
            where += f" AND type IN ({','.join('?' * len(types))})"
        values = (after, *([task] if task else []), *types, limit)
        return self._envelopes(f"WHERE seq > ?{where} ORDER BY seq LIMIT ?", values)

    def at(self, seqs: Sequence[int]) -> Iterator[Envelope]:
        return self._envelopes(f"WHERE seq IN ({','.join('?' * len(seqs))}) ORDER BY seq", seqs)

    def standing(self) -> Iterator[Envelope]:
        return self._envelopes("WHERE seq IN (SELECT seq FROM standing) ORDER BY seq", ())

    def _envelopes(self, clause: str, values: Sequence[object]) -> Iterator[Envelope]:
        return (Envelope(*row) for row in self._db.execute(f"{_SELECT} {clause}", values))

    def backlog(self, after: int, upto: int, types: Iterable[str] = ()) -> list[int]:
        """What a starting tier needs: the standing state, and the events of tasks that were open at `upto` or since."""
        rows = self._db.execute(
            """SELECT seq, type FROM events WHERE +seq > :after AND +seq <= :upto AND task IN (
                   SELECT id FROM tasks WHERE ended_seq IS NULL UNION ALL SELECT id FROM tasks WHERE ended_seq > :upto)
               UNION SELECT seq, type FROM standing CROSS JOIN events USING (seq)
                   WHERE seq > :after AND seq <= :upto""",
            {"after": after, "upto": upto},
        )
        wanted = set(types)
        return sorted(seq for seq, kind in rows if not wanted or kind in wanted)

    def count(self, task: str, most: int) -> int:
        """How many events a task has, counting no further than `most`."""
        query = "SELECT count(*) FROM (SELECT 1 FROM events WHERE task = ? LIMIT ?)"
        return int(self._db.execute(query, (task, most)).fetchone()[0])

    def open_tasks(self) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT id FROM tasks WHERE ended_seq IS NULL ORDER BY seq")]

    def ended_tasks(self, limit: int = -1) -> list[str]:
        """The latest first."""
        query = "SELECT id FROM tasks WHERE ended_seq IS NOT NULL ORDER BY ended_seq DESC LIMIT ?"
        return [row[0] for row in self._db.execute(query, (limit,))]

    def endings(self, after: int) -> list[Envelope]:
        """The TaskEnded of each task that has ended since then and is not open again, oldest first."""
        return list(
            self._envelopes("WHERE seq IN (SELECT ended_seq FROM tasks WHERE ended_seq > ?) ORDER BY seq", (after,))
        )

    def tasks_ended_before(self, moment: float) -> list[str]:
        query = "SELECT tasks.id FROM tasks JOIN events ON events.seq = ended_seq WHERE time < ?"
        return [row[0] for row in self._db.execute(query, (moment,))]

    def handles(self, prefix: str, limit: int = 5) -> dict[str, str]:
        """The ids that start with a prefix, each with its task."""
        query = "SELECT id, task FROM handles WHERE id >= ? AND id < ? LIMIT ?"
        return dict(self._db.execute(query, (prefix, prefix + "\U0010ffff", limit)))
