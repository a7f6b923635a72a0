"""Writes what each test did, one JSON line for each event."""

from __future__ import annotations

import atexit
import importlib
import json
import os
import re
import sys
import traceback
from typing import Any

_MAX_TEXT = 8000
_MAX_REACHED = 200
# Following lines slows a test tenfold, so a long one is followed only this far.
_MAX_STEPS = 200_000


class Report:
    """Only the outermost runner reports: it takes the variables, so a runner that a test starts finds none."""

    @classmethod
    def claim(cls, runner: str) -> Report | None:
        path = os.environ.pop("QUARTET_REPORT", None)
        return cls(path, runner) if path else None

    def __init__(self, path: str, runner: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._root = os.environ.pop("QUARTET_ROOT") + os.sep
        with open(os.environ.pop("QUARTET_ORDERS"), encoding="utf-8") as file:
            self.orders = json.load(file)
        self._test, self._steps = "", 0
        self._ran: dict[str, set[int]] = {}
        self._paths: dict[str, str] = {}
        self._entered: dict[Any, None] = {}
        self._opened: set[tuple[str, str, str]] = set()
        # Tests replace these with fakes, so hold on to the real ones.
        self._write, self._encode, self._absolute = os.write, json.JSONEncoder().encode, os.path.abspath
        self.write(event="runner", test=runner)
        sys.addaudithook(self._audit)
        if self.orders["examples"]:
            atexit.register(importlib.import_module("quartet_examples").try_all, self)

    def write(self, **record: Any) -> None:
        self._write(self._fd, (self._encode(record) + "\n").encode())

    def relative(self, filename: str) -> str:
        """The path inside the repository, or nothing for an installed package or any other file."""
        if filename not in self._paths:
            path = self._absolute(filename)
            ours = path.startswith(self._root) and "site-packages" not in path and not filename.startswith("<")
            self._paths[filename] = path[len(self._root) :] if ours else ""
        return self._paths[filename]

    def start(self, test: str, filename: str) -> None:
        self.write(event="started", test=test, file=self.relative(filename))
        self._entered = {}
        self._test, self._steps = test, _MAX_STEPS if self.orders["lines"] else 0

    def trace(self, on: bool) -> None:
        # A coverage tool or a debugger keeps its own tracer.
        if (self.orders["trace"] or self.orders["lines"]) and sys.gettrace() in (None, self._enter):
            sys.settrace(self._enter if on else None)
        if self._ran and not on:
            ran, self._ran = self._ran, {}
            self.write(event="ran", test=self._test, lines={path: list(lines) for path, lines in ran.items()})

    def fail(self, event: str, test: str, text: str, error: BaseException | None, filename: str = "") -> None:
        stack = list(traceback.walk_tb(error.__traceback__)) if error else []
        frames = [self._frame(frame.f_code, line) for frame, line in stack]
        if not any(frame[0] for frame in frames):  # unittest keeps a failed import only as text
            found = re.findall(r'File "(.+)", line (\d+), in (.+)', text)
            frames = [(self.relative(path), int(line), name) for path, line, name in found]
        frames = [frame for frame in frames if frame[0]]
        reached = [self._frame(code, code.co_firstlineno) for code in list(self._entered)]
        self.write(
            event=event,
            test=test,
            file=self.relative(filename) if filename else frames[0][0] if event == "broken" and frames else "",
            error=_clip("".join(traceback.format_exception_only(type(error), error)).strip() if error else ""),
            text=_clip(text),
            frames=frames[-_MAX_REACHED:],
            reached=[frame for frame in reached if frame[0] and "<" not in frame[2]][:_MAX_REACHED],
        )

    def _frame(self, code: Any, line: int | None) -> tuple[str, int, str]:
        return self.relative(code.co_filename), line or 0, getattr(code, "co_qualname", code.co_name)

    def _enter(self, frame: Any, event: str, argument: Any) -> Any:
        self._entered[frame.f_code] = None
        return self._step if self._steps > 0 and self.relative(frame.f_code.co_filename) else None

    def _step(self, frame: Any, event: str, argument: Any) -> Any:
        self._ran.setdefault(self._paths[frame.f_code.co_filename], set()).add(frame.f_lineno or 0)
        self._steps -= 1
        frame.f_trace_lines = self._steps > 0
        return self._step

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = self.relative(os.fsdecode(arguments[0]))
        if not path or path.endswith((".py", ".pyc")):
            return
        callers = (self.relative(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe()))
        caller = next(filter(None, callers), "")
        use = "wrote" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "read"
        if caller and (use, path, caller) not in self._opened:
            self._opened.add((use, path, caller))
            self.write(event=use, test=caller, file=path)


def _clip(text: str) -> str:
    text = text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT // 2] + "\n[...]\n" + text[-_MAX_TEXT // 2 :]
    return text.encode(errors="replace").decode()
