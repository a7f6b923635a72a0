"""Tests proved attempts on the branch's tip, in batches, and offers for landing only what it tested."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.context.clip import clip
from common.errors import QuartetError, SetupError
from common.git import commit_tree
from common.home import Home
from common.messages.engineer import Commit, SentBack
from common.messages.scout import Finding
from common.proof import MAX_LISTED, Proof, with_trailers
from common.state.task import Task
from engineer.climb import ladder_of, tries_of
from engineer.jobs import TaskJob, claim_of, history_of, problem_of
from engineer.landing import waiting
from engineer.proving import regression
from engineer.proving.claim import Claim, listed, some
from engineer.proving.green import Green, NotGreen
from engineer.proving.prover import Prover, changes_between, commit_changes, rebase
from engineer.proving.red import is_red
from engineer.proving.regression import Checked, Regressed
from engineer.running.rig import Rig
from engineer.running.worktree import tree_of

MAX_BATCH = 16
_MAX_CITED = 5


class Entry(Struct, frozen=True):
    attempt: str
    node: str
    candidate: str
    proof: Proof
    claim: Claim
    findings: tuple[Finding, ...]
    last_chance: bool  # the ladder has nothing to offer if this is sent back


class QueueJob(TaskJob, frozen=True, kw_only=True):
    tip: str
    entries: tuple[Entry, ...]
    landed: tuple[Proof, ...]


class Stacked(NamedTuple):
    entry: Entry
    commit: str
    green: Green
    output: str


class Rejection(NamedTuple):
    cause: Literal["conflict", "regression", "satisfied"]
    detail: str
    feedback: str = ""


def queue_job(task: Task) -> QueueJob:
    entries = []
    for attempt in islice(waiting(task), MAX_BATCH):
        node, result = task.nodes[attempt.grant.node], attempt.result
        assert result and result.proof
        findings = tuple(task.findings[digest] for digest in node.plan.findings if digest in task.findings)
        stalled = ladder_of(task.spec).impasse(tries_of(history_of(node)))
        claim = claim_of(task, node)
        entries.append(
            Entry(attempt.id, node.id, result.candidate, result.proof, claim, findings[:_MAX_CITED], stalled)
        )
    landed = tuple(commit.proof for commit in task.landed)
    return QueueJob(task=task.id, round=task.round, spec=task.spec, tip=task.tip, entries=tuple(entries), landed=landed)


def next_batch(home: Home, job: QueueJob) -> Sequence[Commit | SentBack]:
    """Settle at least the first entry: the longest run of entries that holds, or why the first does not."""
    first = job.entries[0]
    try:
        with job.rig(home) as rig:
            result = _test(rig, job)
    except QuartetError as error:
        return [SentBack(task=job.task, attempt=first.attempt, cause="error", problem=problem_of(error))]
    if not isinstance(result, Rejection):
        return list(_commits(Blobs(home), job, *result))
    feedback = Blobs(home).put_text(result.feedback or result.detail)
    impasse = first.last_chance and result.cause != "satisfied"
    cause, detail = result.cause, result.detail
    return [
        SentBack(task=job.task, attempt=first.attempt, cause=cause, detail=detail, feedback=feedback, impasse=impasse)
    ]


def _test(rig: Rig, job: QueueJob) -> tuple[list[Stacked], Checked] | Rejection:
    stack: list[Stacked] = []
    for entry in job.entries:
        result = _stack(rig, entry, stack[-1].commit if stack else job.tip)
        if isinstance(result, Rejection) and not stack:
            return result
        if isinstance(result, Rejection):
            break  # it is judged when it comes first
        stack.append(result)
    while isinstance(checked := _check(rig, job, stack), Regressed):
        if len(stack) == 1:
            return Rejection("regression", checked.reason, f"The acceptance passed, but {checked.feedback}")
        stack = stack[: len(stack) // 2]
    return stack, checked


def _stack(rig: Rig, entry: Entry, parent: str) -> Stacked | Rejection:
    """Rebase one entry, and prove it again there."""
    proof, repo = entry.proof, rig.repo
    moved = "Other work has landed since your edit, and "
    commit = entry.candidate if parent == proof.parent else rebase(rig, proof.parent, entry.candidate, parent)
    if commit is None:
        return Rejection("conflict", "it conflicts with landed work", moved + "it conflicts. Make it on the new code.")
    own_tests = {
        p: new for p, new in changes_between(repo, proof.parent, entry.candidate).items() if p in proof.own_tests
    }
    prover = Prover(rig, entry.claim, commit_changes(rig, proof.red_at, own_tests))
    if tree_of(repo, commit) == tree_of(repo, parent):
        if is_red(entry.claim, rig.test(parent, entry.claim.accept)):
            return Rejection("conflict", "landed work undid it", moved + "your edit no longer changes anything.")
        return Rejection("satisfied", "other work made the same change")
    if commit != entry.candidate or rig.toolchain.setup:
        changes = changes_between(repo, parent, commit)
        if found := Prover(rig, entry.claim, parent).gate(changes, prover.frozen.test_files, installed_at=commit):
            text = f"{found[0].path}:{found[0].line}: {found[0].message}"
            return Rejection("conflict", text, f"Your edit does not fit the code and packages as they are now. {text}")
    verdict, run = prover.green(commit)
    if isinstance(verdict, NotGreen):
        return Rejection("conflict", verdict.reason, f"{moved}now: {verdict.reason}.\n{clip(run.output, 600)}")
    return Stacked(entry, commit, verdict, run.output)


def _check(rig: Rig, job: QueueJob, stack: list[Stacked]) -> Checked | Regressed:
    claims, end = [each.entry.claim for each in stack], stack[-1].commit
    checked = regression.check(rig, job.tip, end, claims, {test for each in stack for test in each.green.tests})
    if isinstance(checked, Regressed):
        return checked
    for each in stack:
        _require_steady_red(rig, each)
    for proof in (*job.landed, *(each.entry.proof for each in stack[:-1])):
        if lost := _no_longer_holds(rig, proof, end, checked, claims):
            return lost
    return checked


def _require_steady_red(rig: Rig, stacked: Stacked) -> None:
    """The check is a second sample of the base. If the acceptance passed there, its red may have been chance."""
    claim, proof = stacked.entry.claim, stacked.entry.proof
    second = rig.remembered(proof.red_at, claim.check)
    doubtful = second and proof.tests and second.having("passed").issuperset(proof.tests)
    if doubtful and claim.kind == "change" and not proof.own_tests:
        reruns = (rig.test(proof.red_at, claim.accept, baseline=True, again=True) for _ in range(2))
        if not all(is_red(claim, run) for run in reruns):
            raise SetupError(f"{some(proof.tests)} is flaky: it also passes with no change", "make it fail every time")


def _no_longer_holds(rig: Rig, proof: Proof, commit: str, checked: Checked, later: list[Claim]) -> Regressed | None:
    """An earlier node's acceptance must stay green, even where the check suite does not include it."""
    if any(claim.retired(t) or listed(t.split("::")[0], claim.test_changes) for claim in later for t in proof.tests):
        return None
    if proof.tests and checked.passed.issuperset(proof.tests) and not re.search(r"[;&|]", proof.accept):
        return None
    run = rig.test(commit, proof.accept)
    return regression.regressed({proof.accept}, run) if is_red(Claim.of(proof), run) else None


