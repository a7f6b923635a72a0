"""Reports pytest's tests."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator
from typing import Any


def attach(config_module: Any) -> None:
    config_module.default_plugins += (__name__,)


def pytest_addoption(parser: Any, pluginmanager: Any) -> None:
    report = importlib.import_module("quartet_report").Report.claim("pytest")
    if report:
        os.environ.pop("PYTEST_ADDOPTS", None)
        pluginmanager.register(_Plugin(report), "quartet")


class _Plugin:
    def __init__(self, report: Any) -> None:
        self._report = report
        self._root = ""
        self._errors: dict[str, BaseException] = {}

    def pytest_sessionstart(self, session: Any) -> None:
        self._root = str(session.config.rootdir)
        # One failure or one broken import must not hide the other tests.
        session.config.option.continue_on_collection_errors = True
        session.config.option.maxfail = 0

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        wanted = set(self._report.orders["only"])
        if wanted:
            items[:] = [item for item in items if item.nodeid in wanted]

    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        outcome: Any = yield
        result = outcome.get_result()
        if result.failed and getattr(result, "call", None) and result.call.excinfo:
            error = result.call.excinfo.value
            self._errors[result.nodeid] = error.__cause__ or error

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._fail("broken", report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._report.start(nodeid, self._file(nodeid))

    def pytest_runtest_call(self) -> Iterator[None]:
        self._report.trace(True)
        yield
        self._report.trace(False)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
        yield
        if call.excinfo:
            self._errors[item.nodeid] = call.excinfo.value

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._fail("failed", report)
        elif report.skipped or report.when == "call":
            self._report.write(event=report.outcome, test=report.nodeid)
        self._errors.pop(report.nodeid, None)

    def _fail(self, event: str, report: Any) -> None:
        error = self._errors.get(report.nodeid)
        self._report.fail(event, report.nodeid, report.longreprtext, error, self._file(report.nodeid))

    def _file(self, nodeid: str) -> str:
        return os.path.join(self._root, nodeid.split("::")[0])


# pytest is half imported when this loads, so its decorator is not there yet. This is the mark that it sets.
for _hook in (_Plugin.pytest_make_collect_report, _Plugin.pytest_runtest_call, _Plugin.pytest_runtest_makereport):
    _hook.__dict__["pytest_impl"] = {"hookwrapper": True}
