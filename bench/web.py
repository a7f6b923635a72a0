"""What the web page costs with a large plan: `python -m bench.web [NODES]`. It needs Playwright and Chromium."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import CDPSession, Page, sync_playwright

from common.messages.architect import Planned, TaskNode
from tests.support.crew import Crew
from tests.support.repos import Repo
from tests.web.conftest import FLAGS
from tests.web.records import record, submitted

_LAYER = 25


def plan(task: str, size: int) -> Iterator[TaskNode]:
    for at in range(size):
        deps = tuple(f"n{dep:06}" for dep in (at - _LAYER, at - _LAYER - 1) if dep >= 0)
        yield TaskNode(task=task, id=f"n{at:06}", name=f"step-{at}", spec=f"Job {at}.", acceptance_cmd="x", deps=deps)


@contextmanager
def timed(label: str, devtools: CDPSession) -> Iterator[None]:
    def busy_s() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    busy, began = busy_s(), time.monotonic()
    yield
    print(f"{label:<16}{1000 * (time.monotonic() - began):>9.0f}{1000 * (busy_s() - busy):>14.0f}")


def measure(page: Page, url: str, task: str, size: int) -> None:
    page.goto(f"{url}#new")
    page.get_by_label("Goal").wait_for()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    print(f"{f'{size:,} nodes':<16}{'wall ms':>9}{'page CPU ms':>14}")
    with timed("open the task", devtools):
        page.goto(f"{url}#{task}")
        page.locator(".inspector .spec").wait_for()
    with timed("choose a node", devtools):
        page.locator(".map i").nth(size // 2).click()
        page.locator(".inspector .spec", has_text=f"Job {size // 2}.").wait_for()
    with timed("idle for 3 s", devtools):
        page.wait_for_timeout(3000)


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        crew = Crew(Path(folder, "home"))
        task = submitted(crew, Repo(Path(folder, "project")))
        record(crew, *plan(task, size), Planned(task=task))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        with crew.popen("web") as server:
            try:
                measure(browser.new_page(), server.stdout.readline().strip(), task, size)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