def _commits(blobs: Blobs, job: QueueJob, stack: list[Stacked], checked: Checked) -> Iterator[Commit]:
    parent, repo = job.tip, job.spec.toolchain.repo
    for each in stack:
        entry, tests = each.entry, each.green.tests
        proof = replace(entry.proof, parent=parent, tree=tree_of(repo, each.commit))
        proof = replace(proof, tests=tests if proof.partial else tests[:MAX_LISTED])
        if each is stack[-1]:
            old = checked.old_failures
            proof = replace(
                proof, checked=True, old_failures=old[:MAX_LISTED], old_failure_count=len(old), flaky=checked.flaky
            )
        parent = commit_tree(repo, proof.tree, parent, with_trailers(_message(entry), proof))
        yield Commit(
            task=job.task,
            sha=parent,
            node=entry.node,
            attempt=entry.attempt,
            tests_passed=tests,
            logs=blobs.put_text(each.output),
            proof=proof,
            findings=tuple(finding.sha256 for finding in entry.findings),
        )


def _message(entry: Entry) -> str:
    spec = _plain(entry.claim.spec).strip()
    subject = textwrap.shorten(spec.split("\n")[0], 72, placeholder="...") or entry.proof.node
    parts = [subject, *filter(None, [spec.removeprefix(subject + "\n").strip() if spec != subject else ""])]
    if entry.proof.kind == "keep":
        parts.append("This keeps behaviour: its tests pass before and after.")
    for finding in entry.findings:
        quote = textwrap.indent(_plain(finding.quote), "> ", lambda _: True)
        parts.append(f"{quote}\nSource: {_plain(finding.uri)}\nsha256: {finding.sha256}")
    return "\n\n".join(parts)


def _plain(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
