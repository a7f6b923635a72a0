"""Each verb at each depth, questions and approvals."""

import copy

import pytest
from msgspec.structs import replace

from common.messages import person
from common.messages.architect import ApprovalRequested, Planned, TaskNode
from common.messages.engineer import SentBack
from common.messages.scout import SearchEnded
from common.state.verbs import apply_verb, refusal
from common.state.views import attempts_spent, state_of
from engineer.landing import offered_batch, waiting
from tests.architect.world import PROOF, World, budget, ended, landing, node

DEPTHS = ["task", "node", "attempt"]


@pytest.fixture
def world():
    return World()


def say(world, verb, task, target=None, **fields):
    return world.settle(verb(task=task.id, target=target or task.id, **fields))


def two_running(world, depth):
    task = world.submit(node("a"), node("b"))
    first = world.named(task, "a")
    return task, first, {"task": task.id, "node": first.id, "attempt": first.latest.id}[depth]


def drafted_plan(world, **options):
    task = world.submit(goal="Bare.", **options)
    name = f"x{len(task.rejections)}"
    plan = TaskNode(task=task.id, id=name, name="x", spec="", acceptance_cmd="t", needs_tests=True, by_model=True)
    world.deliberated(plan, Planned(task=task.id))
    draft(world, task)
    return task


def draft(world, task):
    drafting = world.named(task, "x")
    assert drafting.latest.grant.purpose == "draft"
    world.end(task, "x", "drafted", candidate=f"tests{len(drafting.attempts)}")
    if world.work:
        world.deliberated(ApprovalRequested(task=task.id, what="plan", nodes=(drafting.id,)))


@pytest.mark.parametrize("depth", DEPTHS)
def test_pause_suspends_what_is_inside_and_resume_goes_on_with_the_same_attempt(world, depth):
    task, first, target = two_running(world, depth)
    say(world, person.Paused, task, target)
    assert world.running(task) == ([] if depth == "task" else ["b"])
    say(world, person.Resumed, task, target)
    assert world.running(task) == ["a", "b"]
    assert [attempt.starts for attempt in first.attempts] == [2]


@pytest.mark.parametrize("depth", DEPTHS)
def test_a_steer_aborts_the_call_drops_the_old_result_and_stays_in_force(world, depth):
    task, first, target = two_running(world, depth)
    world.ask(task, "a", "call")
    stale = ended(first.latest, "proved")
    say(world, person.Steered, task, target, text="hint")
    world.settle(stale)
    assert not task.calls and not task.merging
    assert [*task.steers, *first.steers] == ["hint"]
    assert world.named(task, "b").latest.epoch == (depth == "task")


@pytest.mark.parametrize(
    ("depth", "running", "state"),
    [("task", [], "cancelled"), ("node", ["b"], "running"), ("attempt", ["a", "b"], "running")],
)
def test_cancel_ends_what_is_inside_and_its_late_result_counts_for_nothing(world, depth, running, state):
    task, first, target = two_running(world, depth)
    late = ended(first.latest, "proved")
    say(world, person.Cancelled, task, target)
    world.settle(late)
    assert (world.running(task), task.state, task.merging) == (running, state, {})


@pytest.mark.parametrize("depth", DEPTHS)
def test_retry_reopens_a_failed_node_with_its_dependants_and_keeps_what_was_proved(world, depth):
    task = world.submit(node("proved"), node("a"), node("after", "a"))
    world.finish(task, "proved")
    world.end(task, "a", "red", impasse=True)
    assert task.state == "partial"
    failed = world.named(task, "a")
    say(world, person.Retried, task, {"task": task.id, "node": failed.id, "attempt": failed.latest.id}[depth])
    world.finish(task, "a", "after")
    assert (task.state, len(task.landed)) == ("done", 3)


def test_retrying_an_open_task_leaves_its_running_attempts_alone(world):
    task, first, _ = two_running(world, "task")
    world.end(task, "b", "red", impasse=True)
    say(world, person.Retried, task)
    assert world.running(task) == ["a", "b"] and len(first.attempts) == 1


def test_a_search_answers_to_the_same_verbs(world):
    task = world.submit(node("a"), sources=("https://example.org",))
    (search,) = task.searches.values()
    say(world, person.Steered, task, text="from above")
    say(world, person.Steered, task, search.id, text="direct")
    assert (search.epoch, search.steers) == (2, ["direct"])
    say(world, person.Paused, task, search.id)
    assert search.paused and not task.working
    say(world, person.Resumed, task)
    assert not search.paused
    say(world, person.Cancelled, task, search.id)
    assert world.running(task) == ["a"]
    world.settle(SearchEnded(task=task.id, search=search.id))
    say(world, person.Retried, task, search.id)
    assert not search.result and not search.cancelled


