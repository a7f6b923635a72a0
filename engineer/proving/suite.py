"""Finds a repository's own test suite, the default for `--check`."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from common.git import git
from engineer.running.manifests import parse_settings
from engineer.running.rig import Rig
from engineer.running.worktree import blobs_of

_PREFIX = r"[^|;\n]*?"
# A runner, as the acceptance starts it, and the arguments that make it run everything.
_RUNNERS = {
    rf"{_PREFIX}(?<![\w-])py\.?test(?=\s|$)": "pytest",
    rf"{_PREFIX}-m unittest(?=\s|$)": "unittest",
    rf"{_PREFIX}(runtests\.py|manage\.py test|\bcargo test)(?=\s|$)": "",
    rf"{_PREFIX}\bgo test(?=\s|$)": "./...",
}
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_NODE_TEST = re.compile(r"(^|/)(test/.*|.*[._-]test|test-[^/]*)\.[cm]?js$")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "package.json", "Cargo.toml", "go.mod")


def default_check(rig: Rig, commit: str, accept: str) -> str:
    """The command, to be run where the acceptance is; empty if the repository shows no suite."""
    repo, subdir, blobs = rig.repo, rig.toolchain.subdir, blobs_of(rig.repo, commit)
    top = subdir if any(posixpath.join(subdir, name) in blobs for name in _PROJECT_FILES) else ""
    paths = [posixpath.relpath(path, top or ".") for path in blobs if path.startswith(top and top + "/")]
    up = posixpath.relpath(top or ".", subdir or ".")
    for pattern, rest in _RUNNERS.items():
        if found := re.match(pattern, accept):
            *steps, runner = found[0].split("&&")
            # A step that may fail at the base, such as a linter, would leave the baseline empty.
            kept = [step for step in steps if re.match(r"\s*(cd|source|\.|export) ", step)]
            return f"{'&&'.join([*kept, runner])} {_arguments(rest, accept, paths, up)}".strip()

    def text(name: str) -> str:
        return git(repo, "cat-file", "blob", f"{commit}:{posixpath.join(top, name)}") if name in paths else ""

    sites = rig.site_packages(commit)
    has_pytest = sites is None or any((site / "pytest").is_dir() for site in sites)
    python = "python3 -m pytest -q" if has_pytest else f"python3 -m unittest {_arguments('unittest', '', paths, '.')}"
    command = next(_by_convention(paths, text("package.json"), text("Makefile"), accept, python), "")
    return f"cd {up} && {command}" if command and up != "." else command


def _arguments(rest: str, accept: str, paths: list[str], up: str) -> str:
    if rest == "pytest":
        # Options that say how to run are kept; those that choose tests are not.
        kept = re.findall(r"(?<=\s)(?:-[cpo] \S+|--(?:import-mode|rootdir|ds)[= ]\S+)", accept)
        return " ".join(["-q", *kept, *([up] if up != "." else [])])
    if rest == "unittest":
        folder = next((name for name in ("tests", "test") if any(path.startswith(f"{name}/") for path in paths)), "")
        start = posixpath.normpath(posixpath.join(up, "" if f"{folder}/__init__.py" in paths else folder))
        return f"discover -s {shlex.quote(start)}"
    return rest


def _by_convention(paths: list[str], package_json: str, makefile: str, accept: str, python: str) -> Iterator[str]:
    package = parse_settings("package.json", package_json.encode(errors="replace"))
    script = package.get("scripts", {}).get("test", "") if isinstance(package, dict) else ""
    if script and "no test specified" not in script:
        yield "npm test"
    has_target = re.search(r"(?m)^test\s*:", makefile)
    if has_target and accept.startswith("make test"):
        yield "make test"
    if any(map(_NODE_TEST.search, paths)) and (package_json or "node" in accept):
        yield "node --test"
    if "tests/runtests.py" in paths:
        yield "python3 tests/runtests.py"
    if any(map(_PYTHON_TEST.search, paths)):
        yield python
    if has_target:
        yield "make test"
    yield from (
        command for name, command in (("Cargo.toml", "cargo test"), ("go.mod", "go test ./...")) if name in paths
    )
