"""Finds the files behind an import, without importing anything."""

import enum
import posixpath
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from typeshed_client.finder import find_typeshed

from common.gate.source import Source
from common.gate.tree import Files, Folder, Tree

# Files from which a build makes a module, or which are one already.
_BUILT = (".so", ".pyd", ".pyc", ".pyx", ".c", ".cpp", ".cc", ".rs", ".in", ".pyw")


class Missing(enum.Enum):
    """Certainly not there. None, by contrast, is what cannot be told."""

    MISSING = enum.auto()


MISSING = Missing.MISSING


@dataclass(frozen=True)
class Module:
    files: Files
    base: str  # the path without a suffix, or the package's folder
    is_package: bool

    @classmethod
    def of_file(cls, files: Files, path: str) -> "Module":
        base = posixpath.splitext(path)[0]
        folder, name = posixpath.split(base)
        return cls(files, folder, True) if name == "__init__" else cls(files, base, False)

    @property
    def sources(self) -> list[Source] | None:
        """The code and its stub, or None if one does not parse."""
        start = posixpath.join(self.base, "__init__") if self.is_package else self.base
        paths = [path for path in (f"{start}.py", f"{start}.pyi") if self.files.data(path) is not None]
        sources = [source for path in paths if (source := self.files.source(path))]
        return sources if len(sources) == len(paths) else None

    def child(self, name: str) -> "Module | Missing | None":
        return locate(self.files, self.base, name) if self.is_package else MISSING

    def children(self) -> set[str]:
        return {name.partition(".")[0] for name in self.files.names(self.base)} if self.is_package else set()


@cache
def typeshed() -> Folder:
    return Folder(find_typeshed())


def locate(files: Files, folder: str, name: str) -> Module | Missing | None:
    names, base = files.names(folder), posixpath.join(folder, name)
    inside = files.names(base) if name in names else ()
    if "__init__.py" in inside or "__init__.pyi" in inside:
        return Module(files, base, True)
    if f"{name}.py" in names or f"{name}.pyi" in names:
        return Module(files, base, False)
    if any(entry.startswith(f"{name}.") and entry.endswith(_BUILT) for entry in names):
        return None
    if inside:
        return None if any(entry.startswith("__init__.") for entry in inside) else Module(files, base, True)
    return None if name in names else MISSING  # a bare entry is a symlink or a submodule


class Environment:
    """The user's site-packages folders."""

    def __init__(self, search_path: Sequence[Path]) -> None:
        self.folders = [Folder(path) for path in search_path]
        self._paths = search_path

    def redirects(self, name: str) -> bool:
        """Whether a .pth file or an editable install's finder may supply this top-level name."""
        for path, folder in zip(self._paths, self.folders, strict=True):
            for entry in folder.names(""):
                hook = entry.endswith(".pth") or (entry.endswith(".py") and "editable" in entry)
                text = folder.text(entry) if hook else ""
                if re.search(rf"""['"]{re.escape(name)}['".]""", text):
                    return True
                lines = text.splitlines() if entry.endswith(".pth") else []
                for line in (line.strip() for line in lines if line.strip() and not line.startswith(("#", "import"))):
                    if line.endswith((".egg", ".zip")) or locate(Folder(path / line), "", name) is not MISSING:
                        return True
        return False


class Finder:
    """Resolves top-level names: the repository first, so that an editable install never hides the change."""

    def __init__(self, tree: Tree, environment: Environment | None) -> None:
        self.tree = tree
        self.environment = environment
        self._found: dict[tuple[str, str | None], Module | Missing | None] = {}

    def top(self, name: str, importer: Module) -> Module | Missing | None:
        if importer.files is typeshed():
            return locate(typeshed(), "", name)
        key = (name, importer.base if importer.files is self.tree else None)
        if key not in self._found:
            self._found[key] = self._top(*key)
        return self._found[key]

    def _top(self, name: str, importer: str | None) -> Module | Missing | None:
        if name == "distutils":
            return None  # setuptools swaps in its own
        own = [] if importer is None else self._in_repository(name)
        near = [module for module in own if _is_near(posixpath.dirname(module.base), importer or "")]
        regular = [module for module in near if module.sources != []]
        standard = locate(typeshed(), "", name) if name != "typing_extensions" else MISSING
        if standard is not MISSING or name in sys.stdlib_module_names or name == "__main__":
            return None if regular or standard is MISSING or name == "__main__" else standard
        if regular:
            return regular[0] if len(regular) == 1 else None
        folders = self.environment.folders if self.environment else []
        installed = [found for folder in folders if (found := locate(folder, "", name)) is not MISSING]
        whole = [module for module in installed if module is None or module.sources != []]
        candidates = [module for module in own if module.sources != []] + whole[:1] or [*(near or own), *installed]
        if candidates:
            # Without an environment, a far-off file of the same name may hide an installed package.
            certain = self.environment or near or any(module.is_package and module.sources for module in own)
            return candidates[0] if len(candidates) == 1 and certain else None
        if self.environment is None or self.environment.redirects(name) or name in self._anywhere:
            return None
        return MISSING

    def _in_repository(self, name: str) -> list[Module]:
        roots = [
            root for root in self._anywhere.get(name, ()) if not root or "__init__.py" not in self.tree.names(root)
        ]
        return [found for root in sorted(roots) if isinstance(found := locate(self.tree, root, name), Module)]

    @cached_property
    def _anywhere(self) -> dict[str, set[str]]:
        """The folders that hold each importable name. Code may put any of them on sys.path."""
        index: dict[str, set[str]] = {}
        for folder, names in self.tree.folders.items():
            for name in names:
                if "." not in name or name.endswith((".py", ".pyi", *_BUILT)):
                    index.setdefault(name.partition(".")[0], set()).add(folder)
        return index

    def top_names(self) -> set[str]:
        folders: list[Files] = [typeshed(), self.tree, *(self.environment.folders if self.environment else [])]
        names = [name for files in folders for name in files.names("")] + list(self.tree.names("src"))
        return {name.partition(".")[0] for name in names}


def _is_near(root: str, importer: str) -> bool:
    return root in ("", "src", "lib") or importer.startswith(f"{root}/")
