"""The listed tasks, kept folded, so that a poll costs only what has happened since the last one."""

import threading
import time
from collections import Counter, deque
from contextlib import closing
from typing import Any

import msgspec

from common import launch
from common.bus.journal import Journal
from common.home import Home
from common.state import views
from common.state.board import Board
from common.state.task import Task
from quartet import tasks
from quartet.display import story
from quartet.terminal import one_line
from quartet.web import details

_STORY_LINES = 300
_SPEND_POINTS = 200


class _Followed:
    def __init__(self, task_id: str) -> None:
        self._id, self._board, self._after = task_id, Board(), 0
        self.story: deque[dict[str, Any]] = deque(maxlen=_STORY_LINES)
        self.spend: list[tuple[float, int]] = []

    def catch_up(self, journal: Journal) -> Task:
        for envelope in journal.read(self._after, task=self._id):
            self._after = envelope.seq
            self._board.apply(event := envelope.open())
            task = self._board.tasks[self._id]
            text, style = story.tell(event, task)
            if text:
                self.story.append({"time": event.time, "who": event.sender, "text": one_line(text, 400), "tone": style})
            if not self.spend or self.spend[-1][1] != task.tokens:
                self.spend.append((event.time, task.tokens))
                self.spend = self.spend[::2] if len(self.spend) > _SPEND_POINTS else self.spend
        return self._board.tasks[self._id]


class Mirror:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._followed: dict[str, _Followed] = {}
        self._lock = threading.Lock()

    def overview(self) -> dict[str, Any]:
        with self._lock, closing(Journal(self._home)) as journal:
            ids = [*journal.open_tasks(), *journal.ended_tasks(tasks.RECENT)]
            self._followed = {each: self._followed.get(each) or _Followed(each) for each in ids}
            listed = [followed.catch_up(journal) for followed in self._followed.values()]
            rows = [_row(task) for task in sorted(listed, key=lambda task: (bool(task.ended), -task.seq))]
        up = launch.is_up(self._home)
        return {"tasks": rows, "up": up, "notice": tasks.admission_notice(self._home) if up else ""}

    def task(self, given_id: str) -> msgspec.Raw:
        """Encoded here, since the next poll changes the lists that it refers to."""
        with self._lock, closing(Journal(self._home)) as journal:
            task_id = given_id if given_id in self._followed else tasks.find(self._home, given_id).task.id
            followed = self._followed.get(task_id) or _Followed(task_id)
            whole = details.whole(followed.catch_up(journal))
            return msgspec.Raw(msgspec.json.encode(whole | {"story": list(followed.story), "spend": followed.spend}))


def _row(task: Task) -> dict[str, Any]:
    return {
        "id": task.id,
        "seq": task.last_seq,
        "state": task.state,
        "goal": one_line(task.spec.goal.partition("\n")[0], 160),
        "repo": task.spec.toolchain.repo,
        "nodes": Counter(map(views.state_of, views.current_nodes(task))),
        "needs_you": not task.ended and bool(task.approval or task.blocked),
        "elapsed_s": round(task.elapsed_s(time.time())),
    }
