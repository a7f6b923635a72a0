"""A task as every tool gets it, and the judge of what a tool delivers."""

import shutil
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from msgspec import Struct

from bench.solve import jail, supplies
from common.gate.paths import is_test_path
from common.git import git

PYTEST = "python -m pytest -q"
_JUDGE_S = 120


class Task(Struct, frozen=True):
    name: str
    goal: str
    accept: str
    library: str  # `name==version` of the release that the files are laid over; empty for none
    files: dict[str, str]  # the bug or the stub, and the tests less those withheld
    pristine: dict[str, str]  # the tests in full, where they are not the release's
    test_file: str
    path: str  # where the fault is: only the bare loop is told these two
    function: str
    must_pass: tuple[str, ...]


def lay_out(folder: Path, library: str, files: dict[str, str]) -> Path:
    if library:
        shutil.copytree(supplies.source_release(library), folder)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8", newline="")
    return folder


def commit_all(folder: Path) -> None:
    git(folder, "init", "-q", "-b", "main")
    git(folder, "config", "user.name", "Bench")
    git(folder, "config", "user.email", "bench@example.org")
    (folder / ".git" / "info").mkdir(exist_ok=True)
    (folder / ".git" / "info" / "exclude").write_text("__pycache__/\n.pytest_cache/\n.aider*\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--no-gpg-sign", "-m", "Start")


def outcomes(folder: Path, command: str = PYTEST, seconds: float = _JUDGE_S) -> dict[str, bool]:
    """Whether each test passed, by pytest's id. Empty if the run gave no report, as after an early exit."""
    report = folder / ".report.xml"
    report.unlink(missing_ok=True)
    options = f"-p no:cacheprovider --tb=no -o junit_family=xunit1 --junitxml={report.name}"
    jail.run(["sh", "-c", f"{command} {options}"], folder, seconds, env={"PYTHONDONTWRITEBYTECODE": "1"})
    try:
        cases = list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return {}
    return {_test_id(case): not any(each.tag in ("failure", "error", "skipped") for each in case) for case in cases}


def judge(task: Task, delivered: dict[str, str]) -> tuple[bool, bool]:
    """Whether the delivered code passes the acceptance, and every pristine test. Changes to tests are dropped."""
    code = {path: text for path, text in delivered.items() if path.endswith(".py") and not is_test_path(path)}
    if not code:
        return False, False
    bug = {task.path: task.files[task.path]}
    with tempfile.TemporaryDirectory() as scratch:
        shown = outcomes(lay_out(Path(scratch, "shown"), task.library, task.files | code), task.accept)
        if not (shown and all(shown.values())):
            return False, False
        every = outcomes(lay_out(Path(scratch, "all"), task.library, task.pristine | bug | code))
    return True, all(map(every.get, task.must_pass))


def _test_id(case: ElementTree.Element) -> str:
    path = case.get("file", "")
    inside = case.get("classname", "").removeprefix(path.removesuffix(".py").replace("/", "."))
    return "::".join([path, *filter(None, inside.split(".")), case.get("name", "")])
