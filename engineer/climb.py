"""Where an attempt stands on the ladder, and what it inherits from the one before."""

from collections.abc import Sequence

from common.messages.person import TaskSpec
from common.model.providers import is_small
from engineer.jobs import AttemptJob, Past
from engineer.ladder import Ladder, Try


def ladder_of(spec: TaskSpec) -> Ladder:
    return Ladder(spec.budget.attempts, is_small(spec.model), spec.stronger_model is not None)


def tries_of(history: Sequence[Past]) -> list[Try]:
    counted = (past.result for past in history if past.result.outcome in ("red", "refused", "proved"))
    return [Try(result.rung, result.fingerprint, result.progressed) for result in counted]


class Climb:
    def __init__(self, job: AttemptJob) -> None:
        self.ladder = ladder_of(job.spec)
        self.tries = tries_of(job.history)
        self.rung = self.ladder.next_rung(self.tries)
        self.model = (job.spec.stronger_model if self.rung == "stronger" else None) or job.spec.model
        last = job.history[-1] if job.history else None
        same_base = last is not None and last.base == job.base
        # After approval, the edit that asked for an install is tested as it is.
        self.resumes_install = bool(last and same_base and last.result.manifests in job.approved)
        # What the queue or a hook said cannot be learnt from the acceptance, so even a fresh context hears it.
        remembered = (
            self.rung in ("retry", "stronger")
            or self.resumes_install
            or bool(last and (last.sent_back or last.result.by_hook))
        )
        self.previous = last if remembered else None
        keeps = last and same_base and (self.resumes_install or (remembered and last.result.progressed))
        self.builds_on = last.result.candidate if last and keeps else ""

    def ends_in_impasse(self, fingerprint: str) -> bool:
        return self.ladder.impasse([*self.tries, Try(self.rung, fingerprint, False)])
