"""Each verb at each depth, on running tiers."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from common.home import Home
from quartet import tasks
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import BROKEN, FIX, whole

QUICK = ("--check", "")
HINT = "Use the plus sign."
SILENCE = Say(hang=True)


@pytest.fixture
def quartet(crew, typed, monkeypatch):
    monkeypatch.setenv("QUARTET_HOME", str(crew.home))
    return typed


@pytest.fixture
def slow_page():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            released.wait()

    released = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        released.set()
        server.shutdown()


def look(handle):
    return tasks.target_json(tasks.find(Home(), handle))


def becomes(handle, state):
    until(lambda: look(handle)["state"] == state)


def answers_only_when_steered(prompt):
    if "You report on" in prompt:
        return "It is reading calc.py."
    return FIX if HINT in prompt else SILENCE


def at_work(crew, repo, model, depth):
    """A task whose one attempt waits for the model, and the id at that depth."""
    model.script = answers_only_when_steered
    task = crew.submit(repo, *QUICK)
    until(lambda: model.requests)
    [node] = look(task)["nodes"]
    return task, {"task": task, "node": node["id"], "attempt": node["history"][0]["id"]}[depth]


def journal(quartet, task):
    return [
        event
        for event in map(json.loads, quartet("tap", "--no-follow", task).out.splitlines())
        if event["type"] != "Ticked"
    ]


@pytest.mark.parametrize("depth", ["task", "node", "attempt"])
def test_status_ask_pause_resume_and_steer(crew, repo, model, quartet, depth):
    task, handle = at_work(crew, repo, model, depth)
    assert quartet("status", handle[:8]).out.startswith(f"running  {depth} {handle}")

    before = journal(quartet, task)
    answer = quartet("ask", handle, "What is it doing?").out
    assert "waiting for the model" in answer and "It is reading calc.py." in answer
    assert journal(quartet, task) == before

    assert quartet("pause", handle).code == 0
    assert look(handle)["state"] == "paused"
    assert not tasks.find(Home(), task).task.running
    calls = len(model.requests)
    assert quartet("resume", handle).code == 0
    until(lambda: len(model.requests) > calls)

    assert quartet("steer", handle, HINT).code == 0
    assert quartet("wait", handle).code == 0
    done = crew.wait(task)
    assert (done["state"], done["nodes"][0]["attempts"]) == ("done", 1)

    before = [event for event in journal(quartet, task) if event["sender"] == "person"]
    for verb in (
        ["pause"],
        ["resume"],
        ["cancel"],
        ["retry"],
        ["approve"],
        ["reject"],
        ["steer", "x"],
        ["answer", "x"],
    ):
        result = quartet(verb[0], handle, *verb[1:])
        assert result.code == 2 and "finished" in result.err, result.err
    assert [event for event in journal(quartet, task) if event["sender"] == "person"] == before


@pytest.mark.parametrize("depth", ["task", "node", "attempt"])
def test_cancel_and_retry(crew, repo, model, quartet, depth):
    task, handle = at_work(crew, repo, model, depth)
    assert quartet("cancel", handle).code == 0
    assert look(handle)["state"] == "cancelled"
    if depth == "attempt":
        until(lambda: len(model.requests) == 2)
    else:
        assert quartet("wait", task).code == 1
        assert repo.branches() == ["main"]
    model.script = FIX
    assert quartet("retry", handle).code == 0
    assert crew.wait(task)["state"] == "done"


def test_each_verb_on_a_search(crew, repo, model, quartet, slow_page):
    model.script = answers_only_when_steered
    task = crew.submit(repo, *QUICK, "--source", slow_page)
    search = until(lambda: look(task)["searches"])[0]["id"]
    assert slow_page in quartet("status", search).out
    assert slow_page in quartet("ask", search, "What is it reading?").out
    for words, state in [("pause", "paused"), ("resume", "running"), ("steer", "running"), ("cancel", "cancelled")]:
        assert quartet(words, search, *(["only release notes"] if words == "steer" else [])).code == 0
        assert look(search)["state"] == state
    assert tasks.find(Home(), search).handle.steers == ["only release notes"]
    until(lambda: look(task)["state"] == "running")
    assert quartet("pause", search).code == 2
    assert quartet("retry", search).code == 0
    assert look(search)["state"] == "running"


def test_d7_a_stalled_node_is_steered_and_retried(crew, repo, model, quartet):
    model.script = lambda prompt: FIX if HINT in prompt else whole({"calc.py": BROKEN.replace("a - b", "a * b")})
    task = crew.submit(repo, *QUICK)
    failed = quartet("wait", task)
    assert failed.code == 1 and "error: " in failed.err and "hint: " in failed.err
    assert "+    return a * b" in quartet("diff", f"{task}/main").out
    assert quartet("apply", task).code == 1
    node = look(task)["nodes"][0]["id"]
    assert "retry" in quartet("steer", node, HINT).err
    assert quartet("retry", node).code == 0
    assert crew.wait(task)["state"] == "done"


def test_a_question_rises_and_its_answer_returns(crew, repo, model, quartet):
    model.script = lambda prompt: FIX if HINT in prompt else "BLOCKED: plus or \x1b[2Jminus?"
    task = crew.submit(repo, *QUICK)
    becomes(task, "blocked")
    shown = quartet("status", task).out
    assert "minus?" in shown and "quartet answer" in shown and "\x1b" not in shown + quartet("logs", task).out
    assert quartet("answer", task, HINT).code == 0
    assert crew.wait(task)["state"] == "done"


def test_an_ambiguous_id_changes_nothing_and_completion_offers_the_choice(crew, repo, model, quartet, tmp_path):
    model.script = SILENCE
    node = '[[node]]\nid = "n{0}"\nspec = "Step {0}."\nacceptance_cmd = "false"\nfiles = ["calc.py"]\n'
    (tmp_path / "plan.toml").write_text("".join(map(node.format, range(17))))
    task = crew.submit(repo, *QUICK, "--plan", tmp_path / "plan.toml", accept=None)
    until(lambda: len(look(task)["nodes"]) == 17)
    firsts = [node["id"][0] for node in look(task)["nodes"]]
    shared = max(firsts, key=firsts.count)
    result = quartet("cancel", shared)
    assert result.code == 2 and "ambiguous" in result.err
    assert "Cancelled" not in [event["type"] for event in journal(quartet, task)]
    assert quartet("completion", "--words", "bash", "--", "cancel", shared).out.count("node of") >= 2
    script = f'eval "$(quartet completion bash)"; COMP_WORDS=(quartet pause {task[:6]}); COMP_CWORD=2; _quartet'
    assert subprocess.check_output(["bash", "-c", script + '; echo "$COMPREPLY"'], env=crew.env) == f"{task}\n".encode()
