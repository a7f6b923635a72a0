"""Which untracked files an acceptance needs, worked out from text alone. Nothing is run."""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from common.git import GitError, git, git_paths
from quartet.checkout import Checkout
from quartet.secrets import has_secret_name, holds_secret

_READ_BYTES = 2_000_000
_MOST_PATTERNS = 200  # git grep reads each file once for each pattern, so past this it is quicker to read them all
_JS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx")
_CODE = (".py", *_JS, ".sh", ".go", ".rs", ".rb", ".c", ".cc", ".cpp", ".h", "Makefile", "package.json")
_TEST = re.compile(
    r"(^|/)(test[_-][^/]*|tests|[^/]*[._-](test|spec))\.(py|[cm]?[jt]sx?|go|rb|rs|sh)$"
    r"|(^|/)(test|__tests__)/.*\.[cm]?[jt]sx?$|^tests/[^/]*\.rs$"
)
_IN_TESTS = re.compile(r"(^|/)(tests?|__tests__|testdata|spec)/")
_LITTER = re.compile(r"(^|/)(__pycache__|node_modules|site-packages|\.\w+_cache|\.tox|[^/]*\.egg-info)/|\.pyc$|/$")
# What a runner reads without being told, from a test's folder upwards.
_BESIDE_PYTHON = ("__init__.py", "conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
_READ_BY = {"make": "Makefile", "npm": "package.json", "yarn": "package.json", "pnpm": "package.json"}
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^\n#]*)", re.MULTILINE)
_STRING = re.compile(r'''"""(?s:.*?)"""|^[ \t]*(?:#|//).*|"([^"\n]*)"|'([^'\n]*)'|`([^`\n]*)`''', re.MULTILINE)
_LISTS_A_FOLDER = re.compile(r"glob|iterdir|listdir|scandir|walk\(|readdir|copytree|\}\.\w+[\"'`]")


def needed_files(
    checkout: Checkout, untracked: list[str], acceptances: Sequence[str], other_commands: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The files to commit, and those that are needed but look like secrets."""
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in untracked if path.endswith("/pyvenv.cfg"))
    loose = {path for path in untracked if not _LITTER.search(path) and not path.startswith(environments)}
    if not loose:
        return [], []
    tree = _Tree(checkout.root, loose)
    named = {path for command in (*acceptances, *other_commands) for path in tree.named_by(command, checkout.subdir)}
    collected = {path for command in acceptances for path in tree.collected_by(command, checkout.subdir)}
    suspects = tree.code_that_may_name_loose_files()
    # Tracked tests count only if the acceptance runs them.
    pending = named | collected | {path for path in suspects if not _TEST.search(path)}
    seen, withheld = set(pending), set()
    while pending:
        path = pending.pop()
        text = tree.text(path) if path in loose or path in named or path in suspects else ""
        # A test of code that handles keys holds made-up ones.
        if path in loose and (has_secret_name(path) or (not _TEST.search(path) and holds_secret(text))):
            withheld.add(path)
        elif path.endswith(_CODE + _BESIDE_PYTHON):
            pending |= (found := set(tree.used_by(path, text)) - seen)
            seen |= found
    return sorted((seen & loose) - withheld), sorted(withheld)


class _Tree:
    """The files as the user sees them. A loose file is one that is untracked and not ignored."""

    def __init__(self, root: Path, loose: set[str]) -> None:
        self._root, self._loose = root, loose
        self._paths = loose | set(git_paths(root, "ls-files"))
        self._import_names = {_import_name(path) for path in loose if path.endswith(_CODE)}
        self._by_name = defaultdict(list)
        self._by_folder = defaultdict(list)
        for path in loose:
            self._by_name[posixpath.basename(path)].append(path)
            for folder in _folders_above(path):
                self._by_folder[folder].append(path)

    def text(self, path: str) -> str:
        with suppress(OSError), open(self._root / path, "rb") as file:
            return file.read(_READ_BYTES).decode("utf-8-sig", errors="replace")
        return ""

    def collected_by(self, command: str, subdir: str) -> Iterator[str]:
        """The tests in the folders that a command names, or under its own if it names no tests."""
        named = set(self.named_by(command, subdir))
        words = list(_words(command, subdir))
        folders = {path for cwd, word in words if (self._root / (path := self._path(cwd, word))).is_dir()}
        if not folders and not any(_TEST.search(path) for path in named):
            folders = {words[-1][0] if words else subdir}
        starts = tuple(posixpath.join(folder, "") for folder in folders if not folder.startswith(".."))
        yield from (path for path in self._paths if path.startswith(starts) and _TEST.search(path))

    def named_by(self, command: str, subdir: str) -> Iterator[str]:
        for cwd, word in _words(command, subdir):
            path = self._path(cwd, _READ_BY.get(word, word))
            if path in self._paths:
                yield path
            elif "*" in word:
                yield from (each for each in self._paths if fnmatchcase(each, path.replace("**/", "*")))
            elif re.fullmatch(r"\w+(\.\w+)*", word):
                yield from self._modules(word, posixpath.join(cwd, "__main__.py"))

    def _path(self, cwd: str, word: str) -> str:
        path = os.path.relpath(os.path.join(self._root, cwd, word), self._root)
        return "" if path == "." else path

    def code_that_may_name_loose_files(self) -> set[str]:
        """Tracked code that holds one of their names, or that of a folder of test data."""
        names = self._import_names | {posixpath.basename(path) for path in self._loose if not path.endswith(_CODE)}
        names |= {posixpath.basename(folder) for folder in self._by_folder if _IN_TESTS.search(folder)}
        if len(names) > _MOST_PATTERNS:
            return {path for path in self._paths - self._loose if path.endswith(_CODE)}
        patterns = b"".join(os.fsencode(name) + b"\n" for name in names if name)
        try:
            search = ("grep", "-lzIwF", "--no-color", "-f", "-", "--", *(f"*{ending}" for ending in _CODE))
            return set(git(self._root, *search, stdin=patterns).split("\0")[:-1])
        except GitError:
            return set()  # git grep fails when it finds nothing

    def used_by(self, reader: str, text: str) -> Iterator[str]:
        """What a file imports, and the loose files that it names as data."""
        if reader.endswith(".py"):
            is_product = reader not in self._loose and not _TEST.search(reader)
            for module in _imports(text):
                if not (is_product and self._import_names.isdisjoint(module.split("."))):
                    yield from self._modules(module, reader)
            beside = _BESIDE_PYTHON if _TEST.search(reader) else _BESIDE_PYTHON[:1]
            yield from self._existing(f"{up}/{name}".lstrip("/") for up in _folders_above(reader) for name in beside)
        names = {name for found in _STRING.findall(text) for name in found if name}
        if not reader.endswith((".py", *_JS)):
            names |= set(re.findall(r"[\w./+-]+", re.sub(r"(?m)^\s*# .*", "", text)))
        lists_folders = (_TEST.search(reader) or _IN_TESTS.search(reader)) and _LISTS_A_FOLDER.search(text)
        for name in names:
            if name.rpartition("/")[2] in self._by_name:
                yield from self._data(name, reader, text)
            if reader.endswith(_JS) and name.startswith("."):
                stem = posixpath.normpath(posixpath.join(posixpath.dirname(reader), name))
                yield from self._existing(stem + index + ending for index in ("", "/index") for ending in ("", *_JS))
            elif reader.endswith(".py") and re.fullmatch(r"\w+(\.\w+)+", name):
                yield from self._modules(name, reader)  # as in pytest_plugins or import_module
            if lists_folders:
                yield from self._folder_contents(name, reader)

    def _existing(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path in self._paths]

    def _modules(self, dotted: str, importer: str) -> list[str]:
        """The files that importing a name loads. Its last parts may be a class and a method."""
        above = _folders_above(importer)
        level = len(dotted) - len(dotted.lstrip("."))
        roots = above[level - 1 : level] if level else [posixpath.join(up, sub) for up in above for sub in ("", "src")]
        parts = dotted.lstrip(".").split(".")
        stems = [posixpath.join(root, *parts[: size + 1]) for root in roots for size in range(len(parts))]
        return self._existing(stem + ending for stem in stems for ending in (".py", "/__init__.py"))

    def _data(self, name: str, reader: str, text: str) -> Iterator[str]:
        for path in self._by_name[posixpath.basename(name)]:
            # `scratch/config.json` is not the `config.json` that some code opens, unless that code says `scratch`.
            detour = posixpath.relpath(posixpath.dirname(path) or ".", posixpath.dirname(reader) or ".").split("/")
            among_tests = _IN_TESTS.search(path) and _IN_TESTS.search(reader)
            # A bare word such as "notes" is prose more often than it is a file.
            plain_word = "." not in name and "/" not in name and not among_tests
            if not plain_word and (among_tests or all(part in text for part in detour if part.strip("."))):
                yield path

    def _folder_contents(self, name: str, reader: str) -> Iterator[str]:
        above = _folders_above(reader)
        for up in above:
            folder = posixpath.normpath(posixpath.join(up, re.split(r"[^/]*[*{]", name)[0]))
            if folder not in above:
                yield from (path for path in self._by_folder.get(folder, ()) if not _TEST.search(path))


def _words(command: str, subdir: str) -> Iterator[tuple[str, str]]:
    """Each word of a shell command that may be a path or a module, with the folder that it is relative to."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    cwd, previous = subdir, ""
    with suppress(ValueError):  # an unclosed quote, which the shell will report
        for word in lexer:
            if previous == "cd":
                cwd = re.sub(r"^\.$", "", posixpath.normpath(posixpath.join(cwd, word)))
            elif previous == "-c" and " " in word:
                yield from _words(word, cwd)
            elif word and not previous.startswith(">") and not re.match(r"--(ignore|cov|rootdir)|PYTHONPATH=", word):
                yield cwd, word.partition("::")[0].rpartition("=")[2] or word
            previous = word


def _imports(text: str) -> Iterator[str]:
    # Not `ast`: work in progress may not parse, and a common name can turn up thousands of files to read.
    for package, listing in _IMPORT.findall(text):
        for name in re.findall(r"([\w.*]+)(?:\s+as\s+\w+)?", re.sub(r"#.*", "", listing)):
            yield package + ("." if package.strip(".") else "") + name


def _import_name(path: str) -> str:
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(name)[0]
    return posixpath.basename(folder) if stem in ("__init__", "index") else stem


def _folders_above(path: str) -> list[str]:
    """From the file's own folder up to the root, which is the empty string."""
    parts = path.split("/")[:-1]
    return ["/".join(parts[:size]) for size in range(len(parts), -1, -1)]
