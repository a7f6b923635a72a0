"""The Architect and the fold with a clock, a journal and an Engineer that the test plays by hand."""

import itertools

from architect.decisions import Architect
from common.messages.architect import Deliberated
from common.messages.calls import ModelAsked, ModelReplied
from common.messages.engineer import AttemptEnded, Commit, Landed, Surveyed
from common.messages.envelope import Event
from common.messages.person import Budget, PlannedNode, Submitted, TaskSpec, Toolchain
from common.model.types import ModelSpec
from common.proof import Proof
from common.state.board import Board

PROOF = Proof(
    task="", node="", kind="change", base="", parent="", tree="", red_at="", accept="", rests_on="exit status"
)


def node(name, *deps, **fields):
    return PlannedNode(name, f"Write {name}.", f"test {name}", deps, **fields)


def budget(attempts=8, tokens=10**9, cost_usd=1e6, time_s=1e9):
    return Budget(attempts, tokens, cost_usd, time_s)


class World:
    def __init__(self, slots=4):
        self.slots, self.now, self.journal, self.work = slots, 1000.0, [], {}
        self._seqs = itertools.count(1)
        self.restart()

    def restart(self):
        self.board = Board()
        self.architect = Architect(self.board, self.slots)
        for event in self.journal:
            self.board.apply(event)

    def send(self, *messages):
        for message in messages:
            event = Event(next(self._seqs), self.now, "", "", "", message)
            self.journal.append(event)
            self.board.apply(event)
            self.architect.observe([event])

    def settle(self, *messages):
        """Send these, and let the Architect decide until it has no more to say. Returns all that it said."""
        self.send(*messages)
        said = []
        for _ in range(50):
            decided = self.architect.decide(self.now)
            self.work = decided.work
            if not decided.messages:
                return said
            self.send(*decided.messages)
            said += decided.messages
        raise AssertionError(f"the Architect goes round in circles: {said[-3:]}")

    def submit(self, *plan, failures="", **fields):
        task = f"t{len(self.board.tasks)}"
        defaults = {"goal": "", "budget": budget(), "jobs": self.slots, "model": ModelSpec("openai/scripted")}
        toolchain = Toolchain(repo="/nowhere", path="")
        spec = TaskSpec(toolchain=toolchain, base="base", branch=task, plan=plan, **defaults | fields)
        self.settle(Submitted(task=task, spec=spec), Surveyed(task=task, failures=failures))
        return self.board.tasks[task]

    def deliberated(self, *steps):
        (work,) = self.work.values()
        return self.settle(Deliberated(task=work.task, work=work.name, steps=steps))

    def named(self, task, name):
        return next(node for node in reversed(task.nodes.values()) if node.plan.name == name)

    def running(self, task):
        return sorted(task.nodes[attempt.grant.node].plan.name for attempt in task.running.values())

    def end(self, task, name, outcome, **fields):
        return self.settle(ended(self.named(task, name).latest, outcome, **fields))

    def finish(self, task, *names):
        for name in names:
            self.end(task, name, "proved")
            self.settle(*landing(self.named(task, name).latest))

    def ask(self, task, name, call, prompt=100, reply=200, **prices):
        return self.settle(asking(self.named(task, name).latest, call, prompt, reply, **prices))

    def reply(self, task, call, tokens, cost_usd=0):
        return self.settle(ModelReplied(task=task.id, call=call, reply="", tokens=tokens, cost_usd=cost_usd))


def ended(attempt, outcome, **fields):
    return AttemptEnded(task=attempt.grant.task, attempt=attempt.id, epoch=attempt.epoch, outcome=outcome, **fields)


def landing(attempt):
    task, sha = attempt.grant.task, f"sha-{attempt.id}"
    commit = Commit(
        task=task, sha=sha, node=attempt.grant.node, attempt=attempt.id, tests_passed=(), logs="", proof=PROOF
    )
    return commit, Landed(task=task, shas=(sha,))


def asking(attempt, call, prompt=100, reply=200, usd_per_token=0.0):
    return ModelAsked(
        task=attempt.grant.task,
        call=call,
        caller=attempt.id,
        epoch=attempt.epoch,
        model="",
        prompt="",
        prompt_tokens=prompt,
        reply_tokens=reply,
        prompt_usd=prompt * usd_per_token,
        usd_per_reply_token=usd_per_token,
    )
