"""The files that an attempt may not change: tests, what they rest on, and whatever steers the runner."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from common.gate.paths import is_test_path
from engineer.proving.claim import Claim, listed
from engineer.running.manifests import is_manifest, parse_settings
from engineer.running.reports import Run

_STEERING = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|(site|user)customize(\.py|/.*)|[^/]*\.pth"
    r"|\.coveragerc|(jest|vitest|karma|playwright|ava)\.(config|setup|conf|workspace)\.[^/]*|\.mocharc[^/]*|\.npmrc|\.env"
    r"|\.python-version|\.gitattributes|\.gitmodules|\.lfsconfig|\.worktreeinclude|quartet\.toml|\.pre-commit-config\.yaml"
    r"|(\.husky|\.githooks|\.cargo|node_modules|__pycache__|[^/]*\.(egg|dist)-info)/.*|pyvenv\.cfg|[^/]*\.(pyc|so))$"
)
_MAKEFILE = re.compile(r"(^|/)((GNUm|m|M)akefile|[^/]*\.mk|[Jj]ustfile|Taskfile\.ya?ml)$")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "package.json")
_RUNNER_SECTIONS = ("pytest", "pytest11", "coverage", "tox", "jest", "mocha", "ava", "poe", "taskipy")
_CHECKER_NAME = re.compile(r"(?i)(^|[^a-z])(tests?|check(s|er)?|verify|spec|accept(ance)?|expected|golden)([^a-z]|$)")
_HELPER_NAME = re.compile(
    r"(?i)helper|fixture|test_?(util|support|lib)|expect|golden|cases|oracle|assert|check|support"
)
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|(ba|z|da)?sh|node|ruby|perl|source|\.)")
_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".jsx")
_DATA = (".json", ".txt", ".csv", ".tsv", ".yaml", ".yml", ".xml", ".out", ".golden", ".dat", ".jsonl")


def steers_the_runner(path: str) -> bool:
    return bool(_STEERING.search(path))


class Frozen:
    def __init__(
        self, claim: Claim, blobs: Mapping[str, str], read: Callable[[str], bytes | None], subdir: str, run: Run
    ) -> None:
        """`blobs` and `read` give the tree before the change, and `run` the acceptance on that tree."""
        self._claim, self._blobs, self._read, self._subdir, self._run = claim, blobs, read, subdir, run
        self._words: set[str] = set()  # of the commands, and of the scripts that they call
        self._called: set[str] = set()
        for command in (claim.accept, claim.check):
            self._follow(command)
        self._resting = set(self._rested_on())

    def __call__(self, path: str) -> bool:
        """Whether no change at all is allowed to this path."""
        if listed(path, self._claim.test_changes):
            return False
        name = posixpath.basename(path)
        if steers_the_runner(path) or self._configures_a_tool(name):
            return True
        if _MAKEFILE.search(path) and self._words & {"make", "just", "task"}:
            return True
        return path in self._blobs and (is_test_path(path) or path in self._called or path in self._resting)

    def why_not(self, path: str, new: bytes | None) -> str | None:
        """Why this content may not be written, if it may not."""
        if self(path):
            return "is frozen: tests, their data and the runner's settings must not change. Change the code under test"
        if listed(path, self._claim.test_changes):
            return None
        old = self._read(path)
        if posixpath.basename(path) in _SHARED_SETTINGS and self._runner_keys(path, old) != self._runner_keys(
            path, new
        ):
            return "holds settings of the test runner, and those must not change"
        if path in self._run.files.values() and not set(_doctests(old)) <= set(_doctests(new)):
            return "holds doctests, and those must not change"
        return None

    @cached_property
    def test_files(self) -> list[str]:
        """The acceptance's own tests."""
        # A module that the runner collected for its doctests is code under test.
        tests = {
            path for path in set(self._run.files.values()) if is_test_path(path) or not _doctests(self._read(path))
        }
        named = {path for path in self._called if path.endswith(_SOURCE)}
        return sorted((tests or named) & self._blobs.keys())

    def _text(self, path: str) -> str:
        return (self._read(path) or b"").decode(errors="replace")

    def _follow(self, script: str) -> None:
        """Note the files that a command runs or compares with, through Makefiles, package scripts and shell scripts."""
        new_words = set(re.findall(r"[\w-]+", script)) - self._words
        self._words |= new_words
        if "make" in new_words:
            self._follow(self._text(posixpath.join(self._subdir, "Makefile")).replace("\t@", "\t"))
        if new_words & {"npm", "yarn", "pnpm"}:
            package = parse_settings("package.json", self._read(posixpath.join(self._subdir, "package.json")))
            scripts = package.get("scripts", {}) if isinstance(package, dict) else {}
            self._follow(
                "\n".join(str(text) for name, text in scripts.items() if "test" in name or name in self._words)
            )
        for word, is_run in _arguments(script):
            path = posixpath.normpath(posixpath.join(self._subdir, word.split("::")[0]))
            if path in self._blobs and path not in self._called and (is_run or _CHECKER_NAME.search(path)):
                if not listed(path, self._claim.files):
                    self._called.add(path)
                if not path.endswith(_SOURCE):
                    self._follow(self._text(path))

    def _configures_a_tool(self, name: str) -> bool:
        tool = re.fullmatch(r"\.?(mypy|ruff|flake8|pylint|pyright|eslint|prettier|ts)(rc|\.?config)?(\.\w+)?", name)
        return bool(tool and not name.endswith(".py") and {tool[1], tool[1] + "c"} & self._words)

    def _runner_keys(self, path: str, data: bytes | None) -> Any:
        settings = parse_settings(path, data)
        if not isinstance(settings, dict):
            return settings
        tools = {*_RUNNER_SECTIONS, *(self._words & {"mypy", "ruff", "flake8", "pylint", "pyright", "black", "isort"})}
        found = dict(_sections(settings, tools))
        if path.endswith("package.json") and self._words & {"npm", "yarn", "pnpm"}:
            found["scripts"] = settings.get("scripts")
        return found

    def _rested_on(self) -> Iterator[str]:
        """Tests, data and helpers that lie outside the usual folders."""
        yield from self.test_files
        text = "\n".join(map(self._text, self.test_files))
        named = {posixpath.basename(word) for word in re.findall(r"""["'`]([^"'`\n]+)["'`]""", text)}
        data = {path for path, reader in self._run.reads if is_test_path(reader) or reader in self.test_files}
        if self._run.runner not in ("pytest", "unittest"):
            data |= {path for path in self._blobs if path.endswith(_DATA) and posixpath.basename(path) in named}
        data |= {path for path in self._blobs if posixpath.basename(path) in named and _HELPER_NAME.search(path)}
        imported = set(re.findall(r"(?m)^\s*(?:from|import)\s+(\w+)", text)) | {name.split(".")[0] for name in named}
        modules = {path for path in self._blobs if "/" not in path and posixpath.splitext(path)[0] in imported}
        helpers = {path for path in modules if _HELPER_NAME.search(path) and self._serves_only_tests(path)}
        for path in {path for path in data if not path.endswith(_SOURCE)} | helpers:
            if not listed(path, self._claim.files) and not is_manifest(path):
                yield path

    def _serves_only_tests(self, path: str) -> bool:
        """A module that the tests import is their helper, unless it is their subject or the product uses it."""
        name = posixpath.splitext(path)[0]
        if any(name in posixpath.basename(test) for test in self.test_files):
            return False
        product = [p for p in self._blobs if p.endswith(_SOURCE) and p != path and not is_test_path(p)]
        uses = re.compile(rf"(?m)^.*\b(import|from|require)\b.*\b{re.escape(name)}\b")
        return bool(product) and not any(uses.search(self._text(p)) for p in product if p not in self.test_files)


