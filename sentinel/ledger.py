"""The little that the Sentinel must remember even while the hub is down."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def load(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def save(path: Path, value: object, *, durable: bool = True) -> bool:
    """Returns whether it was replaced. On a full disk the Sentinel carries on: it is the one that makes room."""
    draft = path.with_suffix(".new")
    with suppress(OSError):
        with draft.open("wb") as file:
            file.write(msgspec.json.encode(value))
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
        return True
    if not durable:  # the blocks that it already has can still be written
        with suppress(OSError), path.open("r+b") as old:
            old.truncate(old.write(msgspec.json.encode(value)))
    return False
