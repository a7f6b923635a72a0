"""The Engineer's loop: one worker for each thing that the board says should be happening.

An attempt stops when its proof holds, its state repeats (engineer.ladder) or its budget is spent.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from common import processes
from common.agents import needs_a_model
from common.bus.client import Bus
from common.errors import SetupError
from common.home import Home
from common.messages.base import Message
from common.messages.engineer import AttemptEnded, Commit, Problem, SentBack, Surveyed
from common.model_keys import require_in_tiers
from common.settings.ray import RaySettings
from common.state.task import Attempt, Task
from common.tier import Tier
from engineer import jobs, landing, merge_queue, survey
from engineer.warmth import Warmth

_CRASHED = Problem("one of the Engineer's workers keeps dying", "see engineer.log in Quartet's logs folder")


class Work(NamedTuple):
    do: Callable[[], Sequence[Message]]
    if_hopeless: Message | None = None


def main() -> None:
    tier, warmth = Tier("engineer"), Warmth()
    for _events in tier.turns():
        wanted = {key: work for task in tier.board.tasks.values() for key, work in _work_for(tier, task, warmth)}
        for key in tier.workers.sync({key: partial(_perform, tier.home, key, work) for key, work in wanted.items()}):
            if message := wanted[key].if_hopeless:
                tier.bus.post(message, key=key)
        if warmth.step(tier.board.tasks.values()):
            tier.wake_in(0)


def _work_for(tier: Tier, task: Task, warmth: Warmth) -> Iterator[tuple[str, Work]]:
    home = tier.home
    if task.ended:
        jobs.values_file(home, task.id).unlink(missing_ok=True)
    if moved := landing.unrecorded(task):
        _report(tier, task, moved.shas[-1], moved)
    if not task.active:
        return
    if task.survey is None:
        crashed = Surveyed(task=task.id, problem=_CRASHED)
        yield f"survey/{task.id}/{task.round}", Work(lambda: [_survey(home, task)], crashed)
        return
    if (check := task.survey.check) and not task.survey.problem:
        yield f"baseline/{task.id}/{task.round}", Work(lambda: survey.run_baseline(home, jobs.task_job(task), check))
    for attempt in task.running.values() if warmth.ready else ():
        crashed_attempt = AttemptEnded(
            task=task.id, attempt=attempt.id, epoch=attempt.epoch, outcome="error", problem=_CRASHED
        )
        yield (
            f"{attempt.id}/{attempt.epoch}/{attempt.starts}",
            Work(partial(_attempt, home, tier.config.ray, task, attempt), crashed_attempt),
        )
    if moved:
        return
    if batch := landing.offered_batch(task):
        if message := landing.land(task, batch):
            _report(tier, task, batch[-1].sha, message)
    elif first := next(landing.waiting(task), None):
        end = landing.last_batch_end(task)
        crashed_queue = SentBack(task=task.id, attempt=first.id, cause="error", problem=_CRASHED)
        work = Work(lambda: merge_queue.next_batch(home, merge_queue.queue_job(task)), crashed_queue)
        yield f"queue/{task.id}/{first.id}/{end.sha if end else ''}", work


def _report(tier: Tier, task: Task, sha: str, message: Message) -> None:
    tier.bus.post(message, key=f"{type(message).__name__}/{task.id}/{sha}/{task.round}")


def _survey(home: Home, task: Task) -> Surveyed:
    """Nothing is spent before the survey, so a key that only a later step needs is missed now."""
    spec = task.spec
    try:
        if needs_a_model(spec):
            # An Architect on another host has an environment of its own.
            planner = spec.architect_model if processes.recorded(home, "architect") else None
            require_in_tiers(spec.model, spec.stronger_model, planner)
    except SetupError as error:
        return Surveyed(task=task.id, problem=jobs.problem_of(error))
    return survey.survey(home, jobs.task_job(task))


def _attempt(home: Home, ray: RaySettings, task: Task, attempt: Attempt) -> list[Message]:
    from engineer.attempt import attempt as run

    job = jobs.attempt_job(task, attempt)
    if ray.address:
        from engineer.remote.handle import attempt_on_cluster

        return [attempt_on_cluster(home, job, ray)]
    return [run(home, job)]


def _perform(home: Home, key: str, work: Work) -> None:
    messages = work.do()
    with Bus(home, "engineer") as bus:
        for message in messages:
            bus.post(message, key=None if isinstance(message, Commit) else key)
        bus.flush()


if __name__ == "__main__":
    main()
