"""Which folders of the host a sandbox needs, so that the programs on PATH work and nothing else is seen."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from engineer.sandbox import SYSTEM

_PREFIX_MARKS = ("pyvenv.cfg", "conda-meta", "lib", "libexec", "versions", "installs")
# These folders of programs sit beside private data, so only what each needs comes with it.
_COMPANIONS = {".local/bin": (".local/lib",), ".cargo/bin": (".cargo/registry", ".rustup"), "go/bin": ("go/pkg",)}
_ABSOLUTE_PATH = re.compile(r"""(["'])(/[^"'\n]+)\1|(?:^|[\s=:])(?:file://)?(/[^\s"';&|<>():]+)""")


def named_paths(texts: Iterable[str]) -> list[Path]:
    """The absolute paths that the user wrote in a command or a variable, and that exist."""
    found = (Path(match[2] or match[3]) for text in texts for match in _ABSOLUTE_PATH.finditer(text))
    return [path for path in found if os.path.isdir(path) or os.path.isfile(path)]


def visible_paths(search_path: str, named: Iterable[Path], repo: Path) -> list[Path]:
    """What to mount read-only, outermost first."""
    found: set[Path] = set()
    pending = [Path(entry) for entry in search_path.split(":") if entry.startswith("/")] + list(named)
    seen: set[Path] = set()
    while pending:
        path = Path(os.path.normpath(pending.pop()))
        if path in seen or not os.path.exists(path) or path.is_relative_to("/dev") or path.is_relative_to("/proc"):
            continue
        seen.add(path)
        if any(path.is_relative_to(system) for system in SYSTEM) and path.resolve() == path:
            continue
        folder = path.parent if path.is_file() and path.parent.name == "bin" else path
        prefix = _prefix(folder)
        found.add(prefix)
        pending += [path.resolve(), *_needed_by(folder, prefix)]
    wanted = {path for path in found if _may_show(path, repo)}
    return sorted(path for path in wanted if wanted.isdisjoint(path.parents))


def _may_show(path: Path, repo: Path) -> bool:
    hidden_already = path.is_relative_to(repo) or any(path.is_relative_to(system) for system in SYSTEM)
    return not (
        hidden_already or Path.home().is_relative_to(path) or path in (Path("/tmp"), Path("/var"), Path("/run"))
    )


def _prefix(folder: Path) -> Path:
    """The installation that a folder of programs belongs to."""
    parent = folder.parent
    shared = parent == Path.home() or any(folder == Path.home() / name for name in _COMPANIONS)
    if folder.name in ("bin", "sbin", "shims") and not shared and not (parent / ".git").exists():
        return parent if any((parent / mark).exists() for mark in _PREFIX_MARKS) else folder
    # A version manager's own checkout.
    return parent if folder.name == "shims" and not shared else folder


def _needed_by(folder: Path, prefix: Path) -> Iterator[Path]:
    for name, companions in _COMPANIONS.items():
        if folder == Path.home() / name:
            yield from (Path.home() / companion for companion in companions)
    if folder.name == "bin" and folder.is_dir() and not any(folder.is_relative_to(system) for system in SYSTEM):
        for link in filter(Path.is_symlink, folder.iterdir()):
            if os.access(link, os.X_OK):
                yield from (folder / os.readlink(link), link.resolve())
    if (prefix / "pyvenv.cfg").is_file():
        yield from named_paths(re.findall(r"(?m)^home *=.*", (prefix / "pyvenv.cfg").read_text(errors="replace")))
        yield from editable_sources(prefix)


def editable_sources(venv: Path) -> Iterator[Path]:
    """The packages that a virtual environment imports from elsewhere, without the rest of their checkouts."""
    for site in venv.glob("lib/python*/site-packages"):
        for finder in site.glob("__editable__*_finder.py"):
            yield from named_paths(re.findall(r"(?m)^MAPPING.*", finder.read_text(errors="replace")))
        for listing in site.glob("*.pth"):
            for line in listing.read_text(errors="replace").splitlines():
                if line.startswith("/") and os.path.isdir(line):
                    yield from _importable(Path(line))


def _importable(folder: Path) -> Iterable[Path]:
    if not (folder / ".git").exists():
        return [folder]
    return [path for path in folder.iterdir() if path.suffix == ".py" or (path / "__init__.py").is_file()]
