"""Finds a repository's own test suite, the default for `--check`."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from common.errors import SetupError
from common.git import git
from engineer.proving.claim import Claim
from engineer.proving.red import require_runnable
from engineer.running.manifests import parse_settings
from engineer.running.rig import Rig
from engineer.running.worktree import blobs_of

_UP_TO = r"""(?:[^|;\n"']|"[^"]*"|'[^']*')*?"""  # the start of a command, outside quotes
_PYTEST = re.compile(rf"{_UP_TO}(?<![\w-])py\.?test(?=\s|$)")
_UNITTEST = re.compile(rf"{_UP_TO}-m unittest(?=\s|$)")
_WHOLE = re.compile(rf"{_UP_TO}(runtests\.py|manage\.py test|\bcargo test|\bgo test)(?=\s|$)")
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_NODE_TEST = re.compile(r"(^|/)(test/.*|.*[._-]test|test-[^/]*)\.[cm]?js$")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "package.json", "Cargo.toml", "go.mod")


def default_check(rig: Rig, commit: str, accept: str) -> str:
    """The command, to be run where the acceptance is; empty if the repository shows no suite that runs."""
    project = _Project(rig, commit)
    if found := _PYTEST.match(accept):
        # Options that say how to run are kept; those that choose tests are not.
        kept = re.findall(r"(?<=\s)(?:-[cpo] \S+|--(?:import-mode|rootdir|ds)[= ]\S+)", accept[found.end() :])
        return " ".join([_runner(found[0]), "-q", *kept, *([project.up] if project.up != "." else [])])
    if found := _WHOLE.match(accept):
        return _runner(found[0]) + (" ./..." if found[1] == "go test" else "")
    return _most_thorough(rig, commit, project, list(dict.fromkeys(project.guesses(accept))))


def _runner(start: str) -> str:
    """The runner as the acceptance starts it. A step that may fail, such as a linter, would empty the baseline."""
    *steps, runner = start.split("&&")
    return "&&".join([*(step for step in steps if re.match(r"\s*(cd|source|\.|export) ", step)), runner]).strip()


def _most_thorough(rig: Rig, commit: str, project: "_Project", guesses: list[str]) -> str:
    """A guess may find few of the tests or none, so each is tried."""
    reach: dict[str, int] = {}
    for command in guesses:
        run = rig.test(commit, command, baseline=True)
        try:
            if not run.results and not run.broken:
                require_runnable(rig, commit, Claim(spec="", accept=command), run)
        except SetupError:
            if not run.runner:
                continue
        reach[command] = len(run.results) if run.runner else 1
        if run.results and len(set(run.files.values())) >= len(project.python_tests):
            break
    return max(reach, key=reach.__getitem__, default="")


class _Project:
    """The folder that holds the project: where the user stands if that has its own manifest, else the root."""

    def __init__(self, rig: Rig, commit: str) -> None:
        self._rig, self._commit = rig, commit
        subdir, blobs = rig.toolchain.subdir, blobs_of(rig.repo, commit)
        self._top = subdir if any(posixpath.join(subdir, name) in blobs for name in _PROJECT_FILES) else ""
        prefix = posixpath.join(self._top, "")
        self._paths = [path.removeprefix(prefix) for path in blobs if path.startswith(prefix)]
        self.python_tests = list(filter(_PYTHON_TEST.search, self._paths))
        self.up = posixpath.relpath(self._top or ".", subdir or ".")

    def guesses(self, accept: str) -> Iterator[str]:
        if found := _UNITTEST.match(accept):
            yield from self._unittest(_runner(found[0]), re.findall(r"\s(-[stp] \S+)", accept))
        variables = "".join(re.findall(r"^(?:\w+=\S+ )*", accept))
        for command in self._by_convention(accept):
            yield (f"cd {self.up} && " if self.up != "." else "") + variables + command

    def _unittest(self, runner: str, options: list[str]) -> Iterator[str]:
        yield " ".join([runner, "discover", *options])
        # Discovery does not enter a folder that has no __init__.py.
        for folder in {"tests", "test"} & {path.split("/")[0] for path in self.python_tests}:
            yield f"{runner} discover -s {shlex.quote(posixpath.normpath(posixpath.join(self.up, folder)))}"
        yield f"{runner} $(git ls-files ':(glob)**/test_*.py')"

    def _by_convention(self, accept: str) -> Iterator[str]:
        package = parse_settings("package.json", self._text("package.json").encode(errors="replace"))
        script = package.get("scripts", {}).get("test", "") if isinstance(package, dict) else ""
        if script and "no test specified" not in script:
            yield "npm test"
        has_target = re.search(r"(?m)^test\s*:", self._text("Makefile"))
        if has_target and accept.startswith("make"):
            yield "make test"
        if any(map(_NODE_TEST.search, self._paths)) and (package or "node" in accept):
            yield "node --test"
        if "tests/runtests.py" in self._paths:
            yield "python3 tests/runtests.py"
        elif self.python_tests:
            yield "python3 -m pytest -q"
            yield from self._unittest("python3 -m unittest", [])
        if has_target:
            yield "make test"
        for manifest, command in (("Cargo.toml", "cargo test"), ("go.mod", "go test ./...")):
            if manifest in self._paths:
                yield command

    def _text(self, name: str) -> str:
        path = posixpath.join(self._top, name)
        return git(self._rig.repo, "cat-file", "blob", f"{self._commit}:{path}") if name in self._paths else ""
