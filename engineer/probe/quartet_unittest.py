"""Reports unittest's tests, under any runner that is built on TextTestRunner, such as Django's."""

from __future__ import annotations

import importlib
import sys
import traceback
from typing import Any

_EVENTS = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}


def attach(runner_module: Any) -> None:
    make_result = runner_module.TextTestRunner._makeResult

    def make_watched_result(runner: Any) -> Any:
        result = make_result(runner)
        report = importlib.import_module("quartet_report").Report.claim("unittest")
        if report:
            for method in ("startTest", *_EVENTS):
                setattr(result, method, _watched(report, method, getattr(result, method)))
        return result

    runner_module.TextTestRunner._makeResult = make_watched_result


def _watched(report: Any, method: str, original: Any) -> Any:
    def record(test: Any, *details: Any) -> Any:
        report.trace(False)
        _record(report, method, test, details[-1] if details else None)
        result = original(test, *details)
        report.trace(method in ("startTest", "addSubTest"))
        return result

    return record


def _record(report: Any, method: str, test: Any, detail: Any) -> None:
    # These stand in for a module that could not be imported, or a class that could not be set up.
    stand_in = type(test).__name__ in ("_FailedTest", "_ErrorHolder")
    if method == "startTest":
        if not stand_in:
            report.start(test.id(), getattr(sys.modules.get(type(test).__module__), "__file__", None) or "<none>")
    elif _EVENTS[method] != "failed":
        report.write(event=_EVENTS[method], test=test.id())
    elif detail or method != "addSubTest":
        text = "".join(traceback.format_exception(*detail)) if detail else "unexpected success"
        report.fail("broken" if stand_in else "failed", test.id(), text, detail[1] if detail else None)