def _arguments(script: str) -> Iterator[tuple[str, bool]]:
    """Each word of a script, and whether it is a program whose exit status counts."""
    for line in re.split(r"\n|&&|\|\||;", script):
        stages = line.split("|")
        for number, stage in enumerate(stages, 1):
            try:
                words = [word for word in shlex.split(stage) if not word.startswith("-") and "=" not in word]
            except ValueError:
                words = stage.split()
            for place, word in enumerate(words):
                runs = place == 0 or (bool(_INTERPRETER.fullmatch(words[place - 1])) and " -m " not in stage)
                yield word, runs and number == len(stages) and ">" not in stage


def _sections(table: dict[str, Any], tools: set[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if tools.intersection(re.split(r"[:.-]", key)) or (key == "scripts" and prefix.startswith("tool.")):
            yield prefix + key, value
        elif isinstance(value, dict) and "depend" not in key.lower():
            yield from _sections(value, tools, f"{prefix}{key}.")


def _doctests(data: bytes | None) -> list[bytes]:
    """Each block of examples, with its expected output."""
    blocks = re.findall(rb"(?m)^[ \t]*>>>.*(?:\n[ \t]*(?!\"\"\"|''')\S.*)*", data or b"")
    return [b" ".join(block.split()) for block in blocks]
