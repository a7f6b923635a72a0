"""Bulk that travels as a hash: logs, prompts, replies and page text."""

import os
import re
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from common.errors import SetupError
from common.home import Home

T = TypeVar("T")


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # the journal is about to name it, and the journal survives a power cut
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Blobs:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._remote = (home.root / "keys" / "link.json").exists()  # then this folder only caches the hub's

    def path(self, digest: str) -> Path:
        return self._home.blobs / digest[:2] / digest

    def put(self, data: bytes) -> str:
        if self._remote:
            _through_hub(self._home, data)
        return self._store(data)

    def _store(self, data: bytes) -> str:
        digest = sha256(data).hexdigest()
        self._home.folder("blobs", digest[:2])
        write_atomically(self.path(digest), data)
        return digest

    def get(self, digest: str) -> bytes | None:
        """The blob, unless it was pruned or damaged."""
        try:
            data = self.path(digest).read_bytes()
        except OSError:
            if not self._remote or not re.fullmatch("[0-9a-f]{64}", digest):
                return None
            if (fetched := _through_hub(self._home, digest)) is None:
                return None
            self._store(data := fetched)
        return data if sha256(data).hexdigest() == digest else None

    def put_text(self, text: str) -> str:
        return self.put(text.encode(errors="replace"))

    def text(self, digest: str) -> str:
        return (self.get(digest) or b"").decode(errors="replace")

    def put_json(self, value: object) -> str:
        return self.put(msgspec.json.encode(value))

    def json(self, digest: str, kind: type[T]) -> T | None:
        data = self.get(digest)
        return None if data is None else msgspec.json.decode(data, type=kind)


def _through_hub(home: Home, data_or_digest: bytes | str) -> bytes | None:
    """Put bytes, or get a digest. The connection is a new one, since a Blobs may cross a fork."""
    from common.bus import frames, keys
    from common.bus.client import Bus

    if len(data_or_digest) > frames.MAX_BLOB_BYTES:
        raise SetupError(f"a blob is over {frames.MAX_BLOB_BYTES >> 20} MiB", "run this tier on the hub's host")
    with Bus(home, keys.OBSERVER) as bus:
        if isinstance(data_or_digest, str):
            return bus.exchange_blob(frames.GetBlob(data_or_digest))
        return bus.exchange_blob(frames.PutBlob(data_or_digest))
