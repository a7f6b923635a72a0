"""Bulk that travels as a hash: logs, prompts, replies and page text."""

import os
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from common.home import Home

T = TypeVar("T")


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Blobs:
    def __init__(self, home: Home) -> None:
        self._home = home

    def path(self, digest: str) -> Path:
        return self._home.blobs / digest[:2] / digest

    def put(self, data: bytes) -> str:
        digest = sha256(data).hexdigest()
        self._home.folder("blobs", digest[:2])
        write_atomically(self.path(digest), data)
        return digest

    def get(self, digest: str) -> bytes | None:
        """The blob, unless it was pruned or damaged."""
        try:
            data = self.path(digest).read_bytes()
        except OSError:
            return None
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
