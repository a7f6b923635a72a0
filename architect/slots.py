"""Shares the machine's slots among tasks: by priority, then by critical path, then by age."""

from architect.frontier import Claim, Frontier
from common.ids import derived_id
from common.messages.architect import AttemptGranted, AttemptPreempted
from common.messages.base import Message
from common.state.task import Node, Task

# Work that starts while this much waits to be merged would start from a stale tip.
MAX_MERGING = 32


def fill(tasks: list[Task], bidders: list[Frontier], machine_slots: int) -> list[Message]:
    """Grants for the free slots, and for those that a higher priority can take from the lowest."""
    used = {task.id: len(task.running) for task in tasks}
    bidders = [each for each in bidders if each.has_ready() and _has_room(each.task, used)]
    held: dict[str, set[Claim]] = {each.task.id: each.held_claims() for each in bidders}
    # The last is the first to go: of the lowest priority, the one that started last and so loses least.
    by_priority = sorted(tasks, key=lambda task: -task.spec.priority)
    victims = [(task, attempt) for task in by_priority for attempt in task.running]
    messages: list[Message] = []
    while bid := _best_bid(bidders, held, used):
        frontier, node = bid
        task = frontier.task
        if sum(used.values()) + _kept_for_others(tasks, used, task.spec.priority) >= machine_slots:
            if not victims or victims[-1][0].spec.priority >= task.spec.priority:
                break
            loser, attempt = victims.pop()
            messages.append(AttemptPreempted(task=loser.id, attempt=attempt, reason=f"task {task.id} is more urgent"))
            used[loser.id] -= 1
        frontier.take(node, held[task.id])
        used[task.id] += 1
        messages.append(_grant(task, node))
    return messages


def _has_room(task: Task, used: dict[str, int]) -> bool:
    return used[task.id] < task.spec.jobs and sum(map(task.may_land, task.merging)) < MAX_MERGING


def _best_bid(
    bidders: list[Frontier], held: dict[str, set[Claim]], used: dict[str, int]
) -> tuple[Frontier, Node] | None:
    bids = [(each, node) for each in bidders if _has_room(each.task, used) and (node := each.best(held[each.task.id]))]

    def rank(bid: tuple[Frontier, Node]) -> tuple[int, int, int]:
        frontier, node = bid
        return frontier.task.spec.priority, frontier.critical_path(node), -frontier.task.seq

    return max(bids, key=rank, default=None)


def _kept_for_others(tasks: list[Task], used: dict[str, int], priority: int) -> int:
    """A more urgent task keeps one slot between its attempts: lent out, it would be taken back in mid-call."""
    return sum(task.spec.priority > priority and task.working and not used[task.id] for task in tasks)


def _grant(task: Task, node: Node) -> AttemptGranted:
    if node.latest and node.latest.state == "suspended":
        return node.latest.grant
    attempt = derived_id(node.id, "attempt", len(node.attempts))
    if node.undrafted:
        return AttemptGranted(task=task.id, attempt=attempt, node=node.id, base=task.tip, purpose="draft")
    return AttemptGranted(task=task.id, attempt=attempt, node=node.id, base=task.tip)
