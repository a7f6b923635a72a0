"""A bare goal under other test runners, with a plan that the person extends, and under a verb in mid-call."""

import json
import shutil

import pytest

from tests.architect.test_bare_goal import CALC, PLAN, awaited, is_planning, worker
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import FIXED, Repo, whole

CASE = "import unittest\n\nimport calc\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        assert {}\n"
NODE_CASE = (
    "const test = require('node:test');\nconst assert = require('node:assert');\n"
    "const calc = require('../calc.js');\n\ntest('{0}', () => assert.ok({0}));\n"
)
ADD_JS = "exports.add = (a, b) => a + b;\n"
UNITTEST = (
    {"calc.py": FIXED, "test/test_add.py": CASE.format("calc.add(2, 3) == 5")}
    | {"test/test_old.py": CASE.format("calc.add(2, 3) == 6")},
    {"test/test_triple.py": CASE.format("calc.triple(2) == 6")},
    {"calc.py": FIXED + "\n\ndef triple(x):\n    return 3 * x\n"},
    ("--check", "python -m unittest discover -s test"),
)
NODE = (
    {"calc.js": ADD_JS, "package.json": '{"scripts": {"test": "node --test"}}'}
    | {f"test/{name}.test.js": NODE_CASE.format(f"calc.add(2, 3) === {n}") for name, n in (("add", 5), ("old", 6))},
    {"test/triple.test.js": NODE_CASE.format("calc.triple(2) === 6")},
    {"calc.js": ADD_JS + "exports.triple = (x) => 3 * x;\n"},
    (),
)
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def one_node(prompt):
    return json.dumps({"nodes": PLAN[:1]}) if is_planning(prompt) else worker(prompt)


@pytest.mark.parametrize(
    ("files", "tests", "edit", "options"),
    [pytest.param(*UNITTEST, id="unittest"), pytest.param(*NODE, id="node", marks=needs_node)],
)
def test_a_bare_goal_is_delivered_where_another_test_already_fails(crew, model, tmp_path, files, tests, edit, options):
    plan = json.dumps({"nodes": [PLAN[0] | {"files": list(edit)}]})
    model.script = [plan, whole(tests), whole(edit)]
    repo = Repo(tmp_path / "project", files)
    task = crew.run(repo, "--yes", *options, accept=None, goal="Multiply by three.")
    assert task.get("state") == "done", task
    assert set(repo.git("diff", "--name-only", "main", task["branch"]).split()) == {*tests, *edit}
    crew.ok("verify", task["branch"], "--repo", repo.path)


def test_a_node_that_the_person_adds_to_the_plan_gets_tests_and_is_shown(crew, model, tmp_path):
    model.script = one_node
    task = crew.submit(Repo(tmp_path / "project", CALC), accept=None, goal="Multiply by three.")
    awaited(crew, task)
    plan, edited = crew.ok("status", task, "--plan"), tmp_path / "edited.toml"
    edited.write_text(plan + "[[node")
    assert crew.cli("approve", task, "--plan", edited).returncode == 2
    added = 'id = "ninefold"\nspec = "Add <ninefold>."\ndeps = ["triple"]\n'
    added += 'acceptance_cmd = "python -m pytest -q tests/test_ninefold.py"\n'
    edited.write_text(f"{plan}\n[[node]]\n{added}", encoding="utf-8-sig", newline="\r\n")
    crew.ok("approve", task, "--plan", edited)
    assert "ninefold(2) == 18" in awaited(crew, task)
    crew.ok("approve", task)
    ended = crew.wait(task)
    assert (ended["state"], len(ended["commits"])) == ("done", 2), ended


@pytest.mark.parametrize("verb", ["pause", "steer", "cancel"])
def test_a_verb_stops_the_planning_call_and_the_plan_is_asked_for_again(crew, model, tmp_path, verb):
    model.script = [Say(hang=True), one_node]
    task = crew.submit(Repo(tmp_path / "project", CALC), "--yes", accept=None, goal="Multiply by three.")
    until(lambda: model.requests)
    if verb == "steer":
        crew.ok("steer", task, "Keep it short.")
    else:
        crew.ok(verb, task)
        until(lambda: crew.status(task)["state"] == {"pause": "paused", "cancel": "cancelled"}[verb])
        assert len(model.requests) == 1
        crew.ok({"pause": "resume", "cancel": "retry"}[verb], task)
    until(lambda: crew.status(task)["state"] in ("done", "failed"), 20)
    assert crew.wait(task)["state"] == "done"
    assert [is_planning(prompt) for prompt in model.prompts] == [True, True, False, False]
    assert ("Keep it short." in model.prompts[1]) == (verb == "steer")
