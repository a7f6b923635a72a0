"""The Architect's process. It stops working on a task when every node is settled or the budget is spent."""

import os
import time
from functools import partial

from architect.decisions import Architect, Decided
from architect.deliberation import crashed, deliberate
from architect.proposals import proposal_work
from architect.review import Reviews
from common import launch
from common.messages.base import Message
from common.messages.calls import CallGranted
from common.tier import Tier

# With no cap from the operator, each task has the jobs that it asks for, up to this many in all.
DEFAULT_SLOTS = 16


def main() -> None:
    tier = Tier("architect")
    jobs = int(os.environ.get("QUARTET_JOBS") or 0)
    # Tiers that `run` started had no `up --jobs`, so the task's own flag is the one that beats the file.
    stretch = not jobs and launch.is_transient(tier.home)
    architect = Architect(tier.board, jobs or tier.config.jobs or DEFAULT_SLOTS, stretch=stretch)
    reviews, decided = Reviews(tier.home), Decided()
    unheard: set[str] = set()
    for events in tier.turns():
        architect.observe(events)
        unheard.difference_update(event.id for event in events)
        # Slots and budgets are counted on the board, so nothing is decided until the last decisions are on it.
        if not unheard:
            decided = architect.decide(time.time())
            unheard = {_post(tier, message, place) for place, message in enumerate(decided.messages)}
            tier.wake_in(decided.wake_in_s)
        workers = {key: partial(deliberate, tier.home, tier.board, work) for key, work in decided.work.items()}
        for key in tier.workers.sync({**workers, **proposal_work(tier), **reviews.work(events)}):
            if key in decided.work:
                tier.bus.post(crashed(decided.work[key]), key=key)


def _post(tier: Tier, message: Message, place: int) -> str:
    # The same board gives the same keys, and any later board gives new ones, so each is heard back exactly once.
    task = tier.board.tasks[message.task]
    key = f"architect/{task.id}/{task.last_seq}/{place}"
    tier.bus.post(message, key=key, cause=task.event_ids[message.call] if isinstance(message, CallGranted) else "")
    return key


if __name__ == "__main__":
    main()
