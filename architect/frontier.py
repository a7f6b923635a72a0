"""Which of a task's nodes may start next. It follows the events, so a step costs the same in a plan of any size."""

from heapq import heappop, heappush

from common.messages import architect, engineer
from common.messages.base import Message
from common.messages.person import Verb
from common.plan import fixed_part, in_order
from common.state.task import Node, Task

# A file, folder or definition, as the parts of its name. One claim covers all that it is a prefix of.
Claim = tuple[str, ...]
_Entry = tuple[int, int, str]  # minus the critical path, the place in the plan, the id

# Nodes that have lost a race all take this claim, so that they do not race one another again.
_CONTESTED: Claim = ("/", "contested")
_RESHAPING = (Verb, architect.TaskNode, architect.Planned, architect.TaskEnded)


class Frontier:
    def __init__(self, task: Task) -> None:
        self.task = task
        deps = {key: set(node.plan.deps) for key, node in task.nodes.items() if node.state != "superseded"}
        self._done = {key for key in deps if task.nodes[key].state == "done"}
        self._unmet = {key: len(needed - self._done) for key, needed in deps.items()}
        self._dependants: dict[str, list[str]] = {key: [] for key in task.nodes}
        for key, needed in deps.items():
            for dep in needed:
                self._dependants.setdefault(dep, []).append(key)
        self._path: dict[str, int] = {}
        for key in reversed(in_order(deps)):
            self._path[key] = 1 + max((self._path[each] for each in self._dependants[key]), default=0)
        self._place = {key: place for place, key in enumerate(deps)}
        self._unjudged = dict.fromkeys(deps)
        self._ready: set[str] = set()
        # Ready nodes by the claim that last kept them back, so that a long line for one file is not sorted again.
        self._lanes: dict[Claim | None, list[_Entry]] = {}
        self._claims: dict[str, list[Claim]] = {}

    def follow(self, event: Message) -> bool:
        """Take in an event that is already folded. False means that the frontier must be built anew."""
        if isinstance(event, _RESHAPING):
            return False
        if isinstance(event, engineer.Landed):
            for sha in event.shas:
                self._touch(self.task.commits[sha].node)
        elif isinstance(event, engineer.AttemptEnded | engineer.SentBack | architect.AttemptPreempted):
            if attempt := self.task.attempts.get(event.attempt):
                self._touch(attempt.grant.node)
        elif isinstance(event, architect.NodeClosed | architect.NodeReopened):
            self._touch(event.node)
        return True

    def unjudged(self) -> list[Node]:
        """The queued nodes that no dependency holds back, and that have not been offered since they changed."""
        nodes = (self.task.nodes[key] for key in self._unjudged)
        # Tests are drafted before any dependency lands, so that the whole plan can be approved at once.
        free = [node for node in nodes if node.state == "queued" and (node.undrafted or not self._unmet[node.id])]
        self._unjudged = dict.fromkeys(node.id for node in free)
        return free

    def offer(self, node: Node) -> None:
        del self._unjudged[node.id]
        self._ready.add(node.id)
        heappush(self._lanes.setdefault(None, []), (-self._path[node.id], self._place[node.id], node.id))

    def has_ready(self) -> bool:
        return bool(self._ready)

    def held_claims(self) -> set[Claim]:
        """A node holds its claims until it has landed, since a rival started before that would not see its work."""
        attempts = (*self.task.running.values(), *self.task.merging.values())
        return {claim for attempt in attempts for claim in self._claims_of(self.task.nodes[attempt.grant.node])}

    def best(self, held: set[Claim]) -> Node | None:
        """The ready node with the longest chain of dependants, among those that overlap nothing held."""
        while lanes := [claim for claim in self._lanes if claim not in held]:
            lane = min(lanes, key=lambda claim: self._lanes[claim][0])
            node = self.task.nodes[self._lanes[lane][0][2]]
            ready = node.id in self._ready
            if ready and (rival := _overlap(self._claims_of(node), held)) is None:
                return node
            entry = heappop(self._lanes[lane])
            if not self._lanes[lane]:
                del self._lanes[lane]
            if ready:
                heappush(self._lanes.setdefault(rival, []), entry)
        return None

    def take(self, node: Node, held: set[Claim]) -> None:
        self._ready.discard(node.id)
        held.update(self._claims_of(node))

    def critical_path(self, node: Node) -> int:
        return self._path[node.id]

    def _touch(self, key: str) -> None:
        if key not in self._unmet:
            return
        self._ready.discard(key)
        self._claims.pop(key, None)
        self._unjudged[key] = None
        if self.task.nodes[key].state == "done" and key not in self._done:
            self._done.add(key)
            for dependant in self._dependants[key]:
                self._unmet[dependant] -= 1
                if not self._unmet[dependant] and dependant not in self._ready:
                    self._unjudged[dependant] = None

    def _claims_of(self, node: Node) -> list[Claim]:
        if node.id not in self._claims:
            self._claims[node.id] = claims(node)
        return self._claims[node.id]


def claims(node: Node) -> list[Claim]:
    """What a node is known to work on. One that declares nothing runs beside any other, and the queue sorts it out."""
    if node.undrafted:
        return []
    symbols = (symbol.partition("::") for symbol in node.plan.symbols)
    declared = [fixed_part(path) for path in node.plan.files]
    declared = declared or [(*fixed_part(path), *filter(None, name.split("."))) for path, _, name in symbols]
    lost = any(attempt.sent_back and attempt.sent_back.cause == "conflict" for attempt in node.attempts)
    return [*declared, *map(fixed_part, node.plan.test_changes), *([_CONTESTED] if lost else [])]


def _overlap(wanted: list[Claim], held: set[Claim]) -> Claim | None:
    return next((other for one in wanted for other in held if one[: len(other)] == other[: len(one)]), None)
