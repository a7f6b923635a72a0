"""What the Sentinel does about tasks: follows them, warms their models, and has their commits audited."""

from functools import partial

from common.agents import needs_a_model
from common.endpoints import name_in
from common.home import Home
from common.messages.engineer import Commit
from common.messages.envelope import Event
from common.messages.person import Approved, Resumed, Retried, Submitted
from common.settings.sentinel import SentinelSettings
from common.state.board import Board
from common.state.task import Task
from sentinel.errands import Errands

_AGAIN_S = 5  # an audit that came to nothing is repeated


def fold(home: Home, board: Board, event: Event) -> None:
    if isinstance(event.body, Retried) and event.body.task not in board.tasks:
        from common.bus.journal import Journal

        # From the file, since the Sentinel must never wait for the hub.
        journal = Journal(home)
        for earlier in journal.read(task=event.body.task):
            if earlier.seq < event.seq:
                board.apply(earlier.open())
        journal.close()
    board.apply(event)


def endpoint_to_warm(settings: SentinelSettings, board: Board, event: Event) -> str | None:
    """Loading a model overlaps the red run if it starts now."""
    task = board.tasks.get(event.body.task)
    if task and task.active and isinstance(event.body, Submitted | Approved | Resumed | Retried):
        return name_in(settings, task.spec.model) if needs_a_model(task.spec) else None
    return None


class Audits:
    def __init__(self, home: Home, errands: Errands) -> None:
        self._home, self._errands = home, errands
        self._sent: dict[str, float] = {}  # when each commit that awaits its verdict was last looked at

    def send(self, board: Board, now: float) -> None:
        waiting = [
            (task, [commit for sha, commit in task.commits.items() if sha not in task.verdicts])
            for task in board.tasks.values()
            if task.active and task.merging
        ]
        self._sent = {c.sha: self._sent[c.sha] for _, commits in waiting for c in commits if c.sha in self._sent}
        for task, commits in waiting:
            due = [each for each in commits if now - self._sent.get(each.sha, -_AGAIN_S) >= _AGAIN_S]
            if due and (key := f"audit/{task.id}") not in self._errands:
                self._errands.send(key, partial(self._audit, task, due))
                self._sent |= {each.sha: now for each in due}

    def _audit(self, task: Task, commits: list[Commit]) -> None:
        from sentinel.verdict import give_verdicts

        give_verdicts(self._home, task, commits)
