"""Asks the model until it edits or gives up, and answers its requests on the way."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from common.bus.blobs import Blobs
from common.calls import Caller
from common.context.clip import clip
from common.context.packer import Item
from common.git import git_bytes
from common.home import Home
from common.memory.recall import recall, with_procedures
from common.memory.store import remembered
from common.messages.person import AgentProfile
from common.model.providers import is_small, split
from engineer import drafting
from engineer.agent import agent_prompt, run_agent
from engineer.climb import Climb
from engineer.editors.choose import editor_for
from engineer.editors.interface import Brief, Edits, GaveUp, Request, Unusable
from engineer.jobs import AttemptJob
from engineer.lookups import apply, look_up
from engineer.proving.prover import Prover
from engineer.running.worktree import blobs_of
from engineer.spectrum import suspicion

CONTEXT_TOKENS = 32_000
_MAX_CALLS = 20
_MAX_REQUESTS = 8  # in one reply
_CUT_OFF = "Your reply was cut off, so none of it was used. Send a smaller edit: only what must change."


class Dialogue:
    def __init__(
        self, home: Home, job: AttemptJob, climb: Climb, prover: Prover, caller: Caller, unmet: tuple[str, ...]
    ) -> None:
        self._unmet = unmet
        self._job, self._climb, self._prover, self._caller, self._blobs = job, climb, prover, caller, Blobs(home)
        earlier = climb.previous.result.readings if climb.previous else ""
        self.readings = (self._blobs.json(earlier, list[Item]) if earlier else None) or []
        self._memory = remembered(home, job.spec)
        self._memories = recall(self._memory, " ".join([job.node.spec, *job.node.files, *job.node.symbols]))
        self.recalled: set[str] = set()
        self.applied = ""
        self.transcript = ""  # of an agent CLI, whose model calls we do not see

    def answer(self, commit: str) -> Edits | GaveUp | Unusable:
        """What the model would do to this commit."""
        if profile := self._job.spec.agent:
            return self._by_agent(commit, profile)
        brief = self._brief(commit)
        asked: set[Request] = set()
        for _ in range(_MAX_CALLS):
            self._prover.rig.worktree.check_out(commit)
            current = replace(brief, items=(*brief.items, *self.readings))
            editor = editor_for(self._job.spec.edit_format, current)
            prompt = editor.prompt(current)
            self.recalled |= {item.label for item in self._memories}.intersection(prompt.packed)
            reply = self._caller.ask(self._climb.model, prompt)
            answer = Unusable(_CUT_OFF) if reply.finish == "length" else editor.read(current, reply.text)
            if not isinstance(answer, tuple):
                return answer
            if script := " && ".join(each.argument for each in answer if each.verb == "apply"):
                self.applied = script
                return apply(self._prover.rig, commit, with_procedures(self._memory, script))
            if asked.issuperset(answer):
                return Unusable("You have already seen the answer to that request. Now make the edit.")
            asked.update(answer)
            self._look_up(commit, answer[:_MAX_REQUESTS], brief.window_tokens // 4)
        return Unusable(f"You made {_MAX_CALLS} rounds of requests and no edit. Now make the edit.")

    def _by_agent(self, commit: str, profile: AgentProfile) -> Edits | Unusable:
        job, rig = self._job, self._prover.rig
        items = [Item("task", job.node.spec, "verified", required=True), *self._items()]
        if job.purpose == "draft":
            step = (
                f"For now write only {job.node.test_file}: tests that fail until the task is done. Implement nothing."
            )
            items.append(Item("this step", step, "verified", required=True))
        else:
            items.append(Item("test output", clip(rig.test(commit, job.claim.accept).output, 2000), "verified"))
        if feedback := self._feedback():
            items.append(Item("what went wrong last time", feedback, "verified", required=True))
        prompt = agent_prompt(job.claim.accept, items)
        answer, output = run_agent(rig, commit, profile, job.spec.model, prompt)
        self.transcript = f"{prompt}\n$ {profile.command[0]}\n{output}\n"
        return answer

    def _look_up(self, commit: str, requests: tuple[Request, ...], tokens: int) -> None:
        new = {item.label: item for item in (look_up(self._prover.rig, commit, each, tokens) for each in requests)}
        older = [replace(item, age=item.age + 1, required=False) for item in self.readings if item.label not in new]
        self.readings = [*older, *new.values()]

    def _brief(self, commit: str) -> Brief:
        job, prover, rig = self._job, self._prover, self._prover.rig
        draft = job.purpose == "draft"
        run = None if draft else prover.before if commit == prover.start else rig.test(commit, job.claim.accept)
        editable = (lambda path: drafting.editable(prover, path)) if draft else prover.editable
        if not draft:
            _ = prover.frozen  # worked out now, because that moves the worktree
        return Brief(
            spec=job.node.spec,
            acceptance_cmd=job.claim.accept,
            root=rig.worktree.root,
            blobs=blobs_of(rig.repo, commit),
            editable=editable,
            files=(job.node.test_file,) if draft and job.node.test_file else job.node.files,
            symbols=job.node.symbols,
            failures=tuple(job.claim.failures(run)) if run else (),
            output=run.output if run else "",
            feedback=self._feedback(),
            items=tuple(self._items()),
            window_tokens=min(self._caller.window_tokens(self._climb.model), CONTEXT_TOKENS),
            sample=0 if self._climb.rung == "first" else len(self._climb.tries),
            small_model=is_small(self._climb.model),
            drafting_tests=draft,
            unmet=self._unmet,
            suspicion=partial(suspicion, rig, job.claim, job.base, commit, first=not job.history),
            prefills=split(self._climb.model).provider in ("local", "ollama"),
        )

    def _feedback(self) -> str:
        past = self._climb.previous
        return self._blobs.text((past.sent_back or past.result).feedback) if past else ""

    def _items(self) -> Iterator[Item]:
        job, past = self._job, self._climb.previous
        for number, steer in enumerate(job.steers, 1):
            yield Item(f"instruction {number} from the user", steer, "verified", required=True)
        if job.advice:
            yield Item("advice from the planner", job.advice, "assumed", required=True)
        if job.spec.notes:
            yield Item("the conversation so far", clip(job.spec.notes, 2000), "assumed", relevance=0.5, stable=True)
        yield from self._memories
        for rank, finding in enumerate(job.findings):
            yield Item(finding.uri, finding.quote, "quoted", relevance=0.8 / (1 + rank), stable=True)
        if past and past.result.candidate and not self._climb.builds_on and not is_small(self._climb.model):
            diff = git_bytes(self._prover.rig.repo, "diff-tree", "-p", past.base, past.result.candidate)
            text = clip(diff.decode(errors="replace"), 3000)
            yield Item("your previous edit, which has been undone", text, "assumed")
