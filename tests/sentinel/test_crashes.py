import os
import signal

from bench import chaos
from common import launch
from common.bus.client import Bus
from common.messages.architect import TaskEnded
from common.messages.person import Cancelled
from common.messages.sentinel import Verdict
from tests.sentinel.records import write
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import FIX

STEPS = ("Submitted", "AttemptGranted", "ModelReplied", "AttemptEnded", "Commit", "Verdict", "Landed")


def test_d1_seeded_kills_of_any_process_lose_no_task_and_land_each_node_once(tmp_path):
    assert chaos.run(tmp_path, kills=8, seed=5, gap_s=0.4, open_tasks=1, pytest=False)["faults"] == []


def test_d1_killing_everything_at_each_step_buys_no_reply_twice(box, model, tmp_path):
    model.script = chaos.solve
    repo, plan = chaos.project(tmp_path / "chain", ((), (0,)))
    box.up(chaos.NO_BACKOFF)
    task = box.crew.submit(repo, *plan, accept=None)
    for step in STEPS:
        until(lambda: box.said(step))  # noqa: B023
        box.kill_everything()
        box.crew.ok("up", "-d")
    assert chaos.faults(box.crew, repo, task, 2) == []
    assert sum("Implement part 0" in prompt for prompt in model.prompts) == 1


def test_a_reply_that_the_hub_never_saw_is_not_bought_again(box, repo, model):
    model.script = lambda _: os.kill(box.pid("hub"), signal.SIGSTOP) or FIX
    box.up()
    task = box.crew.submit(repo)
    until(lambda: list(box.home.root.glob("receipts/[!.]*")))
    box.kill_everything()
    assert box.said("ModelReplied") == []
    box.crew.ok("up", "-d")
    assert (box.crew.wait(task)["state"], len(model.requests)) == ("done", 1)


def held_at_its_first_commit(box, model, tmp_path):
    """A chain of two nodes whose first Commit waits, since the Sentinel is frozen."""
    model.script = chaos.solve
    repo, plan = chaos.project(tmp_path / "chain", ((), (0,)))
    box.up(chaos.NO_BACKOFF)
    os.kill(box.pid("sentinel"), signal.SIGSTOP)
    task = box.crew.submit(repo, *plan, accept=None)
    return repo, task, until(lambda: box.said("Commit"))[0]


def test_d2_a_crash_between_moving_the_branch_and_recording_it_lands_once(box, model, tmp_path):
    repo, task, commit = held_at_its_first_commit(box, model, tmp_path)
    frozen = [box.pid("engineer"), *chaos.descendants(box.pid("engineer"))]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    os.kill(box.pid("sentinel"), signal.SIGCONT)
    assert until(lambda: box.said("Verdict"))[0].accepted
    repo.git("update-ref", f"refs/heads/quartet/{task}", commit.sha)  # as the Engineer would have, next
    box.kill_everything()
    box.crew.ok("up", "-d")
    assert chaos.faults(box.crew, repo, task, 2) == []
    assert repo.commits_on(f"quartet/{task}")[0] == commit.sha


def test_d3_a_result_that_arrives_after_a_cancel_and_a_restart_never_lands(box, model, tmp_path):
    repo, task, commit = held_at_its_first_commit(box, model, tmp_path)
    box.crew.ok("cancel", task)
    box.kill_everything()
    box.crew.ok("up", "-d")
    with Bus(box.home, "engineer") as bus, Bus(box.home, "sentinel") as sentinel:
        for message in (*box.said("AttemptEnded"), commit):
            bus.publish(message)
        sentinel.publish(Verdict(task=task, sha=commit.sha, accepted=True))
    assert box.crew.wait(task)["state"] == "cancelled"
    launch.stop(box.home)
    assert (repo.branches(), box.said("Landed")) == (["main"], [])


def test_d5_our_own_locks_are_recovered_and_the_users_are_never_touched(box, repo, model):
    model.script = [Say(hang=True), FIX]
    box.up()
    task = box.crew.submit(repo)
    until(lambda: model.requests)
    box.kill_everything()
    git, attempt = repo.path / ".git", box.said("AttemptGranted")[0].attempt
    refs = (f"heads/quartet/{task}", f"quartet/{task}/base", f"quartet/{task}/{attempt}")
    in_use = [slot for slot in box.home.root.glob("pool/*/*") if not (slot / "clean-at").exists()]
    ours = [*(git / f"refs/{ref}.lock" for ref in refs), *(slot / "git/index.lock" for slot in in_use)]
    theirs = [git / "index.lock", git / "refs/heads/main.lock"]
    for lock in (*ours, *theirs):
        lock.parent.mkdir(exist_ok=True)
        lock.touch()
    box.crew.ok("up", "-d")
    assert box.crew.wait(task)["state"] == "done"
    assert len(repo.commits_on(f"quartet/{task}")) == 1
    assert in_use and [lock.exists() for lock in theirs] == [True, True]


def test_a_move_that_was_not_recorded_before_a_cancel_is_found_by_the_retry(box, model, tmp_path):
    repo, task, commit = held_at_its_first_commit(box, model, tmp_path)
    box.kill_everything()
    repo.git("update-ref", f"refs/heads/quartet/{task}", commit.sha)
    ending = TaskEnded(task=task, state="cancelled", exit_code=1)
    write(box.home, Verdict(task=task, sha=commit.sha, accepted=True), Cancelled(task=task, target=task), ending)
    box.crew.ok("retry", task)
    assert box.crew.wait(task)["state"] == "done"
    assert repo.commits_on(f"quartet/{task}")[0] == commit.sha
