import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest

from common import launch, processes
from common.errors import Unavailable
from common.home import Home
from common.settings.sentinel import BreakerSettings, SentinelSettings
from sentinel.breaker import Breaker
from sentinel.crew import Crew
from sentinel.silence import Silence
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import FIX

DEFAULTS = BreakerSettings()


def crash_after(breaker, now, life_s):
    """Returns the time of the next start."""
    breaker.started(now)
    breaker.crashed(now + life_s, DEFAULTS, 0.5)
    return now + life_s + breaker.wait_s(now + life_s)


def test_the_first_restart_is_at_once_and_the_delay_doubles_to_a_cap():
    breaker, starts = Breaker(), [0]
    for _ in range(8):
        starts.append(crash_after(breaker, starts[-1], 0))
    assert [later - earlier for earlier, later in pairwise(starts)] == [0, 1, 2, 4, 8, 16, 30, 30]


@pytest.mark.parametrize("life_s", [0, 40])
def test_e5_the_breaker_opens_stays_open_across_a_restart_and_then_probes(life_s):
    breaker, now = Breaker(), 0
    for _ in range(DEFAULTS.crashes):
        assert breaker.state == "closed"
        now = crash_after(breaker, now, life_s)
    breaker = msgspec.json.decode(msgspec.json.encode(breaker), type=Breaker)
    assert (breaker.state, breaker.wait_s(now - 60), breaker.wait_s(now)) == ("open", 60, 0)
    again = crash_after(breaker, now, life_s)
    assert (breaker.state, again - now - life_s) == ("open", 120)
    breaker.started(again)
    assert (breaker.survived(again + 40, DEFAULTS), breaker.state) == (False, "half-open")
    assert (breaker.survived(again + 300, DEFAULTS), breaker.state) == (True, "closed")


def test_e5_a_real_crash_loop_is_held_down_by_the_next_sentinel_too(tmp_path):
    home, told = Home(tmp_path), []
    settings = SentinelSettings(breaker=BreakerSettings(delay_s=0.01, crashes=3, open_s=1000))
    crew = Crew(home, ["no_such_module"], settings, told.append)
    until(lambda: crew.tend(select.select(crew.pidfds(), [], [], 0.05)[0]) and len(told) == 3)
    assert [message.breaker_open for message in told] == [False, False, True]
    successor = Crew(home, ["no_such_module"], settings, told.append)
    successor.tend([])
    assert successor.report()["no_such_module"].items() >= {"pid": None, "breaker": "open"}.items()


def test_a_process_that_waits_for_a_core_is_not_counted_silent():
    core = {min(os.sched_getaffinity(0))}
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(4)]
    try:
        for spinner in spinners:
            os.sched_setaffinity(spinner.pid, core)
        silence = Silence(spinners[0].pid)
        before, began = silence.add(6), time.monotonic()
        time.sleep(0.5)
        assert silence.add(elapsed := time.monotonic() - began) - before < elapsed * 0.6
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def test_e6_only_a_hung_loop_is_restarted(box, repo, model):
    model.script = Say(hang=True)
    box.up("[sentinel]\nhang_s = 7\nfast_s = 0.2")
    task = box.crew.submit(repo)
    until(lambda: model.requests)
    box.crew.ok("pause", task)
    before = launch.processes(box.home)
    # To the processes, a suspend is a gap in which none of them ran.
    frozen = [box.pid(name) for name in before]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(8)
    for pid in frozen:
        if pid != before["scout"]["pid"]:
            os.kill(pid, signal.SIGCONT)
    until(lambda: box.pid("scout") not in (None, before["scout"]["pid"]))
    assert [(each.name, each.reason) for each in until(lambda: box.said("ChildCrashed"))] == [
        ("scout", "no heartbeat for 7 s")
    ]
    assert launch.processes(box.home) | {"scout": None} == before | {"scout": None}
    assert box.crew.status(task)["state"] == "paused"


def test_each_killed_process_is_replaced_and_the_others_are_adopted(box):
    box.crew.ok("up", "-d", env={"SOME_API_KEY": "made-up", "DATABASE_URL": "made-up", "HF_TOKEN": "made-up"})
    holders = [
        name for name in ("hub", *processes.TIERS) if b"made-up" in Path(f"/proc/{box.pid(name)}/environ").read_bytes()
    ]
    assert holders == ["engineer", "architect"]
    names = ("sentinel", "scout", "hub", "supervisor", "architect", "engineer")
    for name in names:
        others = {other: box.pid(other) for other in set(names) - {name, "sentinel", "supervisor"}}
        dead = box.kill(name)
        until(lambda: box.pid(name) not in (None, dead) and box.pid("sentinel"))  # noqa: B023
        launch.wait_until_ready(box.home)
        assert {other: box.pid(other) for other in others} == others
    box.crew.ok("down")
    assert box.crew.processes() == []


def test_down_clears_up_after_a_dead_sentinel_and_supervisor(box):
    box.up()
    box.kill_everything(spare=[box.pid(name) for name in ("hub", *processes.TIERS)])
    box.crew.ok("down")
    assert box.crew.processes() == []


