"""Read-only views of files: a folder on disk, the old tree, and the old tree with a change laid over it."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from common.gate.source import Source

PYTHON = (".py", ".pyi")
IMPORT_OF = r"^[ \t]*(from|import)\b([^\n#(]*|[^\n#(]*\([^)]*)\b"


class Files:
    """Paths are relative and use "/". The top folder is ""."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read
        self._data: dict[str, bytes | None] = {}
        self._sources: dict[str, Source | SyntaxError] = {}

    def names(self, folder: str) -> Collection[str]:
        raise NotImplementedError

    def data(self, path: str) -> bytes | None:
        if path not in self._data:
            self._data[path] = self._read(path)
        return self._data[path]

    def text(self, path: str) -> str:
        """For searching and comparing only, so bytes that are not UTF-8 need not survive."""
        return (self.data(path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def parsed(self, path: str) -> Source | SyntaxError:
        if path not in self._sources:
            try:
                self._sources[path] = Source(path, self.data(path) or b"")
            except SyntaxError as error:
                self._sources[path] = error
        return self._sources[path]

    def source(self, path: str) -> Source | None:
        """The file, if it is there, is Python and parses."""
        if not path.endswith(PYTHON) or self.data(path) is None:
            return None
        parsed = self.parsed(path)
        return parsed if isinstance(parsed, Source) else None


class Folder(Files):
    def __init__(self, root: Path) -> None:
        super().__init__(lambda path: read_file(root / path))
        self._root = root
        self._names: dict[str, frozenset[str]] = {}

    def names(self, folder: str) -> Collection[str]:
        if folder not in self._names:
            try:
                self._names[folder] = frozenset(os.listdir(self._root / folder))
            except OSError:
                self._names[folder] = frozenset()
        return self._names[folder]


class Tree(Files):
    """One state of the repository."""

    def __init__(self, paths: Collection[str], read: Callable[[str], bytes | None]) -> None:
        self.paths = frozenset(paths)
        super().__init__(lambda path: read(path) if path in self.paths else None)

    def with_changes(self, changes: Mapping[str, bytes | None]) -> "Tree":
        paths = self.paths.difference(changes).union(path for path, data in changes.items() if data is not None)
        return Tree(paths, lambda path: changes[path] if path in changes else self.data(path))

    @cached_property
    def folders(self) -> dict[str, set[str]]:
        folders: dict[str, set[str]] = {}
        for path in self.paths:
            known = False
            while path and not known:
                path, _, name = path.rpartition("/")
                known = path in folders
                folders.setdefault(path, set()).add(name)
        return folders

    def names(self, folder: str) -> Collection[str]:
        return self.folders.get(folder, ())

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted(self.paths)

    def search(self, word: str, pattern: str = r"\bWORD\b", suffixes: tuple[str, ...] = PYTHON) -> Iterator[str]:
        """The files that match a pattern, in which WORD stands for the word."""
        needle = word.encode(errors="replace")
        expression = re.compile(pattern.replace("WORD", re.escape(word)), re.M)
        for path in self._ordered:
            if path.endswith(suffixes) and needle in (self.data(path) or b"") and expression.search(self.text(path)):
                yield path

    def importers(self, module: str) -> Iterator[str]:
        """The files that seem to import a module, given the last part of its name."""
        return self.search(module, rf"{IMPORT_OF}WORD\b")


def read_file(path: Path) -> bytes | None:
    return path.read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else None


def stem(path: str) -> str:
    """The name by which a file is imported."""
    folder, name = posixpath.split(path)
    name = name.partition(".")[0]
    return posixpath.basename(folder) if name in ("__init__", "index") and folder else name
