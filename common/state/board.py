"""The fold. It reads no clock and does no I/O, and no event but a person's verb costs more than its own size."""

from common.messages.base import Message
from common.messages.calls import ModelAsked
from common.messages.engineer import Commit
from common.messages.envelope import Event
from common.messages.person import Submitted, Verb
from common.messages.sentinel import ClockStopped
from common.state.task import Task
from common.state.verbs import apply_verb
from common.state.work import apply_work


class Board:
    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}
        self.standing: dict[str, Message] = {}

    def apply(self, event: Event) -> None:
        body = event.body
        if key := body.standing_key():
            self.standing[key] = body
        if isinstance(body, Submitted) and body.task not in self.tasks:
            spec = body.spec
            self.tasks[body.task] = Task(id=body.task, spec=spec, submitted_at=event.time, seq=event.seq, tip=spec.base)
        if (task := self.tasks.get(body.task)) is None or not body.journaled:
            return
        task.clock_s, task.last_seq, task.last_at = task.elapsed_s(event.time), event.seq, event.time
        if isinstance(body, Commit | ModelAsked):
            task.event_ids[body.sha if isinstance(body, Commit) else body.call] = event.id
        if isinstance(body, Verb):
            apply_verb(task, body)
        else:
            apply_work(task, body)
        task.clock_since = event.time if task.working and not isinstance(body, ClockStopped) else None

    def forget_ended(self) -> None:
        for task in [task for task in self.tasks.values() if task.ended]:
            del self.tasks[task.id]
