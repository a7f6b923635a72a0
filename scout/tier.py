"""The Scout's process. It only decides what should be running: reading is done in children, which end."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from common.bus.client import Bus
from common.config import load_config
from common.errors import QuartetError
from common.home import Home
from common.ids import derived_id
from common.messages.scout import SearchEnded
from common.state.board import Board
from common.state.task import Search, Task
from common.tier import Tier
from common.watches import Poll, Watch, Watches

_SEARCHES_AT_ONCE = 4
_WATCH_CHECK_S = 1.0
_CRASHED = "the Scout crashed each time that it tried; see its log"


def main() -> None:
    tier = Tier("scout")
    watches = Watches(tier.home)
    for _ in tier.turns():
        for search in _open_searches(tier.board):
            if search.cancelled:
                _end(tier.bus, search, ())
        searches = {_run_id(search): search for search in _runnable(tier.board)[:_SEARCHES_AT_ONCE]}
        polls = _due(tier, watches)
        wanted: dict[str, Callable[[], object]] = {
            **{key: partial(_search, tier.home, tier.board.tasks[s.request.task], s) for key, s in searches.items()},
            **{key: partial(_poll, tier.home, watch) for key, watch in polls.items()},
        }
        for key in tier.workers.sync(wanted):
            if key in searches:
                _end(tier.bus, searches[key], (_CRASHED,))
            else:
                watches.record(polls[key], Poll(time.time(), errors=(_CRASHED,)))


def _open_searches(board: Board) -> Iterator[Search]:
    return (s for task in board.tasks.values() if not task.ended for s in task.searches.values() if not s.result)


def _runnable(board: Board) -> list[Search]:
    def may_run(search: Search) -> bool:
        task = board.tasks[search.request.task]
        node = task.nodes.get(search.request.node)
        # A recall fetches nothing, and a proposal needs its quotes before it is approved.
        allowed = task.active or bool(search.request.recall)
        return allowed and not (search.paused or search.cancelled or (node and node.paused))

    return sorted(filter(may_run, _open_searches(board)), key=lambda s: -board.tasks[s.request.task].spec.priority)


def _due(tier: Tier, watches: Watches) -> dict[str, Watch]:
    """The watch that has waited longest, if its time has come. One at a time bounds the memory."""
    now = time.time()
    due: list[tuple[float, Watch]] = []
    for watch in watches.all():
        last = watches.last_poll(watch).time
        tier.wake_in(max(last + watch.interval_s - now, _WATCH_CHECK_S))
        if not last <= now < last + watch.interval_s:
            due.append((last, watch))
    keyed = {f"watch:{derived_id(watch, last)}": watch for last, watch in sorted(due, key=lambda pair: pair[0])}
    chosen = [key for key in keyed if key in tier.workers.pids()] or list(keyed)
    return {key: keyed[key] for key in chosen[:1]}


def _run_id(search: Search) -> str:
    """A steer or a retry changes it, which ends the child and starts another."""
    return f"{search.id}:{search.epoch}"


def _end(bus: Bus, search: Search, errors: tuple[str, ...]) -> None:
    ended = SearchEnded(task=search.request.task, search=search.id, errors=errors)
    bus.post(ended, key=derived_id("search ended", _run_id(search)))


def _search(home: Home, task: Task, search: Search) -> None:
    from scout.search import search as run

    request = search.request
    findings, errors = list(request.recall), list[str]()
    if not findings:
        node = task.nodes.get(request.node)
        query = " ".join(
            [request.query or task.spec.goal, *task.steers, *(node.steers if node else ()), *search.steers]
        )
        try:
            findings, errors = run(
                home, load_config(home).scout, request.sources, query, links=request.links, everything=True
            )
        except QuartetError as error:
            errors = [error.message]
    with Bus(home, "scout") as bus:
        for finding in findings:
            sent = replace(finding, task=task.id, search=search.id, watch="")
            bus.post(sent, key=derived_id("finding", search.id, finding.sha256, finding.uri))
        _end(bus, search, tuple(errors))
        bus.flush()


def _poll(home: Home, watch: Watch) -> None:
    from scout.watching import poll

    poll(home, load_config(home).scout, watch)
