"""What is remembered, and the one file that holds it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from common.bus.blobs import write_atomically
from common.errors import SetupError
from common.git import common_dir
from common.home import Home
from common.ids import derived_id
from common.messages.person import TaskSpec

VERSION = 1
EntryKind = Literal["lesson", "codemod", "setup"]


class Evidence(Struct, frozen=True):
    task: str
    commit: str  # the proved commit that followed
    what: str


class Entry(Struct, kw_only=True):
    id: str
    kind: EntryKind
    text: str  # a lesson's words, or a procedure's shell script
    about: str  # the work that it came from, to judge relevance by
    everywhere: bool = False  # it applies to any change of this repository
    evidence: list[Evidence] = []
    helped: int = 0
    failures_in_a_row: int = 0
    retired: bool = False

    @property
    def label(self) -> str:
        """Its name in a prompt. A procedure's is also its command."""
        return f"lesson {self.id}" if self.kind == "lesson" else f"{self.kind}_{self.id}"


class Summary(Struct, kw_only=True):
    """The tasks of one day (2027-01-02) or, once that is a week old, of its week (2026-W53)."""

    period: str
    endings: dict[str, int] = {}
    attempts: int = 0
    tokens: int = 0
    goals: list[str] = []


class Memory(Struct, kw_only=True):
    version: int = VERSION
    reviewed_at: float = 0  # when the last reviewed task ended
    entries: dict[str, Entry] = {}
    summaries: dict[str, Summary] = {}
    forgotten: set[str] = set()


class _Versioned(Struct):
    version: int


def memory_file(home: Home, repo: str | Path) -> Path:
    """Linked worktrees share their repository's."""
    return home.root / "memory" / f"{derived_id(common_dir(str(repo)))}.json"


def load(path: Path) -> Memory:
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=_Versioned).version > VERSION:
            raise SetupError(f"{path} was written by a newer Quartet", "upgrade quartet-agent")
        return msgspec.json.decode(data, type=Memory)
    except FileNotFoundError:
        return Memory()
    except msgspec.DecodeError as error:
        raise SetupError(f"{path} is damaged: {error}", "move it aside to start with an empty memory") from None


def remembered(home: Home, spec: TaskSpec) -> Memory:
    """What a task may draw on. Work goes on without a memory that cannot be read."""
    with suppress(SetupError):
        if spec.memory:
            return load(memory_file(home, spec.toolchain.repo))
    return Memory()


@contextmanager
def editing(home: Home, path: Path) -> Iterator[Memory]:
    with (home.folder("memory") / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        memory = load(path)
        yield memory
        write_atomically(path, msgspec.json.encode(memory))