def test_a_recorded_pid_that_now_names_a_stranger_is_left_alone(tmp_path):
    home, stranger = Home(tmp_path), subprocess.Popen(["sleep", "60"], start_new_session=True)
    try:
        for name in ("supervisor", "hub"):
            processes.record(home, name, processes.Identity(stranger.pid, "another-boot/1"))
        launch.stop(home)
        assert (launch.processes(home), stranger.poll()) == ({}, None)
    finally:
        stranger.kill()


def test_racing_starts_make_one_system_that_a_projects_packages_cannot_shadow(box, repo):
    repo.write({"common/__init__.py": "raise SystemExit('shadowed')", "scout.py": "raise SystemExit('shadowed')"})
    code = (
        "import os; from common import home, launch; os.environ['PYTHONPATH'] = os.getcwd();"
        "launch.start(home.Home(), transient=False)"
    )
    env = box.crew.env | {"QUARTET_HOME": os.path.relpath(box.home.root, repo.path)}
    starters = [subprocess.Popen([sys.executable, "-P", "-c", code], cwd=repo.path, env=env) for _ in range(3)]
    assert [starter.wait() for starter in starters] == [0, 0, 0]
    assert [child["restarts"] for child in box.health()["children"].values()] == [0] * 4
    assert "another one" not in (box.home.root / "logs/sentinel.log").read_text()


def test_a_transient_system_waits_for_its_client_and_a_start_during_its_exit_gets_a_new_one(box):
    try:
        launch.start(box.home, transient=True)
        time.sleep(0.3)
        first = launch.processes(box.home)
        assert len(first) == 5
        launch.release(box.home)
        until(lambda: not box.pid("scout"))
        launch.start(box.home, transient=True)
        assert box.pid("sentinel") not in (None, first["sentinel"]["pid"])
    finally:
        launch.release(box.home)
    until(lambda: not box.crew.processes())


def test_a_damaged_journal_is_a_clear_error_and_leaves_nothing_running(box):
    box.configure("[sentinel.breaker]\ndelay_s = 0.01")
    box.home.journal.write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match=r"the hub keeps crashing: .*cannot open .*journal.db"):
        launch.start(box.home, transient=True)
    launch.release(box.home)
    until(lambda: not box.crew.processes())


def test_up_in_the_foreground_tells_systemd_and_leaves_nothing_after_ctrl_c(box, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.settimeout(60)
        up = box.crew.popen("up", env={"NOTIFY_SOCKET": str(tmp_path / "n")}, start_new_session=True)
        until(lambda: systemd.recv(100) == b"READY=1\nWATCHDOG=1")
        os.killpg(up.pid, signal.SIGINT)
        up.communicate()
    assert (up.returncode, box.crew.processes()) == (0, [])


def test_a_typo_saved_into_the_config_fails_no_running_task_and_no_restart(box, repo, model):
    model.script = [Say(hang=True), FIX]
    box.up("[sentinel.rules.heat]\nbelow = 1")
    task = box.crew.submit(repo)
    until(lambda: model.requests)
    box.configure("jbos = 2")
    box.kill("engineer")
    assert box.crew.wait(task)["state"] == "done"
    assert box.crew.run(repo)["exit_code"] == 2


@pytest.mark.parametrize("life_s", [1, 200])
def test_kills_from_outside_are_answered_promptly_and_only_an_endless_run_opens_the_breaker(life_s):
    breaker, now = Breaker(), 0
    for _ in range(DEFAULTS.kills):
        assert breaker.state == "closed" and breaker.wait_s(now) <= 0.5
        breaker.started(now)
        breaker.killed(now := now + life_s, DEFAULTS, 0.5)
    assert (breaker.state, breaker.wait_s(now)) == ("open", 60)


def test_probation_goes_on_across_orderly_stops():
    breaker = Breaker(openings=1)
    for now in (0, 1000):
        breaker.started(now)
        breaker.stopped(now + 140)
    breaker.started(2000)
    assert [breaker.survived(now, DEFAULTS) for now in (2010, 2020)] == [False, True]


def test_a_tier_that_is_killed_again_and_again_is_not_held_down(box):
    box.up("[sentinel.breaker]\ncrashes = 2")
    for _ in range(3):
        dead = box.kill("scout")
        until(lambda: box.pid("scout") not in (None, dead), 30)  # noqa: B023
    launch.wait_until_ready(box.home)
    assert box.health()["children"]["scout"]["breaker"] == "closed"


def test_a_system_whose_home_was_replaced_stops_itself_and_spares_the_new_one(box):
    box.up()
    old, sentinel = set(box.crew.processes()), box.pid("sentinel")
    os.kill(sentinel, signal.SIGSTOP)
    try:
        shutil.rmtree(box.home.root)
        box.up()
        new = launch.processes(box.home)
    finally:
        os.kill(sentinel, signal.SIGCONT)
    until(lambda: not old & set(box.crew.processes()), 30)
    assert (launch.processes(box.home), box.said("ChildCrashed")) == (new, [])


def test_an_up_that_fails_leaves_nothing_running(box):
    box.configure("[sentinel.breaker]\ndelay_s = 0.01")
    box.home.journal.write_bytes(b"not a database" * 100)
    assert box.crew.cli("up", "-d").returncode == 3
    until(lambda: not box.crew.processes(), 10)
