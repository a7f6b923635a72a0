"""A repository's Python files, each parsed only when asked for, and remembered on disk by git blob hash."""

import hashlib
import io
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from common.code.syntax import Definition, Module, summarise
from common.git import git_bytes, git_paths
from common.home import Home

# Raise it whenever `summarise` would answer differently.
_FORMAT = "1"
# Larger files are generated or data, and parsing takes some hundred times their size in memory.
MAX_FILE_BYTES = 2_000_000
_BATCH_FILES = 500
_REGULAR_MODES = ("100644", "100755")


class Symbol(NamedTuple):
    path: str
    name: str  # qualified; empty for the module itself

    def __str__(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path

    @classmethod
    def parse(cls, text: str) -> Self:
        path, _, name = text.partition("::")
        return cls(path, name)


class CodeIndex:
    """Make one with `of_folder` or `at_commit`. A path that is not listed reads as an empty file."""

    def __init__(self, paths: Iterable[str], read: Callable[[list[str]], list[bytes]], cache: Path | None) -> None:
        self.paths = frozenset(paths)
        self.python_paths = sorted(path for path in self.paths if path.endswith(".py"))
        self._read = read
        self._cache = cache or Home().folder("index", _FORMAT)
        self._modules: dict[str, Module] = {}

    @classmethod
    def of_folder(cls, root: Path, paths: Iterable[str], cache: Path | None = None) -> Self:
        """The listed files as they are on disk. Symbolic links are not followed."""
        real = os.path.realpath(root)
        return cls(paths, lambda wanted: [_read_file(os.path.join(real, path)) for path in wanted], cache)

    @classmethod
    def at_commit(cls, repo: Path, commit: str, cache: Path | None = None) -> Self:
        listing = git_paths(repo, "ls-tree", "-rl", "--full-tree", "--end-of-options", commit)
        rows = [(entry.split(), path) for entry, _, path in (row.partition("\t") for row in listing)]
        blobs = {
            path: blob
            for (mode, _, blob, size), path in rows
            if mode in _REGULAR_MODES and size.isdigit() and int(size) <= MAX_FILE_BYTES
        }
        return cls((path for _, path in rows), lambda wanted: _read_blobs(repo, [*map(blobs.get, wanted)]), cache)

    def source(self, path: str) -> bytes:
        return self._read([path])[0] if path in self.paths else b""

    def module(self, path: str) -> Module:
        if path not in self._modules:
            self._modules[path] = self._summary(self.source(path)) if path.endswith(".py") else Module()
        return self._modules[path]

    def definition(self, symbol: Symbol) -> Definition | None:
        return self.module(symbol.path).named(symbol.name)

    def modules(self, paths: Iterable[str] | None = None, matching: bytes = b"") -> Iterator[tuple[str, Module]]:
        """Many modules, read in batches. Only files whose bytes match the regular expression are parsed."""
        wanted = [path for path in (self.python_paths if paths is None else paths) if path in self.paths]
        pattern = re.compile(matching)
        for start in range(0, len(wanted), _BATCH_FILES):
            batch = [path for path in wanted[start : start + _BATCH_FILES] if path.endswith(".py")]
            for path, source in zip(batch, self._read(batch), strict=True):
                if pattern.search(source):
                    if path not in self._modules:
                        self._modules[path] = self._summary(source)
                    yield path, self._modules[path]

    def find(self, names: Iterable[str], paths: Iterable[str] | None = None) -> list[Symbol]:
        """The functions, methods and classes that have one of these names, plain or qualified."""
        wanted = set(names)
        if not wanted:
            return []
        choices = b"|".join(re.escape(name.rpartition(".")[2].encode()) for name in wanted)
        return [
            Symbol(path, each.name)
            for path, module in self.modules(paths, rb" (?:" + choices + rb") ?[(:\[]")
            for each in module.definitions
            if each.kind != "variable" and (each.name in wanted or each.name.rpartition(".")[2] in wanted)
        ]

    def path_of(self, module: str, importer: str = "") -> str | None:
        """The file that `import module` loads from this repository, if any."""
        stem = module.lstrip(".").replace(".", "/")
        names = (f"{stem}/__init__.py", f"{stem}.py") if stem else ("__init__.py",)
        candidates = (root + name for root in self._import_roots(module, importer) for name in names)
        return next((each for each in candidates if each in self.paths), None)

    def _import_roots(self, module: str, importer: str) -> list[str]:
        """The folders in which an import is looked up, likeliest first, each with its last slash."""
        parents = [*(importer[: slash.end()] for slash in reversed([*re.finditer("/", importer)])), ""]
        if level := len(module) - len(module.lstrip(".")):
            return parents[level - 1 : level]
        outside_packages = [each for each in parents if not each or f"{each}__init__.py" not in self.paths]
        return [each + below for each in outside_packages for below in ("", "src/", "lib/", "python/")]

    def _summary(self, source: bytes) -> Module:
        # Hashed here, not taken from a listing, so that a file edited since then cannot poison the cache.
        entry = self._cache / hashlib.sha1(b"blob %d\0%b" % (len(source), source), usedforsecurity=False).hexdigest()
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(entry.read_bytes(), type=Module)
        module = summarise(source)
        with suppress(OSError):
            draft = entry.with_name(uuid.uuid4().hex)
            draft.write_bytes(msgspec.msgpack.encode(module))
            draft.replace(entry)
        return module


def _read_file(path: str) -> bytes:
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES:
            return file.read()
    return b""


def _read_blobs(repo: Path, blobs: list[str | None]) -> list[bytes]:
    wanted = "".join(f"{blob}\n" for blob in blobs if blob)
    stream = io.BytesIO(git_bytes(repo, "cat-file", "--batch", stdin=wanted.encode()))

    def following() -> bytes:
        header = stream.readline().split()
        return b"" if header[-1] == b"missing" else stream.read(int(header[-1]) + 1)[:-1]

    return [following() if blob else b"" for blob in blobs]
