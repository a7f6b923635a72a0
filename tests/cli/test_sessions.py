"""Whole commands as a person uses them: from cold, in a terminal, and in conversation."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest

from common.messages.architect import Planned, QuestionAsked, TaskBlocked, TaskNode
from quartet import attend
from tests.sentinel.records import submitted, write
from tests.support.crew import BIN, until
from tests.support.model_server import Say
from tests.support.repos import ACCEPT, CALC, FIX, FIXED, Repo, whole

QUICK = ("--check", "")
TRIPLE_TEST = "from calc import triple\n\n\ndef test_triple():\n    assert triple(2) == 6\n"


class Terminal:
    def __init__(self, crew, *words, env=None):
        self._keyboard, screen = pty.openpty()
        command = ["setsid", "--ctty", "--wait", BIN / "quartet", *map(str, words)]
        env = crew.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {})
        self.process = subprocess.Popen(command, stdin=screen, stdout=screen, stderr=screen, env=env)
        self._screen, self._unread = screen, ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self._keyboard)
        os.close(self._screen)

    def sees(self, text):
        """What was shown up to this text."""

        def arrived():
            while select.select([self._keyboard], [], [], 0)[0]:
                self._unread += os.read(self._keyboard, 65536).decode(errors="replace")
            return text in self._unread

        try:
            until(arrived, 40)
        except AssertionError:
            pytest.fail(f"no {text!r} in {self._unread[-1500:]!r}")
        shown, _, self._unread = self._unread.partition(text)
        return shown

    def types(self, line):
        os.write(self._keyboard, f"{line}\r".encode())


def test_b2_run_from_cold_then_read_and_apply_with_the_tiers_down(own_crew, repo):
    repo.commit({"tests/test_old.py": "def test_old():\n    assert False\n"})
    repo.write({"tests/test_new.py": CALC["tests/test_add.py"], ".env": "KEY=1\n"})
    before = repo.fingerprint()
    task = own_crew.run(repo, accept="python -m pytest -q tests/test_new.py")
    assert (task["state"], task["exit_code"], task["snapshot"]) == ("done", 0, ["tests/test_new.py"])
    assert all(word in task["stderr"] for word in ("tests/test_new.py", "engineer", "attempt 1", "tokens", "$0.00"))
    assert repo.fingerprint() == before
    until(lambda: not own_crew.processes())

    summary = own_crew.ok("wait", task["id"][:6])
    assert all(text in summary for text in ("calc.py", "red to green", "failed before", "quartet apply"))
    logs = [json.loads(line) for line in own_crew.ok("logs", task["id"], "--json").splitlines()]
    assert [entry["reply"] for entry in logs if "reply" in entry] == [FIX]
    assert any("calc.py" in entry.get("packed", ()) and entry["prompt"] for entry in logs)
    diff = own_crew.ok("diff", task["id"])
    assert "+    return a + b" in diff and "test_new" not in diff
    events = own_crew.events()
    assert own_crew.events("--from", events[2]["seq"]) == events[2:]
    assert own_crew.ok("apply", task["id"]) == "calc.py\n"
    assert (repo.path / "calc.py").read_text() == FIXED


def test_ctrl_c_cancels_and_leaves_nothing_running(own_crew, repo, model):
    model.script = Say(hang=True)
    process = own_crew.popen("run", *own_crew.task_options(repo, *QUICK), "--json")
    until(lambda: model.requests)
    process.send_signal(signal.SIGINT)
    stdout, _ = process.communicate()
    assert (process.returncode, json.loads(stdout)["state"]) == (130, "cancelled")
    until(lambda: not own_crew.processes())


def test_a_plan_is_shown_rejected_edited_and_delivered_in_a_terminal(crew, model, tmp_path):
    def script(prompt):
        if "You plan a change" in prompt:
            spec = "Add triple(x), well." if "too vague" in prompt else "Add triple(x)."
            node = {"id": "triple", "spec": spec, "files": ["calc.py"], "test_file": "tests/test_triple.py"}
            return json.dumps({"nodes": [node]})
        if "(frozen)" in prompt and "def test_triple" in prompt:
            return whole({"calc.py": FIXED + "\n\ndef triple(x):\n    return 3 * x\n"})
        return whole({"tests/test_triple.py": TRIPLE_TEST})

    model.script = script
    repo = Repo(tmp_path / "green", CALC | {"calc.py": FIXED})
    options = crew.task_options(repo, accept=None, goal="Add triple.")
    with Terminal(crew, "run", *options, env={"VISUAL": "sed -i s/well/briefly/"}) as terminal:
        assert "assert triple(2) == 6" in terminal.sees("Approve?")
        terminal.types("n too vague")
        assert "Add triple(x), well." in terminal.sees("Approve?")
        terminal.types("e")
        assert "written by a model" in terminal.sees("quartet apply")
        assert terminal.process.wait() == 0
    assert any("Add triple(x), briefly." in prompt for prompt in model.prompts)


def test_chat_answers_and_steers_while_a_task_runs(crew, repo, model):
    def script(prompt):
        if "You are the front desk" not in prompt:
            return FIX if "Use plus." in prompt else Say(hang=True)
        said = prompt.rpartition("The person says")[2]
        if "Please fix" in said:
            return json.dumps({"do": "submit", "text": "Make add() add.", "accept": ACCEPT, "fork": True})
        if "How is it" in said:
            return json.dumps({"do": "reply", "text": "Still at it." if "running" in prompt else "No idea."})
        return json.dumps({"do": "steer", "text": "Use plus."})

    model.script = script
    with Terminal(crew, "chat", *crew.task_options(repo, *QUICK, accept=None, goal=None)) as terminal:
        terminal.sees("/help")
        terminal.types(f"Please fix add, for the invoices. Check with {ACCEPT}")
        terminal.sees("attempt 1: started")
        until(lambda: len(model.requests) == 2)
        assert "for the invoices" in model.prompts[1]
        terminal.types("How is it going?")
        terminal.sees("Still at it.")
        terminal.types("/pause")
        terminal.sees("paused the task")
        terminal.types("/resume")
        terminal.types("Tell it which operator.")
        terminal.sees("takes it")
        terminal.types("/quit")
        assert terminal.process.wait() == 0


def test_doctor_runs_the_tests_and_asks_no_model(typed, home, repo, model, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    report = json.loads(typed("doctor", "--repo", repo.path, "--json").out)
    assert report["ok"] and report["checks"][-1]["detail"].endswith("1 passed, 1 failed")
    broken = typed("doctor", "--repo", repo.path, "--accept", "no-such-runner")
    assert broken.code == 2 and "no-such-runner" in broken.err
    assert model.requests == []


def test_a_grant_and_a_verdict_name_the_event_that_they_answer(crew, repo):
    events = {event["type"]: event for event in crew.events(crew.run(repo, *QUICK)["id"])}
    assert events["CallGranted"]["cause"] == events["ModelAsked"]["id"]
    assert events["Verdict"]["cause"] == events["Commit"]["id"]


@pytest.mark.parametrize(("age_s", "check_s"), [(0, 0.01), (3600, 3600)], ids=["tiers down", "long unanswered"])
def test_wait_on_a_blocked_task_exits_1(typed, home, repo, monkeypatch, age_s, check_s):
    monkeypatch.setattr(attend, "_CHECK_S", check_s)
    monkeypatch.setattr(attend, "_BLOCKED_PATIENCE_S", 1800)
    plan = TaskNode(task="t", id="n", name="n", spec="", acceptance_cmd="x"), Planned(task="t")
    stuck = QuestionAsked(task="t", node="n", text="Which?"), TaskBlocked(task="t")
    write(home, submitted("t", repo), *plan, *stuck, age_s=age_s)
    result = typed("wait", "t")
    assert result.code == 1 and "is blocked: Which?" in result.err


def test_ctrl_c_while_the_task_is_being_submitted_cancels_it_and_with_the_tiers_down_still_exits_130(
    own_crew, repo, model
):
    model.script = Say(hang=True)
    own_crew.ok("up", "-d")
    hub = own_crew.status()["processes"]["hub"]["pid"]
    os.kill(hub, signal.SIGSTOP)
    process = own_crew.popen("run", *own_crew.task_options(repo, *QUICK, "--env", "HOME"), "--json")
    until(lambda: list(own_crew.home.glob("env/*.json")))
    process.send_signal(signal.SIGINT)
    os.kill(hub, signal.SIGCONT)
    assert (json.loads(process.communicate()[0])["state"], process.returncode) == ("cancelled", 130)

    process = own_crew.popen("run", *own_crew.task_options(repo, *QUICK))
    until(lambda: [task["state"] for task in own_crew.status()["tasks"]] == ["cancelled", "running"])
    own_crew.ok("down")
    process.send_signal(signal.SIGINT)
    assert ("was not cancelled" in process.communicate()[1], process.returncode) == (True, 130)
    assert own_crew.events()[-1]["type"] == "ClockStopped"
