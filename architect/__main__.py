"""The Architect's process. It stops working on a task when every node is settled or the budget is spent."""

import os
import time
from functools import partial

from architect.decisions import Architect
from architect.deliberation import crashed, deliberate
from architect.proposals import proposal_work
from common.messages.base import Message
from common.tier import Tier

# With no cap from the operator, each task has the jobs that it asks for, up to this many in all.
DEFAULT_SLOTS = 16


def main() -> None:
    tier = Tier("architect")
    architect = Architect(tier.board, int(os.environ.get("QUARTET_JOBS") or tier.config.jobs or DEFAULT_SLOTS))
    unheard: set[str] = set()
    for events in tier.turns():
        architect.observe(events)
        unheard.difference_update(event.id for event in events)
        # Slots and budgets are counted on the board, so nothing is decided until the last decisions are on it.
        if unheard:
            continue
        decided = architect.decide(time.time())
        workers = {key: partial(deliberate, tier.home, tier.board, work) for key, work in decided.work.items()}
        hopeless = tier.workers.sync({**workers, **proposal_work(tier)})
        decided.messages += [crashed(decided.work[key]) for key in hopeless if key in decided.work]
        unheard = {_post(tier, message, place) for place, message in enumerate(decided.messages)}
        tier.wake_in(decided.wake_in_s)


def _post(tier: Tier, message: Message, place: int) -> str:
    # The same board gives the same keys, and any later board gives new ones, so each is heard back exactly once.
    key = f"architect/{message.task}/{tier.board.tasks[message.task].last_seq}/{place}"
    tier.bus.post(message, key=key)
    return key


if __name__ == "__main__":
    main()
