import fcntl
import json
import os
import time

from bench import chaos
from common.bus.blobs import Blobs
from common.disk import size_bytes, sweep
from common.messages.architect import TaskEnded
from common.messages.engineer import SentBack
from tests.sentinel.records import submitted, write
from tests.support.crew import until

MB, DAY = 1 << 20, 86400


def slot(home, name, age_s=0):
    folder = home.folder("pool", "repo", name)
    (folder / "big").write_bytes(os.urandom(MB))
    (folder / "lock").touch()
    os.utime(folder / "lock", (0, time.time() - age_s))
    return folder


def task_with_bulk(home, repo, task, *, ended, age_s):
    """Returns the path of its blob."""
    path = Blobs(home).path(Blobs(home).put(os.urandom(MB)))
    os.utime(path, (0, time.time() - age_s))
    ending = [TaskEnded(task=task, state="failed", exit_code=1)] if ended else []
    named = SentBack(task=task, attempt="a", cause="conflict", feedback=path.name)
    write(home, submitted(task, repo), named, *ending, age_s=age_s)
    for ref in (f"refs/quartet/{task}/a", f"refs/heads/quartet/{task}"):
        repo.git("update-ref", ref, "HEAD")
    return path


def test_d8_caches_go_first_then_history_and_never_open_work(box, repo, tmp_path):
    home = box.home
    busy, stale, fresh = slot(home, "0", 900), slot(home, "1", 600), slot(home, "2")
    (stale / "link").symlink_to(repo.path)
    needed = task_with_bulk(home, repo, "open", ended=False, age_s=90 * DAY)
    history = task_with_bulk(home, repo, "past", ended=True, age_s=DAY)
    before, paths = repo.fingerprint(), (busy, stale, fresh, history, needed, home.journal)
    with (busy / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sweep(home, 6 * MB)
        assert [path.exists() for path in paths] == [True, False, True, True, True, True]
        assert abs(sweep(home, 1).used_bytes - size_bytes(home.root)) < MB / 10
        assert [path.exists() for path in paths] == [True, False, False, False, True, True]
    assert (repo.fingerprint(), len(repo.git("for-each-ref").splitlines())) == (before, 5)


def test_gc_drops_what_long_ended_tasks_left_and_never_a_branch(box, repo):
    ages = {"open": 90, "old": 40, "new": 2}
    blobs = {t: task_with_bulk(box.home, repo, t, ended=t != "open", age_s=days * DAY) for t, days in ages.items()}
    cache = slot(box.home, "0")
    planned = json.loads(box.crew.ok("gc", "--dry-run", "--json"))
    assert cache.exists() and blobs["old"].exists()
    assert json.loads(box.crew.ok("gc", "--json"))["freed_bytes"] == planned["freed_bytes"] >= 2 * MB
    assert ([task for task, path in blobs.items() if path.exists()], cache.exists()) == (["open", "new"], False)
    refs = repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/quartet").split()
    assert (refs, len(repo.branches())) == (["new/a", "open/a"], 4)


def test_d8_twenty_nodes_that_write_five_megabytes_each_stay_near_the_quota(box, model, tmp_path):
    model.script = chaos.solve
    writes = "    open(__name__ + '.bin', 'wb').write(__import__('os').urandom(5 << 20))\n"
    repo, plan = chaos.project(tmp_path / "wide", [()] * 20, writes)
    box.up("disk_quota_mb = 30")
    task, sizes = box.crew.submit(repo, *plan, accept=None), []
    until(lambda: sizes.append(size_bytes(box.home.root)) or box.said("TaskEnded"), 170)
    assert chaos.faults(box.crew, repo, task, 20) == []
    assert max(sizes) < 45 * MB  # a worktree in use is never taken away
    until(lambda: size_bytes(box.home.root) <= 30 * MB)


def test_the_env_values_of_ended_tasks_go_at_a_sweep_and_at_shut_down(box, repo):
    def values(task):
        (box.home.folder("env") / f"{task}.json").write_text("{}")

    def ended(task):
        values(task)
        write(box.home, submitted(task, repo), TaskEnded(task=task, state="failed", exit_code=1))

    for task in ("ended", "retrying"):
        ended(task)
    time.sleep(0.02)  # a file's time is coarser than the clock
    values("retrying")
    values("submitting")
    sweep(box.home, 1000 * MB)
    assert {path.stem for path in box.home.root.glob("env/*")} == {"retrying", "submitting"}
    box.up()
    ended("missed")
    box.crew.ok("down")
    assert {path.stem for path in box.home.root.glob("env/*")} == {"retrying", "submitting"}
