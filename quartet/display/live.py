"""The lines at the foot of a terminal that show what is happening now."""

import sys
import time
from collections import Counter
from itertools import islice

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from common.state.task import Task
from quartet.display import story, words
from quartet.terminal import Line, has_colour, one_line, render

_MOST_ROWS = 8


class Footer:
    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, color_system="standard" if has_colour(sys.stderr) else None)
        self._spinner = Spinner("dots")
        self._live: Live | None = None

    def print(self, lines: list[Line]) -> None:
        self._console.print(Text.from_ansi("\n".join(render(line, colour=True) for line in lines)), soft_wrap=True)

    def draw(self, task: Task, streamed: dict[str, str], notice: str) -> None:
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        writing = {call.asked.caller: streamed.get(call_id, "") for call_id, call in task.calls.items()}
        rows = [_doing(task, each, writing) for each in islice({**task.running, **writing}, _MOST_ROWS)]
        if landing := sum(map(task.may_land, task.merging)):
            rows.append(f"checking and merging {words.count(landing, 'change')}")
        if not task.survey and task.active:
            rows.append("setting up, and running the tests at the base")
        states = Counter(node.state for node in task.nodes.values())
        nodes = f"{states['done']}/{len(task.nodes) - states['superseded']} nodes, " if task.nodes else ""
        spent = f"{nodes}{words.duration(task.elapsed_s(time.time()))}, {words.spend(task)}"
        self._spinner.update(text=Text.assemble((task.state, "bold"), f"  {spent}", ("  " + notice, "yellow")))
        lines = (Text(f"  {one_line(row, 300)}", style="dim", no_wrap=True, overflow="ellipsis") for row in rows)
        self._live.update(Group(self._spinner, *lines), refresh=True)

    def hide(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


def _doing(task: Task, worker: str, writing: dict[str, str]) -> str:
    if worker not in writing:
        return f"{story.name(task, worker)}: reading and testing"
    return (
        f"{story.name(task, worker)}: {'writing: …' + writing[worker] if writing[worker] else 'waiting for the model'}"
    )
