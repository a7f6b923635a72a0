"""Tasks made from messages, with no tier running."""

import time

from common.bus.journal import Journal
from common.ids import new_id
from common.messages.envelope import seal
from common.messages.person import Budget, Submitted, TaskSpec, Toolchain
from common.model.types import ModelSpec


def submitted(task, repo):
    toolchain, base = Toolchain(repo=str(repo.path), path=""), repo.git("rev-parse", "HEAD")
    spec = TaskSpec(
        goal="", toolchain=toolchain, base=base, branch="b", model=ModelSpec("a/b"), budget=Budget(1, 1, 1, 1)
    )
    return Submitted(task=task, spec=spec)


def write(home, *messages, age_s=0):
    journal = Journal(home, writer=True)
    for message in messages:
        envelope = seal(message, new_id())
        envelope.time = time.time() - age_s
        journal.append(envelope, message)
    journal.close()
