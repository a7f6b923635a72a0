"""One attempt: get an edit, gate it, test it. It ends with a proof or with what to tell the next one."""

from contextlib import suppress
from functools import partial
from textwrap import shorten
from typing import Any

from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.calls import BudgetSpent, Caller
from common.context.clip import clip
from common.errors import QuartetError
from common.home import Home
from common.ids import derived_id
from common.messages.engineer import AttemptEnded, Outcome
from common.model.providers import is_small
from common.proof import MAX_LISTED, Proof
from engineer import drafting
from engineer.climb import Climb
from engineer.dialogue import Dialogue
from engineer.doubts import Doubts, unmet_examples
from engineer.editors.interface import Edits, GaveUp
from engineer.jobs import AttemptJob, problem_of
from engineer.proving import hook
from engineer.proving.claim import listed
from engineer.proving.green import TIMED_OUT, Green, NotGreen, raised_in
from engineer.proving.nearby import broken_nearby
from engineer.proving.prover import Changes, Prover, changes_between, commit_changes, rebase
from engineer.running.manifests import manifests_hash
from engineer.running.reports import Run
from engineer.running.rig import Rig
from engineer.running.worktree import changed_paths, pin, tree_of
from engineer.survey import require_a_fair_start

# An edit that spins is stopped after this much CPU time. Tests may be slow and right, so each stop raises it.
_CPU_FLOOR_S = 15
_CPU_FACTOR = 10


def attempt(home: Home, job: AttemptJob, caller: Caller | None = None, *, given: str = "") -> AttemptEnded:
    """`given` is a commit made elsewhere. Its changes are judged in place of a model's answer."""
    try:
        with job.rig(home) as rig:
            return _Attempt(home, job, rig, caller or caller_for(home, job)).run(given)
    except QuartetError as error:
        return ended_by(job, error)


def caller_for(home: Home, job: AttemptJob) -> Caller:
    return Caller(home, "engineer", job.task, job.attempt, job.epoch, job.paid)


def ended_by(job: AttemptJob, error: QuartetError) -> AttemptEnded:
    ended = partial(AttemptEnded, task=job.task, attempt=job.attempt, epoch=job.epoch, detail=error.message)
    if isinstance(error, BudgetSpent):
        return ended(outcome="exhausted")
    return ended(outcome="error", problem=problem_of(error))


