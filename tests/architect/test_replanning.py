"""Each answer that the Architect's model may give to an impasse, through to the end of the task."""

import itertools
import json

from tests.architect.test_bare_goal import CALC, PLAN, awaited, is_planning, worker
from tests.support.crew import until
from tests.support.repos import BROKEN, FIX, FIXED, Repo, whole

STUCK = "A worker is stuck"


def stuck_until(hint, action, text):
    """A model that goes round two wrong edits until the hint is in its prompt."""
    wrong = itertools.cycle(("a * b", "a // b"))

    def script(prompt):
        if STUCK in prompt:
            return json.dumps({"action": action, "text": text})
        return FIX if hint in prompt else whole({"calc.py": BROKEN.replace("a - b", next(wrong))})

    return script


def wrong_triples():
    return (whole({"calc.py": f"{FIXED}\n\ndef triple(x):\n    return {n}\n"}) for n in itertools.cycle((0, 1)))


def test_advice_reaches_the_next_attempt(crew, model, repo):
    model.script = stuck_until("Use a plus sign.", "advise", "Use a plus sign.")
    task = crew.run(repo, "--attempts", 20)
    assert task["state"] == "done", task


def test_what_the_scout_reads_for_a_stuck_node_reaches_the_next_attempt(crew, model, repo, tmp_path):
    items = [f"Make add() add, part {n}." for n in range(30)] + ["Zebras want a plus sign."]
    feed = tmp_path / "notes.xml"
    entries = "".join(f"<item><title>{item}</title></item>" for item in items)
    feed.write_text(f'<rss version="2.0"><channel>{entries}</channel></rss>')
    model.script = stuck_until("Zebras want a plus sign.", "read", "zebras")
    task = crew.run(repo, "--attempts", 20, "--source", feed)
    assert task["state"] == "done", task
    assert sum(STUCK in prompt for prompt in model.prompts) == 1


def test_the_architects_question_waits_for_the_persons_answer(crew, model, repo):
    model.script = stuck_until("A plus sign.", "ask", "Which sign?")
    task = crew.submit(repo, "--attempts", 20)
    status = until(lambda: (each := crew.status(task))["state"] in ("blocked", "failed") and each)
    assert status["state"] == "blocked" and "Which sign?" in crew.ok("status", task), status
    crew.ok("answer", task, "A plus sign.")
    assert crew.wait(task)["state"] == "done"


def test_a_rewritten_test_is_approved_again(crew, model, tmp_path):
    wrong = wrong_triples()

    def script(prompt):
        if STUCK in prompt:
            return json.dumps({"action": "rewrite_test", "text": "Three twos are six."})
        if is_planning(prompt):
            return json.dumps({"nodes": PLAN[:1]})
        if "Write only tests" in prompt:
            return worker(prompt) if "Three twos" in prompt else worker(prompt).replace("== 6", "== 7")
        return next(wrong) if "== 7" in prompt else worker(prompt)

    model.script = script
    repo = Repo(tmp_path / "project", CALC)
    task = crew.submit(repo, "--attempts", 20, accept=None, goal="Multiply by three.")
    for wanted in ("== 7", "== 6"):
        assert wanted in awaited(crew, task)
        crew.ok("approve", task)
    ended = crew.wait(task)
    assert ended["state"] == "done", ended
    assert b"== 6" in repo.show(ended["branch"], "tests/test_triple.py")


def test_a_split_drafts_tests_for_its_parts_and_the_whole_builds_on_them(crew, model, tmp_path):
    wrong = wrong_triples()

    def script(prompt):
        if STUCK in prompt:
            return json.dumps({"action": "split", "nodes": PLAN[:1]})
        if is_planning(prompt):
            return json.dumps({"nodes": [PLAN[1] | {"deps": []}]})
        if "Write only tests" in prompt or "Add <triple>" in prompt or "return 3 * x" in prompt:
            return worker(prompt).replace("test_triple.py", "test_ninefold_triple.py")
        return next(wrong).replace("triple", "ninefold")

    model.script = script
    repo = Repo(tmp_path / "project", CALC)
    task = crew.submit(repo, "--attempts", 20, accept=None, goal="Multiply by nine.")
    for wanted in ("ninefold(2) == 18", "triple(2) == 6"):
        assert wanted in awaited(crew, task)
        crew.ok("approve", task)
    ended = crew.wait(task)
    assert (ended["state"], len(ended["commits"])) == ("done", 2), ended
    crew.ok("verify", ended["branch"], "--repo", repo.path)
