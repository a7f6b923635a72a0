"""Tasks written straight into a journal, for states that are slow or impossible to reach through the tiers."""

import time
from contextlib import closing

from common.bus.journal import Journal
from common.home import Home
from common.ids import new_id
from common.messages.envelope import seal
from common.messages.person import Budget, Submitted, TaskSpec, Toolchain
from common.model.types import ModelSpec


def record(crew, *messages):
    with closing(Journal(Home(crew.home), writer=True)) as journal, journal.transaction():
        for message in messages:
            envelope = seal(message, new_id() + new_id())
            envelope.sender, envelope.time = message.owners[0], time.time()
            journal.append(envelope, message)


def submitted(crew, repo, goal="Make add() add.", **fields):
    task = new_id()
    spec = TaskSpec(
        goal=goal,
        toolchain=Toolchain(repo=str(repo.path), path=""),
        base=fields.pop("base", None) or repo.git("rev-parse", "HEAD"),
        branch=f"quartet/{task}",
        model=ModelSpec("openai/scripted"),
        budget=Budget(8, 2_000_000, 5, 3600),
        **fields,
    )
    record(crew, Submitted(task=task, spec=spec))
    return task