@pytest.mark.parametrize("depth", [*DEPTHS, "unknown"])
def test_a_verb_on_a_finished_or_unknown_id_says_so_and_changes_nothing(world, depth):
    task, _, target = two_running(world, "task" if depth == "unknown" else depth)
    world.finish(task, *("ab" if depth == "task" else "a"))
    address = {"task": task.id, "target": "nothing" if depth == "unknown" else target}
    plain = (person.Paused, person.Resumed, person.Cancelled, person.Retried, person.Approved, person.Rejected)
    before = copy.deepcopy(task)
    for verb in (
        *(kind(**address) for kind in plain),
        *(k(**address, text="x") for k in (person.Steered, person.Answered)),
    ):
        assert address["target"] in refusal(task, verb)
        apply_verb(task, verb)
    assert task == before


def test_a_question_blocks_the_task_only_once_nothing_else_can_go_on(world):
    task = world.submit(node("asks"), node("first"), node("second", "first"))
    world.end(task, "asks", "blocked", detail="Which?", impasse=True)
    world.end(task, "first", "red")
    states = {task.state}
    world.send(ended(world.named(task, "first").latest, "satisfied"))
    assert states | {task.state} == {"running"}
    world.settle()
    world.finish(task, "second")
    assert task.state == "blocked" and not task.working
    say(world, person.Answered, task, text="That one.")
    assert world.running(task) == ["asks"]
    assert world.named(task, "asks").steers == ["You asked: Which?\nThe answer: That one."]


@pytest.mark.parametrize("outcome", ["blocked", "install"])
def test_yes_never_waits_for_a_person(world, outcome):
    task = world.submit(node("a"), yes=True)
    world.end(task, "a", outcome, detail="May I?", manifests="m")
    assert task.state == "failed" and "May I?" in task.ended.reason and "m" not in task.approved


def test_an_install_goes_on_after_approval_and_is_given_up_after_rejection(world):
    task = world.submit(node("a"), node("b"))
    world.end(task, "a", "install", manifests="one")
    world.end(task, "b", "install", manifests="two")
    say(world, person.Approved, task)
    assert (world.running(task), task.approved, task.approval.manifests) == (["a"], {"one"}, "two")
    say(world, person.Rejected, task)
    world.finish(task, "a")
    assert task.state == "partial"


def test_no_edit_is_made_before_a_models_plan_is_approved(world):
    task = drafted_plan(world)
    assert task.state == "awaiting_approval" and not task.running and not task.working
    say(world, person.Approved, task)
    assert world.named(task, "x").latest.grant.purpose == "edit"


def test_a_rejection_replans_with_a_reason_and_cancels_without(world):
    task = drafted_plan(world)
    say(world, person.Rejected, task, reason="Too big.")
    assert (task.state, task.rejections) == ("planning", ["Too big."])
    assert [work.kind for work in world.work.values()] == ["plan"]
    other = drafted_plan(World())
    assert other.state == "awaiting_approval"
    apply_verb(other, person.Rejected(task=other.id, target=other.id))
    assert other.cancelled


@pytest.mark.parametrize("yes", [False, True])
def test_a_models_wrong_test_is_drafted_and_approved_again_but_not_for_ever(world, yes):
    task = drafted_plan(world, yes=yes)
    for _ in range(2):
        assert (task.state == "awaiting_approval") != yes
        say(world, person.Approved, task)
        world.end(task, "x", "test_wrong", detail="off by one", impasse=True)
        assert "off by one" in world.named(task, "x").advice
        draft(world, task)
    say(world, person.Approved, task)
    world.end(task, "x", "test_wrong", impasse=True)
    assert task.state == "failed"


def test_a_proposal_does_nothing_before_approval_even_with_yes(world):
    task = world.submit(node("a"), proposed=True, yes=True)
    assert task.approval.what == "proposal" and not task.nodes
    say(world, person.Approved, task)
    assert world.running(task) == ["a"]


@pytest.mark.parametrize("depth", DEPTHS[1:])
def test_paused_work_in_the_merge_queue_does_not_land_and_stops_the_clock(world, depth):
    task = world.submit(node("a"))
    world.end(task, "a", "proved")
    attempt = world.named(task, "a").latest
    commit = replace(landing(attempt)[0], proof=replace(PROOF, parent=task.tip, checked=True))
    world.settle(commit)
    paused = task.find(attempt.id if depth == "attempt" else attempt.grant.node)
    say(world, person.Paused, task, paused.id)
    assert (list(waiting(task)), offered_batch(task), task.clock_since, state_of(paused)) == ([], [], None, "paused")
    say(world, person.Resumed, task)
    assert (offered_batch(task), task.clock_since) == ([commit], world.now)


def test_the_attempts_shown_are_those_that_the_cap_counts(world):
    task = world.submit(node("a"), node("b"), budget=budget(attempts=1))
    first = world.named(task, "a")
    world.end(task, "a", "blocked", detail="Which?")
    assert attempts_spent(first) == 0
    say(world, person.Answered, task, text="This.")
    world.finish(task, "b")
    world.end(task, "a", "proved")
    world.settle(SentBack(task=task.id, attempt=first.latest.id, cause="conflict"))
    assert (len(first.attempts), first.state, attempts_spent(first)) == (3, "running", 1)
