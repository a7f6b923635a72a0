"""Plans and merges, through the command line and all four tiers."""

import os
import re
import signal
import threading

import pytest

from common.messages.person import PlannedNode
from common.plan import plan_toml
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import BROKEN, FIX, Repo, whole

PYTEST = "python -m pytest -q"
WRONG = whole({"calc.py": BROKEN.replace("a - b", "a * b")})


def check(module, expression, name=None):
    return {f"tests/test_{name or module}.py": f"import {module}\n\n\ndef test_it():\n    assert {expression}\n"}


def node(name, *deps, **fields):
    return PlannedNode(name, f"Do job <{name}>.", f"{PYTEST} tests/test_{name}.py", deps, **fields)


def job(prompt):
    return re.search(r"Do job <(\w+)>", prompt)[1]


def returning(value):
    return f"def value():\n    return {value}\n"


def modules(path, names):
    files = {f"{name}.py": returning(0) for name in names}
    for name in names:
        files |= check(name, f"{name}.value() == 1")
    return Repo(path / "project", files)


def planned(repo, *nodes):
    path = repo.path.parent / "plan.toml"
    path.write_text(plan_toml(nodes))
    return "--plan", path


def run_plan(crew, repo, nodes, *options):
    return crew.run(repo, *planned(repo, *nodes), *options, accept=None, goal=None)


def by_name(task):
    return {each["name"]: each for each in task["nodes"]}


def together(count, script):
    """The first `count` calls are answered only once they have all arrived."""
    barrier, places = threading.Barrier(count, timeout=120), iter(range(count))

    def answer(prompt):
        if next(places, None) is not None:
            barrier.wait()
        return script(prompt)

    return answer


def test_c1_eight_ready_nodes_all_start_at_once(crew, model, tmp_path):
    names = [f"m{number}" for number in range(8)]
    repo = modules(tmp_path, names)
    model.script = together(8, lambda prompt: whole({f"{job(prompt)}.py": returning(1)}))
    task = run_plan(crew, repo, [node(name, files=(f"{name}.py",)) for name in names], "--jobs", 8)
    assert task["state"] == "done", task
    assert [each["attempts"] for each in task["nodes"]] == [1] * 8
    assert len(repo.commits_on(task["branch"])) == len(model.requests) == 8


def test_c2_a_call_to_a_renamed_function_is_redone_on_the_new_tip(crew, model, tmp_path):
    files = {"names.py": "def old():\n    return 1\n", "user.py": "import names\n\n\n" + returning(0)}
    files |= check("names", "names.new() == 1", "rename") | check("user", "user.value() == 1", "call")
    repo = Repo(tmp_path / "project", files)
    calls = iter(["old", "new"])

    def script(prompt):
        if job(prompt) == "rename":
            return whole({"names.py": "def new():\n    return 1\n"})
        until(lambda: "result" in repo.branches())
        return whole({"user.py": "import names\n\n\n" + returning(f"names.{next(calls)}()")})

    model.script = together(2, script)
    rename = PlannedNode("rename", "Do job <rename>: rename old to new.", f"{PYTEST} tests/test_rename.py")
    task = run_plan(crew, repo, [rename, node("call")], "--jobs", 2, "--branch", "result")
    assert task["state"] == "done", task
    first, second = repo.commits_on("result")
    assert b"names.old" not in repo.show(first, "user.py")
    assert b"names.new()" in repo.show(second, "user.py")
    assert len(by_name(task)["call"]["history"]) == 2


def test_c3_two_nodes_that_edit_the_same_line_both_land(crew, model, tmp_path):
    files = {"menu.py": "def items():\n    return []\n"}
    files |= check("menu", "'tea' in menu.items()", "tea") | check("menu", "'jam' in menu.items()", "jam")
    repo = Repo(tmp_path / "project", files)

    def script(prompt):
        items = ["tea", "jam"] if len(model.requests) > 2 else [job(prompt)]
        return whole({"menu.py": f"def items():\n    return {items}\n"})

    model.script = together(2, script)
    task = run_plan(crew, repo, [node("tea"), node("jam")], "--jobs", 2, "--attempts", 1)
    assert task["state"] == "done", task
    assert len(repo.commits_on(task["branch"])) == 2
    assert repo.show(task["branch"], "menu.py") == b"def items():\n    return ['tea', 'jam']\n"


