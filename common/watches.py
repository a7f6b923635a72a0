"""What the user asked to be watched. It lives in files, so that it can change while the tiers are down."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from common.bus.blobs import write_atomically
from common.home import Home
from common.messages.person import TaskSpec

T = TypeVar("T")


class Watch(Struct, frozen=True, kw_only=True):
    id: str
    sources: tuple[str, ...]  # empty for the repository's own dependencies
    interval_s: float
    template: TaskSpec | None = None  # how a proposal is run; None where there is no repository to propose for
    base: str = "HEAD"

    @property
    def repo(self) -> str:
        return self.template.toolchain.repo if self.template else ""


class Poll(Struct, frozen=True):
    """How the last poll went."""

    time: float = 0
    read: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()


class Watches:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._root = home.root / "watches"

    def all(self) -> list[Watch]:
        found = (_load(path, Watch) for path in sorted(self._root.glob("*/watch.json")))
        return [watch for watch in found if watch]

    def get(self, watch_id: str) -> Watch | None:
        return _load(self._root / watch_id / "watch.json", Watch)

    def add(self, watch: Watch) -> None:
        """Adding it again changes its options, keeps what it has seen and makes a poll due."""
        folder = self._home.folder("watches", watch.id)
        write_atomically(folder / "watch.json", msgspec.json.encode(watch))
        (folder / "poll.json").unlink(missing_ok=True)

    def remove(self, watch: Watch) -> None:
        (self._root / watch.id / "watch.json").unlink(missing_ok=True)
        shutil.rmtree(self._root / watch.id, ignore_errors=True)

    def last_poll(self, watch: Watch) -> Poll:
        return _load(self._root / watch.id / "poll.json", Poll) or Poll()

    def record(self, watch: Watch, poll: Poll) -> None:
        with suppress(FileNotFoundError):  # It was removed meanwhile.
            write_atomically(self._root / watch.id / "poll.json", msgspec.json.encode(poll))

    def seen_path(self, watch: Watch) -> Path:
        return self._root / watch.id / "seen.db"


def _load(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None
