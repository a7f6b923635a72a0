"""Red for the right reason: a test that fails, and not a command that cannot run."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from common.context.clip import clip
from common.errors import SetupError
from common.gate.paths import is_test_path
from common.git import git
from engineer.proving.claim import Claim
from engineer.running.manifests import declared
from engineer.running.reports import Run
from engineer.running.rig import Rig
from engineer.running.worktree import blobs_of

_NO_MODULE = re.compile(r"(?:ModuleNotFoundError|ImportError|python[\d.]*): No module named '?([\w.]+)")
_NO_NODE_PACKAGE = re.compile(r"Cannot find (?:module|package) '([^./'][^']*)'")
_NO_PROGRAM = re.compile(
    r"(?m)^(?:\S*sh|make\S*|env|pyenv): (?:(?:line )?\d+: )?['‘]?([^\s:'’]+)['’]?: "  # noqa: RUF001
    r"(?:(?:command )?not found|No such file or directory|Permission denied)"
)
_NO_TARGET = re.compile(
    r"No rule to make target|No targets specified|Missing script|can't open file|Could not find '|Ran 0 tests"
    r"|error: unrecognized arguments|Start directory is not importable"
    r"|ERROR: (file or directory )?not found|sh: .*Syntax error:"
)
# A goal may well name one of these. It is never the module that the task is to write.
_WELL_KNOWN = re.compile(
    r"aiohttp|attrs?|boto3|bs4|click|cryptography|cv2|dateutil|django|dotenv|fastapi|flask|freezegun|httpx|hypothesis"
    r"|jinja2|lxml|matplotlib|mock|mypy|nox|numpy|pandas|PIL|psycopg2?|pydantic|pytest\w*|pytz|redis|requests|rich|ruff"
    r"|scipy|setuptools|six|sklearn|sqlalchemy|tensorflow|toml|torch|tox|tqdm|yaml"
)


def require_runnable(rig: Rig, commit: str, claim: Claim, run: Run) -> None:
    """Raise if the acceptance's result says nothing about the code."""
    command, tail = f"`{claim.accept}`", clip(run.output.strip(), 200)
    text = "\n".join(each.error or each.text for each in claim.failures(run)) if run.results else run.output
    if run.exit_code == 0 and (run.results or not run.runner):
        return
    if (program := _NO_PROGRAM.search(run.output)) and not run.failures and not _to_write(program[1], claim):
        raise SetupError(f"{command} needs the program `{program[1]}`, which was not found", _install_hint(rig))
    for name in _missing_packages(rig, commit, claim, run, text):
        if _in_repository(rig, commit, name):
            raise SetupError(
                f"{command} cannot import `{name}`, although it is in this repository",
                "run the tests with `python -m pytest`, or install the project in its environment (`pip install -e .`)",
            )
        raise SetupError(
            f"{command} needs the package `{name}`, which is not installed",
            f"{_install_hint(rig)}; if the task is to write `{name}`, name it in the goal",
        )
    if run.results or run.broken or run.timed_out or "while loading conftest" in run.output:
        return
    if run.runner or _NO_TARGET.search(run.output):
        raise SetupError(f"{command} ran no test:\n{tail}", "check the paths and names in the command")


def is_red(claim: Claim, run: Run) -> bool:
    if share := claim.share(run):
        return not share <= run.having("passed")
    return bool(run.exit_code or run.failures)


def _install_hint(rig: Rig) -> str:
    if rig.toolchain.setup:
        return "have `--setup` install it"
    return "activate the project's environment, or build one with `--setup CMD`"


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<![\w-]){re.sub(r'[-_]', '[-_]', name.replace('.', '[.]'))}(?![\w-])", text))


def _to_write(program: str, claim: Claim) -> bool:
    return "/" in program and not program.startswith("/") and PurePosixPath(program).name in claim.spec


def _missing_packages(rig: Rig, commit: str, claim: Claim, run: Run, text: str) -> Iterator[str]:
    asked = " ".join((claim.spec, *claim.files))
    # With its own environment, a task may be the one that adds a dependency.
    addable = asked if rig.toolchain.setup else ""
    for name in _NO_NODE_PACKAGE.findall(run.output):
        if name not in addable:
            yield name
    for module in dict.fromkeys(_NO_MODULE.findall(text)):
        top = module.split(".")[0]
        paths = [PurePosixPath(path) for path in blobs_of(rig.repo, commit)]
        if "." in module and any(top in path.parts for path in paths):
            continue
        if _names(addable, top):
            continue
        needs = " ".join(line for lines in declared(rig.repo, commit).values() for line in lines)
        uninstalled = _in_repository(rig, commit, top)
        third_party = _WELL_KNOWN.fullmatch(top) or _names(needs, top)
        if third_party or uninstalled or not (_names(asked, top) or _is_the_subject(rig, commit, top, run, paths)):
            yield top


def _in_repository(rig: Rig, commit: str, module: str) -> bool:
    """Whether it is a top-level module here, and not just a namesake inside a package."""
    blobs = blobs_of(rig.repo, commit)
    found = (re.fullmatch(rf"(.*/|){module}(/__init__)?\.py", path) for path in blobs if module in path)
    return any(each and f"{each[1]}__init__.py" not in blobs for each in found)


def _is_the_subject(rig: Rig, commit: str, module: str, run: Run, paths: list[PurePosixPath]) -> bool:
    """Whether a test is named after the module, or takes names from it and from nothing else in the repository."""
    own = {part for path in paths if path.suffix == ".py" for part in (path.stem, path.parts[0], path.parent.name)}
    for path in (path for path in blobs_of(rig.repo, commit) if is_test_path(path) and path in run.output):
        if PurePosixPath(path).stem in (f"test_{module}", f"{module}_test"):
            return True
        source = git(rig.repo, "cat-file", "blob", f"{commit}:{path}")
        if re.search(rf"(?m)^\s*from {module}\b", source):
            return own.isdisjoint(re.findall(r"(?m)^\s*(?:from|import) (\w+)", source))
    return False
