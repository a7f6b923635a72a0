"""Test ids and outcomes, from the probe's lines or from JUnit XML."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import msgspec
from msgspec import Struct

from common.runs import Failure, Frame

Result = Literal["passed", "skipped", "failed"]
_WORSE = ("passed", "skipped", "failed")
MAX_REPORT_BYTES = 256 << 20


class Run(Struct, kw_only=True):
    """One run of a command on one tree."""

    exit_code: int
    output: str
    duration_s: float
    timed_out: bool = False
    traced: bool = False  # its failures say which functions they reached
    runner: str = ""  # empty for an opaque command
    results: dict[str, Result] = {}
    files: dict[str, str] = {}  # each test's file, where it is known
    failures: list[Failure] = []
    broken: list[str] = []  # what could not be collected; these are among the failures too
    reads: list[tuple[str, str]] = []  # (a file, the source file that opened it)
    writes: list[tuple[str, str]] = []
    touched: list[str] = []  # tracked files that the run wrote to
    lines: list[tuple[str, dict[str, list[int]]]] = []  # if ordered: (a test, the lines that it ran in each file)
    unmet: dict[str, str] = {}  # if ordered: each example that does not hold, with what happened instead

    def having(self, result: Result) -> set[str]:
        return {test for test, its in self.results.items() if its == result}

    def record(self, test: str, result: Result) -> None:
        """A test that is reported twice keeps its worse result."""
        self.results[test] = max(result, self.results.get(test, "passed"), key=_WORSE.index)


class _Line(Struct):
    event: Literal[
        "runner", "started", "read", "wrote", "loaded", "ran", "example", "broken", "passed", "skipped", "failed"
    ]
    test: str
    file: str = ""
    error: str = ""
    text: str = ""
    frames: tuple[Frame, ...] = ()
    reached: tuple[Frame, ...] = ()
    lines: dict[str, list[int]] = {}


def _contents(path: Path) -> bytes:
    """Code under test made this file, so it may be a link, a pipe or huge."""
    plain = path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_REPORT_BYTES
    return path.read_bytes() if plain else b""


def read_probe(path: Path, run: Run) -> None:
    decoder = msgspec.json.Decoder(_Line)
    started = []
    for data in _contents(path).splitlines():
        try:
            line = decoder.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
        if line.event == "runner":
            run.runner = line.test
        elif line.event in ("read", "wrote"):
            (run.reads if line.event == "read" else run.writes).append((line.file, line.test))
        elif line.file:
            run.files[line.test] = line.file
        if line.event in ("failed", "broken"):
            run.failures.append(Failure(line.test, line.error, line.text, line.frames, line.reached))
        match line.event:
            case "started":
                started.append(line.test)
            case "ran":
                run.lines.append((line.test, line.lines))
            case "example" if line.error:
                run.unmet[line.test] = line.error
            case "example":
                run.unmet.pop(line.test, None)
            case "broken":
                run.broken.append(line.test)
            case "passed" | "skipped" | "failed":
                run.record(line.test, line.event)
    for test in started:
        if test not in run.results:
            run.record(test, "failed")
            run.failures.append(Failure(test, "the test timed out" if run.timed_out else "the test never finished"))


def read_junit(paths: Iterable[Path], run: Run) -> None:
    for path in paths:
        try:
            root = ElementTree.fromstring(_contents(path))
        except (ElementTree.ParseError, ValueError, LookupError):
            continue
        if root.tag in ("testsuite", "testsuites"):
            run.runner = "junit"
            for case in root.iter("testcase"):
                _read_case(case, run)


def _read_case(case: ElementTree.Element, run: Run) -> None:
    test = "::".join(filter(None, (case.get("classname"), case.get("name"))))
    fault = next((child for child in case if child.tag in ("failure", "error")), None)
    if fault is None:
        run.record(test, "passed" if case.find("skipped") is None else "skipped")
        return
    run.failures.append(Failure(test, fault.get("message", ""), (fault.text or "")[-8000:]))
    if fault.get("message") == "collection failure":
        run.broken.append(test)
    else:
        run.record(test, "failed")
