"""A goal with no tests, and an impasse: the paths on which the Architect asks a model."""

import json
import re

from tests.support.crew import until
from tests.support.repos import BROKEN, FIXED, Repo, whole

CALC = {"calc.py": FIXED, "tests/test_add.py": "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"}
FUNCTIONS = {"triple": "3 * x", "ninefold": "triple(triple(x))"}
PLAN = [
    {"id": "triple", "spec": "Add <triple>.", "files": ["calc.py"]},
    {"id": "ninefold", "spec": "Add <ninefold>.", "files": ["calc.py"], "deps": ["triple"]},
]


def is_planning(prompt):
    return "You plan a change" in prompt


def worker(prompt):
    name = re.search(r"Add <(\w+)>", prompt)[1]
    if "Write only tests" in prompt:
        wanted = {"triple": 6, "ninefold": 18}[name]
        return whole(
            {f"tests/test_{name}.py": f"import calc\n\n\ndef test_it():\n    assert calc.{name}(2) == {wanted}\n"}
        )
    names = list(FUNCTIONS)[: list(FUNCTIONS).index(name) + 1]
    return whole({"calc.py": FIXED + "".join(f"\n\ndef {each}(x):\n    return {FUNCTIONS[each]}\n" for each in names)})


def awaited(crew, task):
    status = until(lambda: (each := crew.status(task))["state"] in ("awaiting_approval", "failed") and each)
    assert status["approval"], status["reason"]
    return status["approval"]["text"]


def test_a_bare_goal_is_planned_drafted_rejected_edited_and_delivered(crew, model, tmp_path):
    repo = Repo(tmp_path / "project", CALC)

    def script(prompt):
        if not is_planning(prompt):
            return worker(prompt)
        if "form a cycle" not in prompt and "ninefold too" not in prompt:
            return json.dumps({"nodes": [PLAN[0] | {"deps": ["triple"]}]})
        return f"Here it is:\n```json\n{json.dumps({'nodes': PLAN if 'ninefold too' in prompt else PLAN[:1]})}\n```"

    model.script = script
    task = crew.submit(repo, accept=None, goal="Multiply by three.")
    assert "assert calc.triple(2) == 6" in awaited(crew, task)
    assert "def double(x)" in model.prompts[0]

    crew.ok("reject", task, "ninefold too")
    tree = awaited(crew, task)
    assert "└─ triple" in tree and "   └─ ninefold" in tree and "assert calc.ninefold(2) == 18" in tree
    assert repo.branches() == ["main"]

    edited = tmp_path / "edited.toml"
    edited.write_text(crew.ok("status", task, "--plan").replace("Add <triple>.", "Add <triple>, as asked."))
    drafts = sum("Write only tests" in prompt for prompt in model.prompts)
    crew.ok("approve", task, "--plan", edited)
    ended = crew.wait(task)
    assert ended["state"] == "done", ended
    assert sum("Write only tests" in prompt for prompt in model.prompts) == drafts
    assert [commit["proof"]["tests_by"] for commit in ended["commits"]] == ["model", "model"]
    assert repo.git("log", "--format=%s", f"main..{ended['branch']}").split("\n")[-1] == "Add <triple>, as asked."
    assert b"ninefold(2)" in repo.show(ended["branch"], "tests/test_ninefold.py")


def test_a_small_model_gets_a_short_prompt_and_one_node_keeps_the_persons_own_words(crew, model, tmp_path):
    garbled = {"nodes": [{"id": "triple", "spec": "Ad tripel", "files": ["calc.py", "triple.py"]}]}
    model.script = lambda prompt: json.dumps(garbled) if "Plan this change" in prompt else worker(prompt)
    repo = Repo(tmp_path / "project", CALC)
    task = crew.run(repo, "--yes", "--architect-model", "openai/tiny-1b", accept=None, goal="Add <triple>.")
    assert task["state"] == "done", task
    assert [request["model"] for request in model.requests] == ["tiny-1b", "scripted", "scripted"]
    assert len(model.prompts[0]) < 1000
    (planned,) = (event["body"] for event in crew.events(task["id"]) if event["type"] == "TaskNode")
    assert (planned["spec"], planned["symbols"]) == ("Add <triple>.", ["calc.py"])


def test_a_model_that_can_neither_plan_nor_write_tests_fails_without_waiting_for_anyone(crew, model, tmp_path):
    model.script = "I have finished."
    task = crew.run(Repo(tmp_path / "project", CALC), accept=None, goal="Multiply by three.")
    assert (task["state"], task["exit_code"]) == ("failed", 1)
    assert "tests could not be drafted" in task["reason"]
    assert len(model.requests) <= 5


def test_an_impasse_is_split_by_its_tests_and_the_part_that_was_proved_is_kept(crew, model, tmp_path):
    tests = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n\n\n"
    tests += "def test_double():\n    assert calc.double(4) == 8\n"
    both = BROKEN.replace("2 * x", "x")
    repo = Repo(tmp_path / "project", {"calc.py": both, "tests/test_add.py": tests})
    parts = [{"id": "sum", "spec": "Only the sum.", "tests": [1]}]

    def script(prompt):
        if "A worker is stuck" in prompt:
            return json.dumps({"action": "split", "nodes": parts})
        if "Only the sum." in prompt:
            return whole({"calc.py": both.replace("a - b", "a + b")})
        if len(model.requests) < 6:
            return whole({"calc.py": both.replace("a - b", "a * b" if len(model.requests) == 1 else "a // b")})
        return "Nothing more to say."

    model.script = script
    task = crew.run(repo, "--attempts", 20)
    assert task.get("state") == "partial", task
    assert {node["name"]: node["state"] for node in task["nodes"]} == {"main": "failed", "main/sum": "done"}
    assert sum("A worker is stuck" in prompt for prompt in model.prompts) == 1
