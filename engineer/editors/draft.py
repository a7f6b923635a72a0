"""The files as a reply would leave them. Only editable files inside the worktree are read, and none is written."""

import os
import posixpath
from pathlib import Path

from engineer.editors.interface import Brief, Edits
from engineer.editors.reply import Unreadable
from engineer.editors.text import decode, encode


class Draft:
    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._root = Path(os.path.realpath(brief.root))
        self._texts: dict[str, str | None] = {}
        self._originals: dict[str, bytes] = {}

    def tidy(self, path: str) -> str:
        """A path relative to the root where it plainly is one; any other stays as it was named."""
        path = path.removeprefix(f"{self._brief.root}/")
        return path if ".." in path.split("/") else posixpath.normpath(path)

    def may_edit(self, path: str) -> bool:
        parts = path.lower().split("/")
        if "\0" in path or path.startswith("/") or ".." in parts or ".git" in parts:
            return False
        return os.path.realpath(self._root / path) == str(self._root / path) and self._brief.editable(path)

    def exists(self, path: str) -> bool:
        return self._texts[path] is not None if path in self._texts else path in self._brief.blobs

    def text(self, path: str) -> str:
        """Empty for a file that does not exist."""
        return self._texts[path] or "" if path in self._texts else decode(path, self._original(path))

    def put(self, path: str, text: str | None) -> None:
        self._texts[path] = text

    def rename(self, old: str, new: str) -> None:
        if self.may_edit(old) and self.may_edit(new):
            if not self.exists(old) or self.exists(new):
                raise Unreadable(f"Cannot rename {old} to {new}: the first must exist and the second must not.")
            self._originals[new] = self._original(old)
        self.put(new, self.text(old))
        self.put(old, None)

    def edits(self) -> Edits:
        """A path that may not be edited is always listed, so that it is refused with a reason."""
        files = {path: text if text is None else self._bytes(path, text) for path, text in self._texts.items()}
        return Edits({path: content for path, content in files.items() if self._differs(path, content)})

    def _bytes(self, path: str, text: str) -> bytes:
        original = self._original(path)
        return original if text == decode(path, original) else encode(path, text, original)

    def _differs(self, path: str, content: bytes | None) -> bool:
        return not self.may_edit(path) or content != (self._original(path) if path in self._brief.blobs else None)

    def _original(self, path: str) -> bytes:
        if path not in self._originals:
            readable = path in self._brief.blobs and self.may_edit(path) and (self._root / path).is_file()
            self._originals[path] = (self._root / path).read_bytes() if readable else b""
        return self._originals[path]
