"""What becomes of a node that is stuck."""

from common.agents import PROFILES
from common.messages.architect import NodeReopened, Planned, TaskNode
from common.messages.scout import Finding, SearchEnded
from common.model.providers import DEFAULT_MODEL
from common.model.types import ModelSpec
from common.settings.sentinel import SentinelSettings
from sentinel.tasks import endpoint_to_warm
from tests.architect.world import World, budget, node


def derived(world, *names):
    task = world.submit(accept="pytest", failures="blob")
    fields = {"task": task.id, "spec": "", "acceptance_cmd": "pytest"}
    parts = [TaskNode(id=name, name=name, symbols=(f"m.py::{name}",), tests=(name,), **fields) for name in names]
    world.deliberated(
        *parts, TaskNode(id="all", name="all", deps=names, **fields), Planned(task=task.id, stubs=("m.py::hidden",))
    )
    return task


def test_a1_one_wrong_edit_repeated_fails_with_no_replan_and_no_question():
    world = World()
    task = world.submit(node("a"))
    world.end(task, "a", "red", fingerprint="same")
    world.end(task, "a", "red", fingerprint="same", impasse=True, detail="test_a fails")
    assert (task.state, task.ended.reason, world.work) == ("failed", "no progress; last: test_a fails", {})


def test_a_persons_test_is_never_reopened():
    world = World()
    task = world.submit(node("a"), yes=True)
    world.end(task, "a", "test_wrong", detail="2 + 2 is 4", impasse=True)
    assert task.state == "failed" and "2 + 2 is 4" in task.ended.reason


def test_varied_failures_are_replanned_once_and_the_cap_on_attempts_still_holds():
    world = World()
    task = world.submit(node("a"), budget=budget(attempts=8))
    stuck = world.named(task, "a")
    while task.running:
        world.end(task, "a", "red", fingerprint=str(len(stuck.attempts)))
    assert len(stuck.attempts) == 5
    world.deliberated(NodeReopened(task=task.id, node=stuck.id, cause="advice", advice="Try a table."))
    while task.running:
        world.end(task, "a", "red", fingerprint=str(len(stuck.attempts)))
    assert (task.state, len(stuck.attempts), stuck.advice) == ("failed", 8, "Try a table.")


def test_a_missing_edge_is_learnt_and_the_reverse_one_is_not():
    world = World()
    task = derived(world, "f", "g")
    world.end(task, "f", "red", failing_in=("m.py::g",))
    assert task.nodes["f"].plan.deps == ("g",) and world.running(task) == ["g"]
    world.end(task, "g", "red", failing_in=("m.py::f",))
    assert task.nodes["g"].plan.deps == () and world.running(task) == ["g"]
    assert task.nodes["g"].plan.symbols == ("m.py::g", "m.py::f")
    world.finish(task, "g", "f")
    world.end(task, "all", "satisfied")
    assert task.state == "done"


def test_a_stub_with_no_test_of_its_own_goes_to_the_first_node_that_runs_into_it():
    world = World()
    task = derived(world, "f", "g")
    for name in "fg":
        world.end(task, name, "red", failing_in=("m.py::hidden", "m.py::sound"))
    assert task.nodes["f"].plan.symbols == ("m.py::f", "m.py::hidden")
    assert "Implement `hidden` in m.py too" in task.nodes["f"].plan.spec
    assert (task.nodes["g"].plan.symbols, task.nodes["g"].plan.deps) == (("m.py::g",), ("f",))


def test_a_stuck_part_waits_for_its_siblings_and_tries_once_more_on_their_work():
    world = World()
    task = derived(world, "f", "g")
    world.end(task, "f", "red", impasse=True)
    assert world.running(task) == ["g"] and task.nodes["f"].state == "queued"
    world.finish(task, "g")
    assert task.nodes["f"].latest.grant.base == task.tip
    world.end(task, "f", "red", impasse=True)
    assert task.state == "partial" and task.ended.reason.endswith("Left to do: f, all")


def test_a_question_goes_to_the_sources_before_it_goes_to_the_person():
    world = World()
    task = world.submit(node("a"), sources=("https://example.org",))
    world.settle(SearchEnded(task=task.id, search=next(iter(task.searches))))
    asker = world.named(task, "a")
    world.end(task, "a", "blocked", detail="What replaces frob()?", impasse=True)
    assert task.searches[asker.search].request.query == "What replaces frob()?"
    found = Finding(task=task.id, claim="", uri="", quote="", retrieved_at="", sha256="new", search=asker.search)
    world.settle(found, SearchEnded(task=task.id, search=asker.search))
    assert asker.plan.findings == ("new",) and world.running(task) == ["a"]
    world.end(task, "a", "blocked", detail="Still unclear.", impasse=True)
    assert (task.state, asker.question) == ("blocked", "Still unclear.")


def test_an_agent_with_its_own_model_never_wakes_the_embedded_one():
    world = World()
    task = world.submit(node("a"), agent=PROFILES["claude"], model=ModelSpec(DEFAULT_MODEL))
    assert endpoint_to_warm(SentinelSettings(), world.board, world.journal[0]) is None
    world.end(task, "a", "red", fingerprint="one")
    world.end(task, "a", "red", fingerprint="another", impasse=True)
    assert (task.state, world.work) == ("failed", {})
