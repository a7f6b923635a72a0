"""Every statement seen so far, indexed so that a look-up costs the same however many there are."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from scout.dedup.rule import Statement, same_statement
from scout.dedup.terms import read

# The sketch is of terms, after rewording is undone, so true duplicates agree closely and the bands can be narrow.
_BANDS, _ROWS = 4, 8
# Boilerplate crowds a bucket. Reading only its newest rows is what keeps the cost flat.
_BUCKET_ROWS = 16
_CANDIDATES = 4


class Placed(NamedTuple):
    group: int
    is_new: bool


class DuplicateIndex:
    """The caller commits, once it has passed on what was new."""

    def __init__(self, db: sqlite3.Connection, alike: Callable[[str, str], bool] = lambda a, b: True) -> None:
        self._db = db
        self._alike = alike

    def place(self, statement: Statement, scope: str = "") -> Placed:
        """Finds the statement's group within the scope, or starts one."""
        exact = _key(scope, statement.claim, statement.text)
        if known := self._bucket(exact):
            return Placed(known[0], is_new=False)
        bands = self._bands(statement, scope)
        hits = Counter(group for band in bands for group in self._bucket(band))
        for group, _ in hits.most_common(_CANDIDATES):
            row = self._db.execute("SELECT claim, text, source FROM statements WHERE id = ?", (group,)).fetchone()
            if same_statement(statement, other := Statement(*row)) and self._alike(statement.text, other.text):
                self._file([exact], group)
                return Placed(group, is_new=False)
        group = self._db.execute("INSERT INTO statements VALUES (NULL, ?, ?, ?)", statement).lastrowid or 0
        self._file([exact, *bands], group)
        return Placed(group, is_new=True)

    def _bands(self, statement: Statement, scope: str) -> list[int]:
        words = {term.key for term in read(statement.text).terms}
        # Lines with different numbers never merge, so they need not share a bucket.
        titled = {term.key for term in read(statement.claim).terms}
        numbers = " ".join(sorted(word for word in words | titled if any(map(str.isdigit, word))))
        sketch = blank_sketch().copy()
        sketch.update_batch([word.encode() for word in words])
        rows = sketch.hashvalues.reshape(_BANDS, _ROWS).tolist()
        return [_key(scope, numbers, str((band, row))) for band, row in enumerate(rows)]

    def _bucket(self, key: int) -> list[int]:
        query = "SELECT statement FROM buckets WHERE key = ? ORDER BY statement DESC LIMIT ?"
        return [group for (group,) in self._db.execute(query, (key, _BUCKET_ROWS))]

    def _file(self, keys: list[int], group: int) -> None:
        self._db.executemany("INSERT OR IGNORE INTO buckets VALUES (?, ?)", [(key, group) for key in keys])


@cache
def blank_sketch() -> Any:
    # A second to import, which a poll that finds nothing new never pays.
    from datasketch import MinHash  # type: ignore[import-untyped]

    return MinHash(num_perm=_BANDS * _ROWS)


def _key(*parts: str) -> int:
    return int.from_bytes(hashlib.blake2b("\0".join(parts).encode(), digest_size=8).digest(), signed=True)
