"""What the Engineer reports."""

from typing import ClassVar, Literal

from msgspec import Struct

from common.messages.base import Message
from common.proof import Proof

Outcome = Literal[
    "proved",  # `candidate` is green and waits in the merge queue
    "drafted",  # `candidate` holds new tests, shown red
    "satisfied",  # other nodes' work has already made the acceptance green
    "red",  # the edit was tested and failed
    "refused",  # the edit was stopped before any test, or the reply held none
    "blocked",  # the model says that it cannot go on; `detail` is its question
    "test_wrong",  # the model says that the test is wrong
    "install",  # the edit changes dependencies; `manifests` needs approval
    "error",  # set-up or the model failed: see `problem`
    "exhausted",  # the task's budget refused the call
]


class Problem(Struct, frozen=True):
    message: str
    hint: str = ""
    exit_code: int = 1


class EngineerMessage(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("engineer",)


class Surveyed(EngineerMessage, frozen=True, kw_only=True):
    """The base was set up, and the task's acceptance, if it has one, was run there."""

    check: str = ""  # the check command in force; empty if the repository has none
    failures: str = ""  # a blob: a JSON list of `common.runs.Failure`
    problem: Problem | None = None


class AttemptEnded(EngineerMessage, frozen=True, kw_only=True):
    attempt: str
    epoch: int  # how often it had been steered; the result of an earlier epoch is dropped
    outcome: Outcome
    detail: str = ""  # one line for a person
    feedback: str = ""  # a blob: what the next attempt is told
    logs: str = ""  # a blob: the output of its test run
    readings: str = ""  # a blob: what the model looked up, for the next attempt
    progressed: bool = False  # the next attempt should build on its candidate
    by_hook: bool = False  # the pre-commit hook refused it
    unmet: tuple[str, ...] = ()  # it was green, and was set aside because these examples in a docstring do not hold
    settled: bool = False  # it asked no model, and took up an edit that had been set aside
    recalled: tuple[str, ...] = ()  # the labels of the memories in its prompts
    applied: str = ""  # the shell script that made its edit, if one did
    rung: str = ""
    candidate: str = ""  # the commit that holds its work, kept on a ref
    proof: Proof | None = None
    fingerprint: str = ""  # of the tree, the failing tests and what was read
    impasse: bool = False  # the ladder has nothing left to try
    failing_in: tuple[str, ...] = ()  # `path::qualified.name` of each function in which a test now raises
    manifests: str = ""
    problem: Problem | None = None


class Commit(EngineerMessage, frozen=True, kw_only=True):
    """A tested commit that awaits the Sentinel's verdict. One with `proof.checked` ends its batch."""

    sha: str
    node: str
    attempt: str = ""
    tests_passed: tuple[str, ...]
    logs: str  # a blob: the output of the green run
    proof: Proof
    findings: tuple[str, ...] = ()


class Landed(EngineerMessage, frozen=True, kw_only=True):
    """The branch now ends in these commits, oldest first."""

    shas: tuple[str, ...]


class SentBack(EngineerMessage, frozen=True, kw_only=True):
    """The queue did not land a proved attempt."""

    attempt: str
    cause: Literal["conflict", "regression", "verdict", "satisfied", "error"]
    detail: str = ""
    feedback: str = ""  # a blob
    impasse: bool = False
    problem: Problem | None = None
