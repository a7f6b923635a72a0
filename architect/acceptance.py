"""Where a planned node's tests go, and the command that runs them. A model never writes a command."""

import json
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterable

from common.errors import SetupError
from common.gate.paths import is_test_path
from common.git import git_bytes
from common.state.task import Task

_CHANGE_OF_FOLDER = re.compile(r"cd ([\w./-]+) && ")
_PYTEST = re.compile(r"(?:^|(?<=then ))(?:[\w./=-]+ )*?(?:[\w./-]*/)?pytest(?= |$)")
# These say how to run, where the rest may choose which tests.
_PYTEST_SETTINGS = re.compile(r"(?<= )(?:-[cpo] \S+|--(?:import-mode|rootdir|ds)[= ]\S+)")
_UNITTEST = re.compile(r"(?:[\w./=-]+ )*?-m unittest(?= |$)")
_DISCOVERY = re.compile(r" discover (?:-\w+ )*?-s ([\w./-]+)(?: -t \S+)?")
# With a loader or a build step, a test file may not run by itself.
_PLAIN_NODE = re.compile(r"node --test(?: (?!-)(?!\S*\.[cm]?ts)[^ &|;]+)*")
_NODE_SUFFIXES = (".js", ".mjs", ".cjs")


class Runner:
    """Runs one new test file where the check is pytest, unittest or `node --test`, and else the whole check."""

    def __init__(self, task: Task, paths: Iterable[str]) -> None:
        self.check = task.survey.check if task.survey else ""
        moves = _CHANGE_OF_FOLDER.match(self.check)
        self._prefix = moves[0] if moves else ""
        self._subdir = posixpath.normpath(posixpath.join(task.spec.toolchain.subdir, moves[1] if moves else ""))
        self._taken = {*paths, *(node.plan.test_file for node in task.nodes.values() if node.state != "superseded")}
        self._here = [path for path in self._taken if path and not self._relative(path).startswith("../")]
        self._command, self._pattern = self._choose(self._behind_npm(task) or self.check.removeprefix(self._prefix))

    @property
    def names_files(self) -> bool:
        """Whether it knows where new tests go. If not, the model must say."""
        return bool(self._command)

    def _relative(self, path: str) -> str:
        return posixpath.relpath(f"/{path}", f"/{self._subdir}")

    def new_file(self, name: str, proposed: str) -> str:
        if self._command:
            stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_").removeprefix("test_")[:60] or "node"
            stems = (stem if number == 1 else f"{stem}_{number}" for number in range(1, len(self._taken) + 2))
            # pytest cannot import two test files of one name, even from different folders.
            names = {posixpath.basename(path) for path in self._taken}
            file = next(file for each in stems if (file := self._pattern.format(each)) not in names)
            proposed = posixpath.normpath(f"{self._folder()}/{file}")
        elif proposed in self._taken or not is_test_path(proposed) or {"..", ".git", ""} & {*proposed.split("/")}:
            raise SetupError(f"node {name!r}: {proposed!r} is not a new test file", "give one as `test_file`")
        self._taken.add(proposed)
        return proposed

    def command(self, test_file: str) -> str:
        file = shlex.quote(self._relative(test_file))
        folder, name = posixpath.split(self._relative(test_file))
        if (found := _DISCOVERY.search(self.check)) and posixpath.normpath(found[1]) == folder:
            # Only discovery puts the folder on the import path, where `test` is otherwise Python's own package.
            file = f"{found[0].strip()} -p {shlex.quote(name)}"
        return f"{self._prefix}{self._command} {file}" if self._command else self.check

    def _behind_npm(self, task: Task) -> str:
        """The script that `npm test` runs, if it is no more than `node --test`."""
        manifest = posixpath.normpath(f"{self._subdir}/package.json")
        if self.check.removeprefix(self._prefix) not in ("npm test", "npm run test") or manifest not in self._taken:
            return ""
        try:
            package = json.loads(git_bytes(task.spec.toolchain.repo, "cat-file", "blob", f"{task.tip}:{manifest}"))
        except ValueError:
            return ""
        match package:
            case {"scripts": {"test": str(script), **others}} if "pretest" not in others:
                return script if _PLAIN_NODE.fullmatch(script) else ""
        return ""

    def _choose(self, check: str) -> tuple[str, str]:
        if found := _PYTEST.search(check):
            return " ".join(
                [found[0], "-q", *_PYTEST_SETTINGS.findall(re.split("[;&|]", check[found.end() :])[0])]
            ), "test_{}.py"
        if found := _UNITTEST.match(check):
            return found[0], "test_{}.py"
        suffixes = Counter(posixpath.splitext(path)[1] for path in self._here)
        scripts = max(_NODE_SUFFIXES, key=lambda suffix: suffixes[suffix])
        if check.startswith("node --test") or (not self.check and suffixes[scripts] > suffixes[".py"]):
            return "node --test", "{}.test" + scripts
        if not self.check and suffixes[".py"]:
            return "python3 -m pytest -q", "test_{}.py"
        if not self.check:
            hint = "give the command that runs them with --check, or a failing one with --accept"
            raise SetupError("there is no known way to run this repository's tests", hint)
        return "", ""

    def _folder(self) -> str:
        suffix = posixpath.splitext(self._pattern)[1]
        tests = [path for path in self._here if path.endswith(suffix) and is_test_path(posixpath.basename(path))]
        folders = Counter(posixpath.dirname(path) or "." for path in sorted(tests) if not path.endswith("conftest.py"))
        default = f"{self._subdir}/{'tests' if suffix == '.py' else 'test'}"
        return max(folders, key=lambda folder: (folders[folder], -len(folder)), default=default)