def test_c4_a_hopeless_middle_node_leaves_a_partial_result(crew, model, tmp_path):
    repo = modules(tmp_path, ["first", "middle", "last"])
    model.script = lambda prompt: whole({f"{job(prompt)}.py": returning(2 if job(prompt) == "middle" else 1)})
    task = run_plan(crew, repo, [node("first"), node("middle", "first"), node("last", "middle")])
    assert (task["state"], task["exit_code"]) == ("partial", 1)
    assert task["reason"].endswith("Left to do: middle, last")
    assert len(repo.commits_on(task["branch"])) == 1
    assert by_name(task)["last"]["attempts"] == 0
    assert "last" not in map(job, model.prompts)
    assert len(model.requests) <= 5


@pytest.mark.parametrize(
    ("nodes", "edit", "named"),
    [
        ([node("egg", "hen"), node("hen", "egg")], None, "egg -> hen -> egg"),
        ([node("egg", "hne"), node("hen")], None, "node 'egg': unknown dependency 'hne'"),
        ([node("egg"), node("egg")], None, "node 'egg': the id is used twice"),
        ([node("egg")], ("deps", "depz"), "node 'egg': unknown key 'depz'"),
    ],
)
def test_c5_a_malformed_plan_is_refused_by_name(own_crew, model, repo, nodes, edit, named):
    option, path = planned(repo, *nodes)
    if edit:
        path.write_text(path.read_text().replace(*edit))
    task = own_crew.run(repo, option, path, accept=None, goal=None)
    assert task["exit_code"] == 2
    assert named in task["stderr"]
    assert not model.requests


def test_c6_a_budget_holds_across_a_restart(own_crew, model, repo):
    restarted = threading.Event()

    def script(_prompt):
        calls = len(model.requests)
        if calls == 2:
            restarted.wait(60)
        return whole({"calc.py": BROKEN.replace("a - b", f"a - b - {calls}")})

    model.script = script
    own_crew.ok("up", "-d")
    task = own_crew.submit(repo, "--max-tokens", 8000, "--attempts", 50)
    until(lambda: len(model.requests) == 2)
    for name in ("architect", "engineer", "hub"):
        os.kill(own_crew.status()["processes"][name]["pid"], signal.SIGKILL)
    restarted.set()
    ended = own_crew.wait(task)
    assert ended["state"] == "failed"
    assert "--max-tokens" in ended["reason"]
    assert len(model.requests) > 2
    assert sum(len(prompt) // 4 for prompt in model.prompts) <= ended["tokens"] <= 8000


def test_d7_a_stalled_node_is_steered_and_retried(crew, model, repo):
    model.script = lambda prompt: FIX if "use a plus sign" in prompt else WRONG
    task = crew.run(repo)
    assert (task["state"], task["exit_code"]) == ("failed", 1)
    assert len(model.requests) <= 4
    stalled = task["nodes"][0]["id"]
    crew.ok("steer", stalled, "use a plus sign")
    crew.ok("retry", stalled)
    assert crew.wait(task["id"])["state"] == "done"


def test_with_one_slot_an_urgent_task_finishes_first_and_the_preempted_one_still_does(own_crew, model, repo):
    model.script = [Say(hang=True), FIX]
    own_crew.ok("up", "-d", "--jobs", 1)
    slow = own_crew.submit(repo)
    until(lambda: model.requests)
    urgent = own_crew.submit(repo, "--priority", 9)
    preempted = own_crew.wait(slow)
    assert (preempted["state"], preempted["nodes"][0]["attempts"]) == ("done", 1)
    endings = [event["body"] for event in own_crew.events() if event["type"] == "TaskEnded"]
    assert [(each["task"], each["state"]) for each in endings] == [(urgent, "done"), (slow, "done")]


def test_a_question_outlives_a_restart_and_its_answer_reaches_the_asker(own_crew, model, tmp_path):
    repo = modules(tmp_path, ["asks", "goes"])

    def script(prompt):
        if job(prompt) == "asks" and "It is one." not in prompt:
            return "BLOCKED: Which number?"
        return whole({f"{job(prompt)}.py": returning(1)})

    model.script = script
    own_crew.ok("up", "-d")
    task = own_crew.submit(repo, *planned(repo, node("asks"), node("goes")), accept=None, goal=None)
    until(lambda: own_crew.status(task)["state"] == "blocked")
    nodes = by_name(own_crew.status(task))
    assert (nodes["asks"]["question"], nodes["goes"]["state"]) == ("Which number?", "done")
    own_crew.ok("down")
    own_crew.ok("up", "-d")
    own_crew.ok("answer", nodes["asks"]["id"], "It is one.")
    assert own_crew.wait(task)["state"] == "done"
