"""The gate: judges a proposed change before any of it is written."""

import gc
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from common.errors import SetupError
from common.gate import grammars
from common.gate.api import ApiCheck
from common.gate.change import Change
from common.gate.dropped import Removals
from common.gate.elision import elisions
from common.gate.gaming.detect import gaming
from common.gate.modules import Environment, typeshed
from common.gate.names import undefined_names
from common.gate.paths import confine
from common.gate.rules import WAIVABLE, Violation
from common.gate.symbols import Symbols
from common.gate.syntax import malformed
from common.gate.tree import Tree, read_file
from common.gate.truncation import truncation

# pyflakes takes several frames for each `elif` or `+` of a chain.
_RECURSION_LIMIT = 5000
_COMMON_STUBS = (
    "builtins", "typing", "os/__init__", "sys/__init__", "re", "posixpath", "collections/__init__", "json/__init__",
    "pathlib/__init__", "math/__init__", "functools", "itertools", "datetime", "subprocess", "logging/__init__", "enum",
)  # fmt: skip


def check(
    root: Path,
    changes: Mapping[str, bytes | None],
    *,
    spec: str = "",
    tracked: Collection[str],
    search_path: Sequence[Path] | None = None,
    tests: Sequence[str] = (),
    allow: Collection[str] = (),
) -> list[Violation]:
    """Why `changes` (None deletes) may not be written over the old tree in `root`; empty if they may."""
    refused = [violation for path in changes if (violation := confine(root, path) or _collision(root, path, changes))]
    if refused:
        return refused
    present = [path for path in (*changes, *tests) if not confine(root, path) and (root / path).is_file()]
    old = Tree({*tracked, *present}, lambda path: read_file(root / path))
    return check_tree(old, changes, spec=spec, search_path=search_path, tests=tests, allow=allow)


def check_tree(
    old: Tree,
    changes: Mapping[str, bytes | None],
    *,
    spec: str = "",
    search_path: Sequence[Path] | None = None,
    tests: Sequence[str] = (),
    allow: Collection[str] = (),
) -> list[Violation]:
    """Every rule but `path`."""
    if unknown := sorted(set(allow) - WAIVABLE):
        raise SetupError(
            f"`{unknown[0]}` is not a rule that can be waived", f"choose from {', '.join(sorted(WAIVABLE))}"
        )
    paths = [path for path, data in changes.items() if data != old.data(path)]
    site = None if search_path is None else Environment(search_path)
    change = Change(old, old.with_changes(changes), paths, spec, tests, site)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        found = {violation for violation in _violations(change) if violation.rule not in allow}
    finally:
        sys.setrecursionlimit(limit)
    return sorted(found, key=lambda violation: (violation.path, violation.line, violation.rule, violation.message))


def preload() -> None:
    """Pay for imports, grammars and common stubs once, in a process that will fork."""
    from common.gate.newer_syntax import lower

    lower("pass\n")
    for suffix in grammars.GRAMMARS:
        grammars.parse(f"empty{suffix}", "")
    for name in _COMMON_STUBS:
        if source := typeshed().source(f"{name}.pyi"):
            source.bindings(source.tree)
    # A child's collector would otherwise touch, and so copy, every page of these.
    gc.freeze()


def _collision(root: Path, path: str, changes: Mapping[str, bytes | None]) -> Violation | None:
    if changes[path] is None:
        return None
    for folder in map(str, Path(path).parents):
        if changes[folder] is not None if folder in changes else (root / folder).is_file():
            return Violation(path, 1, "path", f"{folder} is a file, so nothing can be written under it.")
    emptied = any(other.startswith(f"{path}/") and data is None for other, data in changes.items())
    if (root / path).is_dir() and not emptied:
        return Violation(path, 1, "path", "This path is a folder. Name a file.")
    return None


def _violations(change: Change) -> Iterator[Violation]:
    written = [path for path in change.paths if change.new.data(path) is not None]
    sound = []
    for path in written:
        try:
            broken = malformed(change, path)
        except RecursionError:
            broken = _too_deep(path)
        if broken:
            yield broken
        else:
            sound.append(path)
    yield from _introduced(change, sound)
    removals = Removals(change)
    for path in sound:
        yield from elisions(change, path)
        if cut := truncation(change, removals, path):
            yield cut
    yield from removals.still_used()
    yield from removals.unexplained()


def _introduced(change: Change, paths: list[str]) -> Iterator[Violation]:
    """Faults of the new files, less those that they had before or that moved here from another file."""
    now = {path: _faults(change, change.symbols, path) for path in paths}
    spare = {path: _old_causes(change, path) for path in paths if now[path]}
    fresh = [fault for path, had in spare.items() for fault in _beyond(now[path], had, change)]
    moved: Counter[str] = Counter()
    for path in change.paths if fresh else ():
        if path not in spare and change.lost_text(path, moved=True):
            spare[path] = _old_causes(change, path)
        moved += spare.get(path, Counter())
    yield from _beyond(fresh, moved, change)


def _beyond(faults: list[Violation], known: Counter[str], change: Change) -> Iterator[Violation]:
    """Uses up `known`, on the old lines first."""
    for fault in sorted(faults, key=lambda fault: fault.line in change.added_lines(fault.path)):
        if known[fault.cause] <= 0:
            yield fault
        else:
            known[fault.cause] -= 1


def _old_causes(change: Change, path: str) -> Counter[str]:
    return Counter(fault.cause for fault in _faults(change, change.old_symbols, path))


def _faults(change: Change, symbols: Symbols, path: str) -> list[Violation]:
    tree = symbols.finder.tree
    if tree.data(path) is None:
        return []
    try:
        faults = list(gaming(change, tree, path))
        if source := tree.source(path):
            faults += undefined_names(symbols, source)
            lines = change.added_lines(path) if tree is change.new else range(source.text.count("\n") + 2)
            faults += ApiCheck(symbols, source, change.old).violations(lines)
    except RecursionError:
        return [_too_deep(path)]
    return faults


def _too_deep(path: str) -> Violation:
    return Violation(path, 1, "syntax", "The file is nested too deeply to check. Flatten its longest expression.")
