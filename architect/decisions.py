"""What to do next, from the board and the time alone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from architect import budget, endings, impasse, nodes, slots
from architect.frontier import Frontier
from architect.impasse import Standing
from architect.work import CALLER_PREFIX, Work
from common.errors import SetupError
from common.ids import derived_id
from common.messages.architect import ApprovalRequested, CallAbandoned, Planned, TaskBlocked, Ticked
from common.messages.base import Message
from common.messages.engineer import Problem
from common.messages.envelope import Event
from common.messages.scout import SearchRequested
from common.messages.sentinel import AdmissionChanged
from common.plan import validate
from common.state.board import Board
from common.state.task import TICK_S, Task

Move = Message | Work


@dataclass
class Decided:
    messages: list[Message] = field(default_factory=list)
    work: dict[str, Work] = field(default_factory=dict)  # what should have a process now
    wake_in_s: float = math.inf


class Architect:
    """Its only state is each task's frontier, an index that can be rebuilt from the board at any time.

    The board must hold the messages of one `decide` before the next.
    """

    def __init__(self, board: Board, machine_slots: int, *, stretch: bool = False) -> None:
        """With `stretch`, a task that asks for more jobs than the machine has slots gets them."""
        self._board, self._stretch = board, stretch
        self._machine_slots = machine_slots
        self._frontiers: dict[str, Frontier] = {}

    def observe(self, events: Iterable[Event]) -> None:
        """Take note of events that have been folded into the board."""
        for event in events:
            if (frontier := self._frontiers.get(event.body.task)) and not frontier.follow(event.body):
                del self._frontiers[event.body.task]

    def decide(self, now: float) -> Decided:
        decided = Decided()
        tasks = [task for task in self._board.tasks.values() if not task.ended]
        bidders = []
        for task in tasks:
            moves = self._moves(task, now)
            messages = _take(task, moves, decided.work)
            # A revised plan takes effect before anything more is started from it.
            if not messages and task.active and not (task.problem or task.exhausted or task.edited):
                bidders += [self._frontiers[task.id]] if task.id in self._frontiers else []
            messages += _calls(task, moves)
            if task.clock_since is not None:
                tick_in_s = task.clock_since + TICK_S - now
                messages += [Ticked(task=task.id)] if tick_in_s <= 0 else []
                decided.wake_in_s = min(decided.wake_in_s, tick_in_s, budget.time_left_s(task, now))
            elif task.working:
                messages.append(Ticked(task=task.id))  # the system is back, and so the clock runs again
            decided.messages += messages
        admission = self._board.standing.get("admission")
        if not isinstance(admission, AdmissionChanged) or admission.open:
            asked = [task.spec.jobs for task in tasks if self._stretch]
            decided.messages += slots.fill(tasks, bidders, max([self._machine_slots, *asked]))
        return decided

    def _moves(self, task: Task, now: float) -> list[Move]:
        if ending := endings.cut_short(task, now):
            return [ending]
        if task.spec.proposed and "proposal" not in task.approved and not task.approval:
            return [ApprovalRequested(task=task.id, what="proposal", text=task.spec.goal)]
        if not task.active or task.problem:
            return []
        if not task.planned:
            return _plan(task)
        if task.edited:
            return [Work(task.id, "edit", f"{task.round}.{task.edits}")]
        if task.id not in self._frontiers:
            self._frontiers[task.id] = Frontier(task)
        return _advance(task, self._frontiers[task.id])


def _plan(task: Task) -> list[Move]:
    spec = task.spec
    if spec.sources and not task.searches:
        query = spec.goal or " ".join(node.spec for node in spec.plan[:20])
        return [SearchRequested(task=task.id, search=derived_id(task.id, "search"), sources=spec.sources, query=query)]
    if not task.survey or any(not (search.result or search.cancelled) for search in task.searches.values()):
        return []
    if spec.plan:
        try:
            validate(spec.plan, findings=task.findings)
        except SetupError as error:
            return [endings.with_problem(task, Problem(error.message, error.hint, error.exit_code))]
        return [*nodes.from_plan(task, spec.plan), *nodes.closing(task), Planned(task=task.id)]
    if not spec.accept:
        return [Work(task.id, "plan", f"{task.round}.{task.epoch}.{len(task.rejections)}")]
    if task.survey.failures and spec.kind == "change":
        return [Work(task.id, "derive", str(task.round))]
    return [nodes.whole(task), Planned(task=task.id)]


def _advance(task: Task, frontier: Frontier) -> list[Move]:
    """Judge the nodes that have changed. When nothing is left to do or to wait for, end the task."""
    moves: list[Move] = []
    held: dict[Standing, list[str]] = {}
    for node in frontier.unjudged():
        judged = impasse.judge(task, node)
        if judged is Standing.READY:
            frontier.offer(node)
        elif isinstance(judged, Standing):
            held.setdefault(judged, []).append(node.id)
        else:
            moves += judged
    if Standing.UNAPPROVED in held and not task.approval:
        moves += _request_approval(task)
    if moves or task.running or task.merging or frontier.has_ready():
        return moves
    if Standing.DEFERRED in held:
        return [move for node_id in held[Standing.DEFERRED] for move in impasse.resolve(task, task.nodes[node_id])]
    if task.blocked and Standing.WAITING not in held and not task.stuck:
        return [TaskBlocked(task=task.id)]
    return [] if held or task.blocked else [endings.settled(task)]


def _request_approval(task: Task) -> list[Move]:
    shown = impasse.unapproved(task)
    if any(node.undrafted for node in shown):
        return []
    return [Work(task.id, "show", derived_id(task.round, *((node.plan, node.drafted) for node in shown)))]


def _take(task: Task, moves: list[Move], wanted: dict[str, Work]) -> list[Message]:
    """The messages that the moves come to. Work that has no result yet is added to `wanted`."""
    messages: list[Message] = []
    for move in moves:
        if isinstance(move, Message):
            messages.append(move)
        elif (result := task.deliberations.get(move.name)) is None:
            wanted[move.key] = move
        elif not result.problem:
            messages += result.steps
        elif not task.landing:
            messages.append(endings.with_problem(task, result.problem))
    return messages


def _calls(task: Task, moves: list[Move]) -> list[Message]:
    names = {move.name for move in moves if isinstance(move, Work)}
    orphans: list[Message] = [
        CallAbandoned(task=task.id, call=call_id)
        for call_id, call in task.calls.items()
        if call.asked.caller.startswith(CALLER_PREFIX) and call.asked.caller not in names
    ]
    return orphans or (list(budget.grant_calls(task)) if task.active else [])
