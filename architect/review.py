"""The review after each task, the only writer of long-term memory.

It keeps only what the journal shows to have worked, in the words that it had then. That needs no
model, so a review costs no tokens and cannot invent a lesson. Most tasks leave nothing.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import partial

from common.bus.blobs import Blobs, write_atomically
from common.bus.journal import Journal
from common.context.clip import clip
from common.errors import SetupError
from common.home import Home
from common.ids import derived_id
from common.memory.store import Entry, EntryKind, Evidence, Memory, Summary, editing, memory_file
from common.messages.architect import TaskEnded
from common.messages.envelope import Event
from common.state.board import Board
from common.state.task import Node, Task

RETIRE_AFTER = 3  # failures in a row of nodes that were shown it
_MAX_ENTRIES = 200
_MAX_GOALS = 20
_LESSON_TOKENS = 100


class Reviews:
    """Asks for one worker at start-up, and again whenever a task has ended."""

    def __init__(self, home: Home) -> None:
        self._home, self._last_end = home, 0

    def work(self, events: list[Event]) -> dict[str, Callable[[], None]]:
        self._last_end = max([self._last_end, *(event.seq for event in events if isinstance(event.body, TaskEnded))])
        return {f"review/{self._last_end}": partial(review_ended_tasks, self._home)}


def review_ended_tasks(home: Home) -> None:
    os.nice(19)
    journal, cursor = Journal(home), home.folder("memory") / "reviewed-to"
    after = int(cursor.read_text() or 0) if cursor.exists() else 0
    for ending in journal.endings(after if after <= journal.head() else 0):
        board = Board()
        for envelope in journal.read(task=ending.address):
            if envelope.seq <= ending.seq:
                board.apply(envelope.open())
        task = board.tasks[ending.address]
        # The repository may be gone, or its memory damaged; `quartet memory` says which.
        with suppress(SetupError):
            if task.spec.memory:
                with editing(home, memory_file(home, task.spec.toolchain.repo)) as memory:
                    review(memory, task, ending.time, Blobs(home).text)
        write_atomically(cursor, str(ending.seq).encode())


def review(memory: Memory, task: Task, ended_at: float, text_of: Callable[[str], str]) -> None:
    if ended_at <= memory.reviewed_at:
        return
    memory.reviewed_at = ended_at
    for node in task.nodes.values():
        _score(memory, node)
        for entry in _learnt(task, node, text_of) if node.commit else ():
            _keep(memory, entry)
    _summarise(memory, task, date.fromtimestamp(ended_at))


def _score(memory: Memory, node: Node) -> None:
    results = [attempt.result for attempt in node.attempts[node.fresh_from :] if attempt.result]
    shown = {label for result in results if result.outcome != "error" for label in result.recalled}
    for entry in (entry for entry in memory.entries.values() if entry.label in shown):
        if node.state == "done":
            entry.helped, entry.failures_in_a_row = entry.helped + 1, 0
        elif node.state == "failed":
            entry.failures_in_a_row += 1
            entry.retired = entry.failures_in_a_row >= RETIRE_AFTER


def _learnt(task: Task, node: Node, text_of: Callable[[str], str]) -> Iterator[Entry]:
    """What stood between a node and its commit that the acceptance itself could not have told the model."""
    about = clip(" ".join([node.plan.spec, *node.plan.files, *node.plan.symbols]), _LESSON_TOKENS)

    def entry(kind: EntryKind, text: str, what: str, everywhere: bool = False) -> Entry:
        text = clip(text, _LESSON_TOKENS) if kind == "lesson" else text
        shown = [Evidence(task.id, node.commit, what)]
        return Entry(
            id=derived_id(kind, text), kind=kind, text=text, about=about, everywhere=everywhere, evidence=shown
        )

    for attempt in node.attempts[:-1]:
        if attempt.sent_back and attempt.sent_back.cause == "regression":
            text = f"An earlier edit for {clip(node.plan.spec, 30)!r} was sent back: {attempt.sent_back.detail}."
            yield entry("lesson", text, f"attempt {attempt.id} was sent back")
        elif attempt.result and attempt.result.by_hook:
            yield entry("lesson", text_of(attempt.result.feedback), f"the hook refused attempt {attempt.id}", True)
    if len(node.attempts) > 1:
        for steer in (*task.steers, *node.steers):
            yield entry("lesson", f"On similar work, the user said: {steer}", "it followed failed attempts")
    if node.latest and node.latest.result and node.latest.result.applied:
        yield entry("codemod", node.latest.result.applied, "it made the proved edit")
    if task.spec.toolchain.setup:
        yield entry("setup", task.spec.toolchain.setup, "it built the environment of a proof")


def _keep(memory: Memory, entry: Entry) -> None:
    if entry.id in memory.forgotten:
        return
    kept = memory.entries.pop(entry.id, entry)
    kept.evidence = list(dict.fromkeys([*kept.evidence, *entry.evidence]))[-5:]
    memory.entries[kept.id] = kept
    if len(memory.entries) > _MAX_ENTRIES:
        del memory.entries[min(memory.entries.values(), key=lambda each: (not each.retired, each.helped)).id]


def _summarise(memory: Memory, task: Task, today: date) -> None:
    episode = Summary(
        period=today.isoformat(),
        endings={task.state: 1},
        attempts=len(task.attempts),
        tokens=task.tokens,
        goals=[clip(task.spec.goal.split("\n")[0], 30)],
    )
    _merge(memory, episode.period, episode)
    for period in [period for period in memory.summaries if "W" not in period]:
        if today - (day := date.fromisoformat(period)) > timedelta(days=7):
            _merge(memory, day.strftime("%G-W%V"), memory.summaries.pop(period))


def _merge(memory: Memory, period: str, part: Summary) -> None:
    whole = memory.summaries.setdefault(period, Summary(period=period))
    for state, count in part.endings.items():
        whole.endings[state] = whole.endings.get(state, 0) + count
    whole.attempts += part.attempts
    whole.tokens += part.tokens
    whole.goals = [*whole.goals, *part.goals][-_MAX_GOALS:]
