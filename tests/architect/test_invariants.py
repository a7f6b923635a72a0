"""Random DAGs, outcomes, verbs, delays and restarts. The seed is the test's parameter."""

import random

import pytest

from common.messages import person
from common.messages.architect import (
    AttemptGranted,
    AttemptPreempted,
    Deliberated,
    NodeReopened,
)
from common.messages.calls import ModelReplied
from common.messages.engineer import SentBack, Surveyed
from common.messages.sentinel import AdmissionChanged
from common.state.task import SETTLED
from tests.architect.world import World, asking, budget, ended, landing, node

VERBS = [person.Paused, person.Resumed, person.Resumed, person.Cancelled, person.Retried, person.Approved]
OUTCOMES = ["proved"] * 8 + ["red"] * 4 + ["refused", "blocked", "test_wrong", "install", "satisfied"]


class Chaos:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.world = World(slots=rng.randint(1, 5))
        self.in_flight = []  # decisions that the hub has not journaled yet
        self.admission = True
        for _ in range(rng.randint(1, 3)):
            caps = budget(
                attempts=rng.randint(1, 6), tokens=rng.choice([900, 5000, 10**9]), cost_usd=rng.choice([1, 99])
            )
            options = {"jobs": rng.randint(1, 4), "priority": rng.randint(0, 2), "yes": rng.random() < 0.3}
            self.world.submit(*self.random_plan(), budget=caps, **options)

    @property
    def tasks(self):
        return list(self.world.board.tasks.values())

    def random_plan(self):
        rng, plan = self.rng, []
        for at in range(rng.randint(1, 12)):
            deps = [f"n{each}" for each in range(at) if rng.random() < 0.2]
            plan.append(
                node(f"n{at}", *deps, files=tuple(rng.sample(["a", "a/x", "a/y", "b", "c"], rng.randint(0, 2))))
            )
        return rng.sample(plan, len(plan))

    def architect(self):
        world = self.world
        if self.in_flight:
            return world.send(self.in_flight.pop(0))
        decided = world.architect.decide(world.now)
        self.in_flight, world.work = decided.messages, decided.work
        self.check_decisions(decided.messages)
        return None

    def engineer(self, outcomes=OUTCOMES):
        rng, world = self.rng, self.world
        task = rng.choice(self.tasks)
        if task.merging and rng.random() < 0.5:
            attempt = next(iter(task.merging.values()))
            cause = rng.choice(["conflict", "regression"])
            back = SentBack(task=task.id, attempt=attempt.id, cause=cause)
            world.send(*(landing(attempt) if rng.random() < 0.8 else [back]))
        elif task.running:
            self.attempt(task, rng.choice(list(task.running.values())), outcomes)
        elif not task.survey:
            world.send(Surveyed(task=task.id))
        for work in world.work.values():
            step = NodeReopened(task=work.task, node=work.node, cause="advice")
            world.send(Deliberated(task=work.task, work=work.name, steps=(step,)))

    def attempt(self, task, attempt, outcomes):
        rng, world = self.rng, self.world
        call = next((call for call in task.calls.values() if call.asked.caller == attempt.id), None)
        if call and call.reply_tokens:
            tokens = call.asked.prompt_tokens + rng.randint(0, call.reply_tokens)
            world.send(
                ModelReplied(task=task.id, call=call.asked.call, reply="", tokens=tokens, cost_usd=tokens / 2048)
            )
        elif not call and (attempt.id, attempt.epoch) in task.paid:
            fields = {"impasse": rng.random() < 0.2, "fingerprint": rng.choice("ab"), "manifests": rng.choice("xy")}
            world.send(ended(attempt, rng.choice(outcomes), **fields))
        elif not call and task.exhausted:
            world.send(ended(attempt, "exhausted"))
        elif not call:
            world.send(asking(attempt, f"call{len(world.journal)}", usd_per_token=1 / 2048))

    def person(self):
        rng, task = self.rng, self.rng.choice(self.tasks)
        target = rng.choice([task.id, *task.nodes, *task.attempts])
        address = {"task": task.id, "target": target}
        spoken = [person.Steered(**address, text="x"), person.Answered(**address, text="x")]
        rejected = person.Rejected(**address, reason=rng.choice(["", "no"]))
        self.world.send(rng.choice([*(verb(**address) for verb in VERBS), *spoken, rejected]))

    def crash(self):
        self.in_flight = []
        self.world.restart()

    def sentinel(self):
        self.admission = self.rng.random() < 0.8
        self.world.send(AdmissionChanged(open=self.admission))

    def check_decisions(self, messages):
        tasks = self.world.board.tasks
        for message in messages:
            if isinstance(message, AttemptGranted):
                task = tasks[message.task]
                granted = task.nodes[message.node]
                assert self.admission and task.active and granted.state == "queued" and not granted.paused
                assert all(task.nodes[dep].state == "done" for dep in granted.plan.deps)
                assert message.attempt in task.attempts or message.base == task.tip
                assert granted.spent < task.spec.budget.attempts
            elif isinstance(message, AttemptPreempted):
                winners = [tasks[each.task].spec.priority for each in messages if isinstance(each, AttemptGranted)]
                assert max(winners) > tasks[message.task].spec.priority

    def check_board(self):
        assert sum(len(task.running) for task in self.tasks) <= self.world.slots
        for task in self.tasks:
            caps = task.spec.budget
            assert len(task.running) <= task.spec.jobs
            assert task.spent_tokens <= caps.tokens and task.spent_usd <= caps.cost_usd
            assert len({commit.node for commit in task.landed}) == len(task.landed)
            assert task.active or not task.running
            busy = [task.nodes[attempt.grant.node] for attempt in (*task.running.values(), *task.merging.values())]
            assert len({each.id for each in busy}) == len(busy)
            assert {each.id for each in busy} == {k for k, n in task.nodes.items() if n.state in ("running", "merging")}
            for one in busy:
                others = [path for each in busy if each is not one for path in each.plan.files]
                assert not any(path.startswith(other) for path in one.plan.files for other in others)
            if task.state == "done":
                assert task.landed and all(each.state == "done" for each in task.nodes.values())

    def play(self):
        moves = [self.architect] * 50 + [self.engineer] * 40 + [self.person] * 6 + [self.crash, self.sentinel]
        for _ in range(400):
            self.rng.choice(moves)()
            self.world.now += self.rng.random() / 10
            self.check_board()

    def drain(self):
        """With a person who lets everything go on, every task must end."""
        world = self.world
        self.admission = True
        world.send(*self.in_flight, AdmissionChanged(open=True))
        for _ in range(5000):
            for task in self.tasks:
                address = {"task": task.id, "target": task.id}
                if not task.ended and not task.running and not task.merging:
                    world.settle(person.Resumed(**address), person.Approved(**address))
                if task.state == "blocked":
                    world.send(person.Answered(**address, text="x"))
            world.settle()
            self.check_board()
            if all(task.ended for task in self.tasks):
                return
            self.engineer(["proved", "red"])
        raise AssertionError("a task never ended")


@pytest.mark.parametrize("seeds", [range(start, start + 30) for start in range(0, 120, 30)], ids=str)
def test_the_invariants_hold_and_every_task_ends(seeds):
    for seed in seeds:
        print("seed", seed)
        chaos = Chaos(seed)
        chaos.play()
        chaos.drain()
        assert all(node.state in SETTLED for task in chaos.tasks for node in task.nodes.values())


@pytest.mark.parametrize("seeds", [range(200, 230)], ids=str)
def test_a_restarted_architect_decides_as_the_one_that_followed_every_event(seeds):
    for seed in seeds:
        chaos = Chaos(seed)
        chaos.play()
        world = chaos.world
        world.send(*chaos.in_flight)
        followed = world.architect.decide(world.now)
        world.restart()
        replayed = world.architect.decide(world.now)
        assert sorted(map(repr, replayed.messages)) == sorted(map(repr, followed.messages)), seed
        assert replayed.work == followed.work
