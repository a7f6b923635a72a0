"""The files that an attempt may not change: tests, what they rest on, and whatever steers the runner."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from common.gate.paths import is_test_path
from common.git import git_paths
from engineer.proving.claim import Claim, listed
from engineer.proving.commands import CHECKER_NAME, SOURCE, Calls
from engineer.running.manifests import is_manifest, parse_settings
from engineer.running.reports import Run

DATA = (".json", ".txt", ".csv", ".tsv", ".yaml", ".yml", ".xml", ".out", ".golden", ".dat", ".jsonl")
_STEERING = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|(site|user)customize(\.py|/.*)|[^/]*\.pth"
    r"|\.coveragerc|(jest|vitest|karma|playwright|ava)\.(config|setup|conf|workspace)\.[^/]*|\.mocharc[^/]*|\.npmrc"
    r"|\.env|\.python-version|\.git(attributes|modules)|\.lfsconfig|\.worktreeinclude|quartet\.toml|pyvenv\.cfg"
    r"|(\.husky|\.githooks|\.cargo|node_modules|__pycache__|[^/]*\.(egg|dist)-info)/.*|[^/]*\.(pyc|so)"
    r"|\.pre-commit-config\.yaml)$"
)
_MAKEFILE = re.compile(r"(^|/)((GNUm|m|M)akefile|[^/]*\.mk|[Jj]ustfile|Taskfile\.ya?ml)$")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "package.json")
_RUNNER_SECTIONS = ("pytest", "pytest11", "coverage", "tox", "jest", "mocha", "ava", "poe", "taskipy")
_LINTERS = frozenset({"mypy", "ruff", "flake8", "pylint", "pyright", "black", "isort"})
_HELPER_NAME = re.compile(r"(?i)helper|fixture|test_?(util|lib)|expect|golden|cases|oracle|assert|check|support")
_SKIP = re.compile(r"(?i)\b(importorskip|skip|skipif|skipunless|skiptest|xfail)\b")
_FIXED_SKIP = re.compile(
    r"(?i)@[\w.]*\.(skip|xfail)\b(?!\(\s*[^\sr\"'])|skip(if|unless)\(\s*(not )?(sys|os|platform)\."
)


def steers_the_runner(path: str) -> bool:
    return bool(_STEERING.search(path))


def opened_by_tests(run: Run) -> set[str]:
    """Files that the tests' own code opened, and not the code under test."""
    tests = set(run.files.values())
    return {path for path, reader in run.reads if is_test_path(reader) or reader in tests if not is_manifest(path)}


