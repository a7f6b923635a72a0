"""What a worker is told. A job is plain data, so it can run in a fork or on another machine."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from common.errors import QuartetError, SetupError
from common.home import Home
from common.messages.architect import TaskNode
from common.messages.engineer import AttemptEnded, Problem, SentBack
from common.messages.person import TaskSpec
from common.messages.scout import Finding
from common.state.task import SETTLED, Attempt, Node, Task
from engineer.proving.claim import Claim
from engineer.running.rig import Rig


class TaskJob(Struct, frozen=True, kw_only=True):
    task: str
    round: int
    spec: TaskSpec

    def rig(self, home: Home) -> Rig:
        return Rig(home, self.spec.toolchain, self._values(home), f"{self.task}/{self.round}")

    def _values(self, home: Home) -> dict[str, str]:
        if not self.spec.toolchain.env:
            return {}
        try:
            return msgspec.json.decode(values_file(home, self.task).read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            raise SetupError("the values of `--env` are gone", "set them, and run `quartet retry`") from None


class Past(Struct, frozen=True):
    base: str
    result: AttemptEnded
    sent_back: SentBack | None


class AttemptJob(TaskJob, frozen=True, kw_only=True):
    attempt: str
    epoch: int
    purpose: Literal["edit", "draft"]
    base: str
    node: TaskNode
    claim: Claim
    drafted: str
    steers: tuple[str, ...]
    advice: str
    findings: tuple[Finding, ...]
    history: tuple[Past, ...]
    paid: tuple[str, ...]
    approved: frozenset[str]
    has_slack: bool  # half of the node's attempts and of the task's time are left


def values_file(home: Home, task: str) -> Path:
    return home.folder("env") / f"{task}.json"


def task_job(task: Task) -> TaskJob:
    return TaskJob(task=task.id, round=task.round, spec=task.spec)


def claim_of(task: Task, node: Node) -> Claim:
    plan, check = node.plan, task.survey.check if task.survey else ""
    others = (
        [other for other in task.nodes.values() if other is not node and other.state not in SETTLED]
        if plan.tests
        else []
    )
    return Claim(
        spec=plan.spec,
        accept=plan.acceptance_cmd or check,
        check=check,
        kind=plan.kind,
        tests=plan.tests,
        test_files=(plan.test_file,) if plan.test_file and plan.acceptance_cmd in ("", check) else (),
        files=plan.files,
        test_changes=tuple(dict.fromkeys((*task.spec.test_changes, *plan.test_changes))),
        retires=plan.retires,
        allow=task.spec.allow,
        others=tuple(symbol for other in others for symbol in other.plan.symbols if symbol not in plan.symbols),
    )


def history_of(node: Node) -> tuple[Past, ...]:
    attempts = node.attempts[node.fresh_from :]
    return tuple(Past(each.grant.base, each.result, each.sent_back) for each in attempts if each.result)


def attempt_job(task: Task, attempt: Attempt) -> AttemptJob:
    node = task.nodes[attempt.grant.node]
    budget = task.spec.budget
    return AttemptJob(
        task=task.id,
        round=task.round,
        spec=task.spec,
        attempt=attempt.id,
        epoch=attempt.epoch,
        purpose=attempt.grant.purpose,
        base=attempt.grant.base,
        node=node.plan,
        claim=claim_of(task, node),
        drafted=node.drafted,
        steers=(*task.steers, *node.steers),
        advice=node.advice,
        findings=tuple(task.findings[digest] for digest in node.plan.findings if digest in task.findings),
        history=history_of(node),
        paid=tuple(task.paid.get((attempt.id, attempt.epoch), ())),
        approved=frozenset(task.approved),
        has_slack=2 * (node.spent + 1) <= budget.attempts and 2 * task.elapsed_s(task.last_at) <= budget.time_s,
    )


def problem_of(error: QuartetError) -> Problem:
    return Problem(error.message, error.hint, error.exit_code)