class _Attempt:
    def __init__(self, home: Home, job: AttemptJob, rig: Rig, caller: Caller) -> None:
        self._job, self._rig, self._blobs = job, rig, Blobs(home)
        self._climb = Climb(job)
        self._drafted = changes_between(rig.repo, f"{job.drafted}^", job.drafted) if job.drafted else {}
        start = job.base if job.purpose == "draft" else commit_changes(rig, job.base, self._drafted)
        self._prover = Prover(rig, job.claim, start)
        self._doubts, self._settled = Doubts(job), False
        self._dialogue = Dialogue(home, job, self._climb, self._prover, caller, self._doubts.unmet)

    def run(self, given: str) -> AttemptEnded:
        if self._job.purpose == "edit":
            if self._done_by_others():
                return self._end("satisfied", "its tests already pass")
            require_a_fair_start(self._prover)
        if given or not self._doubts.best:
            return self._try(given)
        # An edit that was set aside is never lost to a spent budget, or to a model that fails or gives up.
        if self._doubts.patient:
            with suppress(QuartetError):
                if not (ended := self._try("")).impasse:
                    return ended
        best, self._settled = self._doubts.best, True
        return self._try(rebase(self._rig, best.base, best.result.candidate, self._job.base) or "")

    def _try(self, given: str) -> AttemptEnded:
        job, prover = self._job, self._prover
        current = self._climb.builds_on or prover.start
        earlier = changes_between(self._rig.repo, prover.start, current) if current != prover.start else {}
        made = changes_between(self._rig.repo, current, given) if given else {}
        answer = Edits(made) if given or self._climb.resumes_install else self._dialogue.answer(current)
        if isinstance(answer, GaveUp):
            return self._end(answer.why, answer.text)
        if not isinstance(answer, Edits):
            return self._end("refused", answer.text, feedback=answer.text)
        self._rig.worktree.check_out(prover.start)
        changes = {p: new for p, new in (earlier | answer.files).items() if self._differs(p, new)}
        if not changes:
            return self._end(
                "refused", "the reply changed nothing", feedback="Your reply changed nothing. Edit the code."
            )
        return self._draft(changes) if job.purpose == "draft" else self._edit(changes)

    def _done_by_others(self) -> bool:
        job = self._job
        if job.claim.kind == "keep" or job.base == job.spec.base or self._prover.red:
            return False
        return self._prover.already_green(commit_changes(self._rig, job.spec.base, self._drafted))

    def _differs(self, path: str, new: bytes | None) -> bool:
        return path not in self._prover.blobs or new != self._rig.worktree.read(path)

    def _draft(self, changes: Changes) -> AttemptEnded:
        if refusals := drafting.refusals(self._prover, changes):
            return self._refuse(changes, refusals)
        candidate = self._keep(changes)
        if fault := drafting.why_not_red(Prover(self._rig, self._job.claim, candidate), changes):
            return self._end("red", fault, state=changes, feedback=fault, candidate=candidate)
        return self._end("drafted", "the new tests fail, as they should", candidate=candidate)

    def _edit(self, changes: Changes) -> AttemptEnded:
        job, rig, prover = self._job, self._rig, self._prover
        if refusals := prover.refusals(changes):
            return self._refuse(changes, refusals)
        installs = prover.changes_dependencies(changes)
        candidate = self._keep({**self._drafted, **changes})
        if installs and (manifests := manifests_hash(rig.repo, candidate)) not in job.approved:
            return self._end("install", "it changes the dependencies", candidate=candidate, manifests=manifests)
        own_tests = dict(self._drafted)
        if job.claim.kind == "change" and not prover.red:
            own_tests |= {path: new for path, new in changes.items() if listed(path, job.claim.test_changes)}
            prover = Prover(rig, job.claim, commit_changes(rig, job.base, own_tests))
            if not prover.red:
                return self._refuse(changes, ["The tests pass without your change to the code. Make them require it."])
        verdict, run = prover.green(candidate, cpu_s=self._cpu_limit_s())
        if isinstance(verdict, NotGreen):
            return self._red(prover, candidate, verdict, run)
        if refusal := self._side_effects(candidate) or self._set_aside(changes, candidate):
            return refusal
        proof = self._proof(candidate, verdict, tuple(own_tests))
        return self._end(
            "proved", "green", state=(proof.tree, job.base), candidate=candidate, proof=proof, output=run.output
        )

    def _side_effects(self, candidate: str) -> AttemptEnded | None:
        """What the tests nearby or the pre-commit hook hold against an edit whose acceptance is green."""
        job, rig = self._job, self._rig
        refuse = partial(self._end, "red", state=tree_of(rig.repo, candidate), candidate=candidate)
        if broken := broken_nearby(rig, job.claim, job.base, candidate):
            return refuse(broken, feedback=broken, progressed=True)
        said = hook.objection(rig, job.base, candidate)
        # An old failure does not block, but the model hears it once: it may be a rule that the edit can meet.
        heard = any(past.result.by_hook for past in job.history) or len(job.history) + 1 >= job.spec.budget.attempts
        if said and not (said.old and heard):
            return refuse(said.text, feedback=said.text, progressed=not said.old, by_hook=True)
        return None

    def _set_aside(self, changes: Changes, candidate: str) -> AttemptEnded | None:
        if self._settled or not (self._doubts.patient and is_small(self._climb.model)):
            return None
        if not (unmet := unmet_examples(self._prover, changes, candidate, self._cpu_limit_s())):
            return None
        example, instead = next(iter(unmet.items()))
        detail = f"the tests pass, but the docstring says {example}, and it {instead}"
        state = tree_of(self._rig.repo, candidate)
        ended = self._end("red", detail, state=state, feedback=detail, candidate=candidate, unmet=tuple(unmet))
        return replace(ended, impasse=False)

    def _keep(self, changes: Changes) -> str:
        """Commit the work, on a ref, before anything runs."""
        job = self._job
        candidate = commit_changes(self._rig, job.base, changes, f"Attempt {job.attempt} at {job.node.name}")
        pin(self._rig.repo, job.task, job.attempt, candidate)
        return candidate

    def _cpu_limit_s(self) -> int:
        before = self._prover.before
        limit_s = max(_CPU_FLOOR_S, round(_CPU_FACTOR * (0 if before.timed_out else before.duration_s)))
        timeouts: int = sum(past.result.detail == TIMED_OUT for past in self._job.history)
        return limit_s if self._climb.ladder.small_model else limit_s * int(_CPU_FACTOR ** min(timeouts, 3))

    def _refuse(self, changes: Changes, refusals: list[str]) -> AttemptEnded:
        feedback = "Your edit was refused, and nothing was written:\n" + "\n".join(refusals[:10])
        return self._end("refused", refusals[0], state=changes, feedback=feedback)

    def _red(self, prover: Prover, candidate: str, verdict: NotGreen, run: Run) -> AttemptEnded:
        before, failing = prover.before, {failure.test for failure in run.failures}
        gained = run.having("passed") > before.having("passed") or len(run.broken) < len(before.broken)
        own = prover.claim.failures(run)
        report = next((failure.text or failure.error for failure in own), run.output)
        return self._end(
            "red",
            verdict.reason,
            state=(tree_of(self._rig.repo, candidate), sorted(failing)),
            feedback=f"After your edit: {verdict.reason}.\n{clip(report, 600)}",
            candidate=candidate,
            output=run.output,
            progressed=gained and not run.timed_out and not self._climb.ladder.small_model,
            failing_in=tuple(sorted(set(filter(None, map(raised_in, own))))),
        )

    def _proof(self, candidate: str, green: Green, own_tests: tuple[str, ...]) -> Proof:
        job, claim, toolchain = self._job, self._job.claim, self._job.spec.toolchain
        shared = bool(claim.share(self._prover.before))
        changed = changed_paths(self._rig.repo, job.base, candidate)
        test_changes = tuple(path for path in changed if listed(path, claim.test_changes))
        return Proof(
            task=job.task,
            node=job.node.name,
            kind=claim.kind,
            spec=claim.spec,
            files=claim.files,
            base=job.spec.base,
            parent=job.base,
            tree=tree_of(self._rig.repo, candidate),
            red_at=job.base,
            accept=claim.accept,
            rests_on="test ids" if green.tests else "exit status",
            tests=green.tests if shared else green.tests[:MAX_LISTED],
            partial=shared,
            tests_by="model" if own_tests or set(test_changes) & set(self._prover.frozen.test_files) else "person",
            own_tests=own_tests,
            test_changes=test_changes,
            retires=claim.retires,
            waived=claim.allow,
            check=claim.check,
            subdir=toolchain.subdir,
            setup=toolchain.setup,
            env=toolchain.env,
            network=toolchain.network,
            sandboxed=toolchain.sandbox == "bubblewrap",
        )

    def _end(
        self, outcome: Outcome, detail: str, *, state: object = "", feedback: str = "", output: str = "", **fields: Any
    ) -> AttemptEnded:
        job, climb, readings = self._job, self._climb, self._dialogue.readings
        fingerprint = derived_id(outcome, state, sorted(item.label for item in readings))
        failed = outcome in ("red", "refused")
        return AttemptEnded(
            task=job.task,
            attempt=job.attempt,
            epoch=job.epoch,
            outcome=outcome,
            detail=detail if outcome in ("blocked", "test_wrong") else shorten(detail, 300, placeholder=" ..."),
            feedback=self._blobs.put_text(feedback) if feedback else "",
            readings=self._blobs.put_json(readings) if readings else "",
            logs=self._blobs.put_text(logs) if (logs := self._dialogue.transcript + output) else "",
            recalled=tuple(sorted(self._dialogue.recalled)),
            applied=self._dialogue.applied,
            settled=self._settled,
            rung=climb.rung,
            fingerprint=fingerprint,
            impasse=outcome in ("blocked", "test_wrong") or (failed and climb.ends_in_impasse(fingerprint)),
            **fields,
        )