class Frozen:
    def __init__(
        self, claim: Claim, blobs: Mapping[str, str], read: Callable[[str], bytes | None], subdir: str, run: Run
    ) -> None:
        """`blobs` and `read` give the tree before the change, and `run` the acceptance on that tree."""
        self._claim, self._blobs, self._read, self._run = claim, blobs, read, run
        self._calls = Calls(blobs, read)
        for command in (claim.accept, claim.check):
            self._calls.follow(command, subdir)
        self._words = self._calls.words
        inferred = {*self._calls.files, *self._rested_on()}
        self._resting = {*self.test_files, *(path for path in inferred if not listed(path, claim.files))}
        settings = (self._text(name) for name in ("pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini"))
        self._runs_doctests = any("doctest" in text for text in (*self._words, *settings))
        # Files whose skips are unconditional or depend on the platform, so that no edit can bring one about.
        self.fixed_skips = {path for path in self.test_files if not _SKIP.search(_FIXED_SKIP.sub("", self._text(path)))}

    def __call__(self, path: str) -> bool:
        """Whether no change at all is allowed to this path."""
        if listed(path, self._claim.test_changes):
            return False
        if steers_the_runner(path) or self._configures_a_tool(posixpath.basename(path)):
            return True
        if _MAKEFILE.search(path) and self._words & {"make", "just", "task"}:
            return True
        return path in self._blobs and (is_test_path(path) or path in self._resting)

    def why_not(self, path: str, new: bytes | None) -> str | None:
        """Why this content may not be written, if it may not."""
        if self(path):
            return "is frozen: tests, their data and the runner's settings must not change. Change the code under test"
        if listed(path, self._claim.test_changes):
            return None
        old = self._read(path)
        if self._runner_keys(path, old) != self._runner_keys(path, new):
            return "holds settings of the test runner, and those must not change"
        if self._runs_doctests and not set(_doctests(old)) <= set(_doctests(new)):
            return "holds doctests, and those must not change"
        return None

    @cached_property
    def test_files(self) -> list[str]:
        """The acceptance's own tests. A module that the runner collected for its doctests is code under test."""
        reported = set(self._run.files.values())
        tests = {path for path in reported if is_test_path(path) or not _doctests(self._read(path))}
        scripts = {path for path in self._calls.files if path.endswith(SOURCE) and not listed(path, self._claim.files)}
        return sorted((tests or scripts) & self._blobs.keys())

    def _text(self, path: str) -> str:
        return (self._read(path) or b"").decode(errors="replace")

    def _configures_a_tool(self, name: str) -> bool:
        tool = re.fullmatch(r"\.?(mypy|ruff|flake8|pylint|pyright|eslint|prettier|ts)(rc|\.?config)?(\.\w+)?", name)
        return bool(tool and not name.endswith(".py") and {tool[1], tool[1] + "c"} & self._words)

    def _runner_keys(self, path: str, data: bytes | None) -> Any:
        if posixpath.basename(path) not in _SHARED_SETTINGS:
            return None
        settings = parse_settings(path, data)
        if not isinstance(settings, dict):
            return settings
        found = dict(_sections(settings, {*_RUNNER_SECTIONS, *(self._words & _LINTERS)}))
        if path.endswith("package.json") and self._words & {"npm", "yarn", "pnpm"}:
            found["scripts"] = settings.get("scripts")
        return found

    def _rested_on(self) -> Iterator[str]:
        """Data and helpers that lie outside the usual folders."""
        yield from opened_by_tests(self._run)
        text = "\n".join(map(self._text, self.test_files))
        named = {posixpath.basename(word) for word in re.findall(r"""["'`]([^"'`\n]+)["'`]""", text)}
        imported = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^.*\b(?:import|require)\b.*", text))))
        # Where the probe cannot see what is opened, any data file that a test names counts.
        unseen = self._run.runner not in ("pytest", "unittest") or not self._words.isdisjoint({"-n", "--parallel"})
        for path in self._blobs:
            name = posixpath.basename(path)
            if not path.endswith(SOURCE):
                if name in named and ((unseen and path.endswith(DATA)) or _HELPER_NAME.search(path)):
                    yield from () if is_manifest(path) else (path,)
            elif posixpath.splitext(name)[0] in imported and not is_test_path(path) and self._is_helper(path):
                yield path

    def _is_helper(self, path: str) -> bool:
        """Whether a module that the tests import serves only them."""
        folder, name = posixpath.split(posixpath.splitext(path)[0])
        beside_tests = CHECKER_NAME.search(folder) and folder in map(posixpath.dirname, self.test_files)
        subject = any(name in posixpath.basename(test) for test in self.test_files)
        if subject or not (beside_tests or _HELPER_NAME.search(name) or _HELPER_NAME.match(folder)):
            return False
        others = (p for p in self._blobs if p.endswith(SOURCE) and p != path and p not in self.test_files)
        product = [p for p in others if not is_test_path(p)]
        if f"{folder}/__init__.py" in product and not (beside_tests or _HELPER_NAME.match(folder)):
            return False  # it is shipped with a package
        uses = re.compile(rf"\b(import|from|require)\b.*\b{re.escape(name)}\b")
        return bool(product) and not any(uses.search(self._text(p)) for p in product)


def _sections(table: dict[str, Any], tools: set[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if tools.intersection(re.split(r"[:.-]", key)) or (key == "scripts" and prefix.startswith("tool.")):
            yield prefix + key, value
        elif isinstance(value, dict) and "depend" not in key.lower():
            yield from _sections(value, tools, f"{prefix}{key}.")


def _doctests(data: bytes | None) -> list[bytes]:
    """Each block of examples, with its expected output."""
    blocks = re.findall(rb"(?m)^[ \t]*>>>.*(?:\n[ \t]*(?!\"\"\"|'''|```)\S.*)*", data or b"")
    return [b" ".join(block.split()) for block in blocks]


def undeclared_changes(repo: str, old: str, new: str, claims: Sequence[Claim], paths: set[str]) -> set[str]:
    """Those of the files that were there and have changed, though no claim names them."""
    if not paths:
        return set()
    declared = [path for claim in claims for path in (*claim.test_changes, *claim.files)]
    changed = git_paths(repo, "diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=a", old, new)
    return {path for path in paths.intersection(changed) if not listed(path, declared)}
