"""Tasks as the journal has them. Nothing here needs the tiers to be up."""

import math
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from common import launch
from common.bus.journal import Journal
from common.errors import SetupError
from common.home import Home
from common.messages.envelope import Event
from common.messages.sentinel import AdmissionChanged
from common.state import views
from common.state.board import Board
from common.state.task import Attempt, Handle, Node, Search, Task

RECENT = 50
_LISTED_EVENTS = 30_000  # of ended tasks, since a listing folds every one
_LIST_THEM = "`quartet status` lists the tasks, and `quartet status ID` what is inside one"


class Target(NamedTuple):
    """What an id names, and the task that it belongs to."""

    task: Task
    handle: Handle

    @property
    def kind(self) -> str:
        return type(self.handle).__name__.lower()

    @property
    def label(self) -> str:
        name = f" ({self.handle.plan.name})" if isinstance(self.handle, Node) else ""
        return f"{self.kind} {self.handle.id}{name}"

    @property
    def node(self) -> Node | None:
        if isinstance(self.handle, Attempt):
            return self.task.nodes[self.handle.grant.node]
        return self.handle if isinstance(self.handle, Node) else None


def replay(journal: Journal, task_id: str) -> Iterator[tuple[Event, Task]]:
    """Each event of a task, with the task as that event leaves it."""
    board = Board()
    for envelope in journal.read(task=task_id):
        board.apply(event := envelope.open())
        if task := board.tasks.get(task_id):
            yield event, task


def load(journal: Journal, task_id: str, upto: float = math.inf) -> Task:
    board = Board()
    for envelope in journal.read(task=task_id):
        if envelope.seq <= upto:
            board.apply(envelope.open())
    return board.tasks[task_id]


def find(home: Home, given: str) -> Target:
    """The task, node, attempt or search whose id starts this way. TASK/NAME is a node by its name."""
    prefix, _, name = given.strip().partition("/")
    with closing(Journal(home)) as journal:
        matches = journal.handles(prefix.lower()) if prefix.isalnum() else {}
        if len(matches) > 1:
            raise SetupError(f"the id {prefix} is ambiguous: it starts {', '.join(matches)}", "type more of it")
        if not matches:
            raise SetupError(f"unknown id {given!r}: no task, node, attempt or search has it", _LIST_THEM)
        [(handle_id, task_id)] = matches.items()
        task = load(journal, task_id)
    named = [node for node in task.nodes.values() if node.plan.name == name]
    handle = (named[-1] if named else None) if name else task.find(handle_id)
    if handle is None:
        raise SetupError(f"unknown id {given!r}: task {task.id} has no such part", _LIST_THEM)
    return Target(task, handle)


def find_whole(home: Home, prefix: str, command: str) -> Task:
    """For a command that takes a task, and none of its parts."""
    task, handle = target = find(home, prefix)
    if handle is not task:
        raise SetupError(f"{target.label} is only a part of a task", f"name the task: `quartet {command} {task.id}`")
    return task


def listed(home: Home, recent: int = RECENT) -> list[Task]:
    """The open tasks and those that ended last (all, for -1), in the order submitted."""
    with closing(Journal(home)) as journal:
        left_out = too_long(home, recent)
        ids = dict.fromkeys([*journal.open_tasks(), *(t for t in journal.ended_tasks(recent) if t not in left_out)])
        return sorted((load(journal, task_id) for task_id in ids), key=lambda task: task.seq)


def too_long(home: Home, recent: int) -> list[str]:
    """The recent tasks that a listing only names, because their histories would make it slow."""
    left_out, room = [], _LISTED_EVENTS
    with closing(Journal(home)) as journal:
        for task_id in journal.ended_tasks(recent) if recent > 0 else ():
            if (events := journal.count(task_id, room + 1)) > room:
                left_out.append(task_id)
            else:
                room -= events
    return left_out


def status_json(home: Home, recent: int = RECENT) -> dict[str, Any]:
    tasks = [views.task_json(task) for task in listed(home, recent)]
    return {
        "processes": launch.processes(home),
        "tasks": tasks,
        "not_listed": too_long(home, recent),
        "sentinel": launch.health(home),
    }


def target_json(target: Target) -> dict[str, Any]:
    match target.handle:
        case Node() as node:
            return views.node_json(node) | {"task": target.task.id}
        case Attempt() as attempt:
            return views.attempt_json(attempt) | {"task": target.task.id, "node": attempt.grant.node}
        case Search() as search:
            return views.search_json(search) | {"task": target.task.id}
    return views.task_json(target.task)


def admission_notice(home: Home) -> str:
    """Why no new work starts, while the Sentinel holds it back."""
    with closing(Journal(home)) as journal:
        bodies = [envelope.open().body for envelope in journal.standing() if envelope.type == "AdmissionChanged"]
    closed = [body for body in bodies if isinstance(body, AdmissionChanged) and not body.open]
    return f"no new work starts: {closed[0].reason}" if closed else ""
