"""Which paths belong to tests, and which may be written at all."""

import os
import re
import unicodedata
from pathlib import Path

from common.gate.rules import Violation

_TEST_FOLDER = re.compile(
    r"tests|__(tests?|mocks|snapshots|fixtures)__|test[-_]?(data|fixtures|cases|suite)|.+[-_.]tests|unittests", re.I
)
# Inside a package these often name product code: django/test, numpy/testing, an application's fixtures.
_TOP_TEST_FOLDERS = frozenset({"test", "testing", "spec", "e2e", "cypress"})
_WORKSPACES = frozenset({"packages", "apps", "crates", "libs", "services", "modules", "plugins"})
_TEST_FILE = re.compile(
    r"test_.*\.(py|rb|c|cc|cpp|sh|lua)|tests\.(py|rs)|conftest\.py|.*_tests?\.(py|go|rs|rb|c|cc|cpp|exs|dart|sh)"
    r"|.*_spec\.(rb|lua)|(.*[._-]test|.*\.spec|test-.*|test)\.[cm]?[jt]sx?|.*\.(snap|bats)"
    r"|.*[a-z0-9]Tests?\.(java|kt|cs|php|swift|scala)"
)
_NAME_BYTES = 255


def is_test_path(path: str) -> bool:
    """Whether a repository path is a test, or a fixture, helper or data file of tests."""
    *folders, name = path.split("/")
    if _TEST_FILE.fullmatch(name) or path == "test.py" or any(map(_TEST_FOLDER.fullmatch, folders)):
        return True
    for depth, folder in enumerate(folders):
        at_project_top = depth == 0 or (depth == 2 and folders[0] in _WORKSPACES)
        if at_project_top and folder.lower() in _TOP_TEST_FOLDERS:
            return True
        if folder == "test" and (folders[depth - 1] == "src" or not name.endswith((".py", ".pyi"))):
            return True
    return False


def misspelt(path: str) -> Violation | None:
    """Refuse a path by its spelling alone."""
    parts = path.replace("\\", "/").split("/")
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in path):
        return _refusal(ascii(path)[1:-1], "has a control character")
    if path.startswith(("/", "\\", "~/")) or re.match(r"[A-Za-z]:[/\\]", path):
        return _refusal(path, "is absolute")
    if ".." in parts:
        return _refusal(path, "goes through `..`")
    if any(map(_is_git, parts)):
        return _refusal(path, "is in .git")
    if {"", "."} & set(path.split("/")):
        return _refusal(path, "has an empty or `.` part")
    if any(len(part.encode(errors="replace")) > _NAME_BYTES for part in parts):
        return _refusal(path, f"has a part longer than {_NAME_BYTES} bytes")
    return None


def confine(root: Path, path: str) -> Violation | None:
    """Refuse a path unless writing it would touch just that file under `root`."""
    if refusal := misspelt(path):
        return refusal
    here = root
    for part in path.split("/"):
        here /= part
        if os.path.islink(here):
            return _refusal(path, f"goes through the symlink {here.relative_to(root)}")
    return None


def _is_git(part: str) -> bool:
    # The spellings that git itself refuses, because NTFS or HFS+ would take them for .git.
    visible = "".join(character for character in part if unicodedata.category(character) != "Cf")
    return visible.lower().partition(":")[0].rstrip(". ") in (".git", "git~1")


def _refusal(path: str, reason: str) -> Violation:
    return Violation(path, 1, "path", f"This path {reason}. Name a plain file, relative to the repository's root.")
