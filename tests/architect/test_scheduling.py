"""Order, slots, caps and endings, on a fake clock."""

from architect.decisions import Architect
from common.messages.architect import AttemptGranted, CallAbandoned
from common.messages.calls import CallGranted, ModelAsked
from common.messages.engineer import Problem, SentBack
from common.messages.person import Cancelled, Paused, Resumed, Retried
from common.messages.scout import Finding, SearchEnded
from common.messages.sentinel import AdmissionChanged, ClockStopped
from tests.architect.world import World, budget, node


def replies(said):
    return [(each.call, each.reply_tokens) for each in said if isinstance(each, CallGranted)]


def pass_time(world, seconds):
    for _ in range(seconds // 10):
        world.now += 10
        world.settle()


def test_the_longest_chain_goes_first_and_a_node_starts_from_a_tip_with_its_dependencies():
    world = World(slots=1)
    task = world.submit(node("alone"), node("root"), node("leaf", "root"))
    assert world.running(task) == ["root"]
    world.finish(task, "root", "alone")
    assert world.named(task, "leaf").latest.grant.base == world.named(task, "root").commit
    world.finish(task, "leaf")
    assert (task.state, task.ended.exit_code) == ("done", 0)


def test_declared_overlap_is_kept_apart_until_the_first_has_landed():
    world = World(slots=8)
    task = world.submit(
        node("folder", files=("src/",)),
        node("glob", files=("src/a/*.py",)),
        node("class", symbols=("m.py::C",)),
        node("method", symbols=("m.py::C.f",)),
        node("function", symbols=("m.py::g",)),
        node("unknown"),
    )
    assert world.running(task) == ["class", "folder", "function", "unknown"]
    world.end(task, "folder", "proved")
    world.finish(task, "class")
    assert world.running(task) == ["function", "method", "unknown"]


def test_nodes_that_lost_a_race_are_redone_one_at_a_time_and_at_no_cost():
    world = World()
    task = world.submit(node("a"), node("b"), node("c"), budget=budget(attempts=1))
    world.finish(task, "a")
    for name in "bc":
        world.end(task, name, "proved")
        world.settle(SentBack(task=task.id, attempt=world.named(task, name).latest.id, cause="conflict"))
    assert world.running(task) == ["b"]
    world.finish(task, "b", "c")
    assert task.state == "done"


def test_urgent_work_takes_the_slot_of_the_lowest_and_keeps_it_between_its_nodes():
    world = World(slots=2)
    low, middle = world.submit(node("low")), world.submit(node("middle"), priority=1)
    attempt = world.named(low, "low").latest
    urgent = world.submit(node("one"), node("two", "one"), priority=9)
    assert [world.running(task) for task in (low, middle, urgent)] == [[], ["middle"], ["one"]]
    world.finish(urgent, "one")
    assert attempt.starts == 1
    world.finish(urgent, "two")
    assert list(low.running.values()) == world.named(low, "low").attempts == [attempt]


def test_nothing_starts_while_admission_is_closed():
    world = World()
    world.send(AdmissionChanged(open=False))
    task = world.submit(node("a"))
    assert not task.running
    world.settle(AdmissionChanged(open=True))
    assert task.running


def test_a_grant_that_a_pause_overtook_is_made_again():
    world = World()
    world.send(AdmissionChanged(open=False))
    task = world.submit(node("a"))
    world.send(AdmissionChanged(open=True))
    (grant,) = world.architect.decide(world.now).messages
    assert isinstance(grant, AttemptGranted)
    world.settle(Paused(task=task.id, target=task.id), grant)
    assert not task.running
    world.settle(Resumed(task=task.id, target=task.id))
    assert list(task.running) == [grant.attempt]


def test_parallel_calls_wait_for_reservations_and_are_clamped_and_then_refused():
    world = World()
    task = world.submit(node("a"), node("b"), budget=budget(tokens=500))
    assert replies(world.ask(task, "a", "first")) == [("first", 200)]
    assert replies(world.ask(task, "b", "second")) == []
    assert replies(world.reply(task, "first", 250)) == [("second", 150)]
    world.reply(task, "second", 200)
    assert replies(world.ask(task, "a", "third")) == [("third", 0)]
    world.end(task, "a", "exhausted")
    world.finish(task, "b")
    assert (task.state, task.tokens) == ("partial", 450)
    assert task.ended.reason.endswith("(--max-tokens) does not cover another model call. Left to do: a")

    world.settle(Retried(task=task.id, target=task.id))
    assert replies(world.ask(task, "a", "fourth")) == [("fourth", 200)]


def test_money_clamps_a_reply_and_a_cap_of_nothing_still_allows_a_free_model():
    world = World()
    paid, free = (world.submit(node("a"), budget=budget(cost_usd=cap)) for cap in (50, 0))
    assert replies(world.ask(paid, "a", "x", usd_per_token=0.25)) == [("x", 100)]
    assert replies(world.ask(free, "a", "y")) == [("y", 200)]


def test_the_architects_own_call_gives_up_its_reservation_when_the_work_is_stopped():
    world = World()
    task = world.submit(goal="Bare.")
    (work,) = world.work.values()
    sizes = {"prompt_tokens": 70, "reply_tokens": 100, "prompt_usd": 0, "usd_per_reply_token": 0}
    world.settle(ModelAsked(task=task.id, call="c", caller=work.name, epoch=0, model="", prompt="", **sizes))
    assert world.settle(Paused(task=task.id, target=task.id)) == [CallAbandoned(task=task.id, call="c")]
    assert (world.work, task.calls, task.tokens) == ({}, {}, 70)


def test_the_clock_stops_for_a_pause_and_for_a_slot_and_all_but_stops_while_the_system_is_down():
    world = World(slots=1)
    task, waiting = (world.submit(node("a"), budget=budget(time_s=300)) for _ in range(2))
    pass_time(world, 200)
    assert (task.elapsed_s(world.now), waiting.elapsed_s(world.now)) == (200, 0)
    world.settle(Cancelled(task=waiting.id, target=waiting.id), Paused(task=task.id, target=task.id))
    pass_time(world, 1000)
    world.settle(Resumed(task=task.id, target=task.id))
    world.now += 8 * 3600
    world.restart()
    task = world.board.tasks[task.id]
    pass_time(world, 10)
    assert task.state == "running"
    pass_time(world, 40)
    assert task.state == "failed" and "--timeout" in task.ended.reason


def test_an_unavailable_model_ends_the_task_with_its_exit_code_once_proved_work_has_landed():
    world = World()
    task = world.submit(node("a"), node("b"))
    world.end(task, "a", "proved")
    world.end(task, "b", "error", problem=Problem("401", "check the key", 3))
    assert not task.ended and not task.running
    world.finish(task, "a")
    assert (task.state, task.ended.exit_code, task.ended.hint) == ("partial", 3, "check the key")


def test_a_task_that_lands_nothing_is_not_done():
    world = World()
    task = world.submit(node("a"))
    world.end(task, "a", "satisfied")
    assert (task.state, task.ended.exit_code) == ("failed", 1)


def test_an_acceptance_becomes_one_node_with_the_findings_attached():
    world = World()
    task = world.submit(goal="Fix it.", accept="make test", sources=("https://example.org/feed",))
    (search,) = task.searches
    assert not task.nodes
    finding = Finding(task=task.id, claim="", uri="", quote="", retrieved_at="", sha256="abc", search=search)
    world.settle(finding, SearchEnded(task=task.id, search=search))
    plan = world.named(task, "main").plan
    assert (plan.spec, plan.acceptance_cmd, plan.findings, plan.files) == ("Fix it.", "make test", ("abc",), ())
    assert world.running(task) == ["main"] and not world.work and not task.approval


def test_a_plan_is_not_done_until_the_tasks_own_acceptance_is_green():
    world = World()
    task = world.submit(node("a"), node("all-tests", "a"), accept="everything", kind="keep")
    world.finish(task, "a", "all-tests")
    last = world.named(task, "all-tests-too").plan
    assert (world.running(task), last.acceptance_cmd, last.kind) == ([last.name], "everything", "change")
    world.end(task, last.name, "satisfied")
    assert task.state == "done"
    assert len(world.submit(node("a"), node("b", "a"), accept="test b").nodes) == 2


def test_an_orderly_stop_costs_no_time_and_the_clock_runs_again_afterwards():
    world = World()
    task = world.submit(node("a"), budget=budget(time_s=20))
    world.now += 5
    world.send(ClockStopped(task=task.id))
    world.now += 3600
    world.settle()
    assert (task.state, task.elapsed_s(world.now + 1)) == ("running", 6)


def test_tiers_that_run_started_give_a_task_the_jobs_that_it_asks_for():
    world = World(slots=2)
    world.architect = Architect(world.board, 2, stretch=True)
    assert len(world.submit(*(node(f"n{number}") for number in range(30)), jobs=20).running) == 20
