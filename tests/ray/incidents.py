"""Run by test_ray.py, in a network namespace."""

import json
import os
import re
import signal
import tempfile
import time
from pathlib import Path

import pytest

from tests.architect.test_bare_goal import is_planning
from tests.ray.cluster import ADDRESS, Cluster, processes
from tests.support.crew import Crew, until
from tests.support.repos import BROKEN, CALC, FIX, FIXED, Repo, whole

pytestmark = pytest.mark.timeout(400)
NAP = "sleep 987"


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, for Ray's Unix sockets
        cluster = Cluster(Path(folder))
        yield cluster
        for node in cluster.nodes:
            node.kill()


def crew_for(home, model, token_file, address=ADDRESS, more=""):
    home.mkdir()
    (home / "config.toml").write_text(f'[ray]\naddress = "{address}"\ntoken_file = "{token_file}"\n{more}')
    crew = Crew(home, model)
    crew.env = {name: value for name, value in crew.env.items() if not name.lower().endswith("_proxy")}
    return crew


@pytest.fixture
def crew(cluster, tmp_path, model):
    crew = crew_for(tmp_path / "home", model, cluster.token_file)
    crew.ok("up", "-d")
    yield crew
    crew.cli("down")
    print(log_of(crew))


def log_of(crew):
    return (crew.home / "logs/engineer.log").read_text()


def test_a_dag_ends_done_although_a_node_is_killed_in_mid_attempt(cluster, crew, model, tmp_path):
    names = ("one", "two", "three")
    # Once the edit is in, the test waits for the gate to open, so the attempt can be caught with its reply paid.
    (gate := tmp_path / "gate").mkdir()
    wait = f"until [ -e {gate}/open ]; do sleep 0.123; done; ls {gate}"
    files, plan = {}, ""
    for name in names:
        files[f"{name}.py"] = BROKEN
        files[f"tests/test_{name}.py"] = CALC["tests/test_add.py"].replace("calc", name)
        command = f"python -m pytest -q tests/test_{name}.py && {{ {wait}; }}"
        plan += f'[[node]]\nid = "{name}"\nspec = "Mend {name}.py"\nacceptance_cmd = "{command}"\n'
    (tmp_path / "plan.toml").write_text(plan + 'deps = ["one", "two"]\n')
    model.script = lambda prompt: whole({next(f"{n}.py" for n in names if f"Mend {n}.py" in prompt): FIXED})
    repo, head, doomed = Repo(tmp_path / "dag", files), cluster.nodes[0], cluster.add_node()

    task = crew.submit(repo, "--plan", tmp_path / "plan.toml", "--attempts", "1", accept=None)
    until(lambda: doomed.runs("sleep\x000.123") and head.runs("sleep\x000.123"), 200)
    doomed.kill()
    killed_at = time.monotonic()
    (gate / "open").touch()
    ended = crew.wait(task)
    print(f"done {time.monotonic() - killed_at:.1f} s after the kill")

    assert ended["state"] == "done", ended
    assert len(repo.commits_on(ended["branch"])) == 3
    assert [node["attempts"] for node in ended["nodes"]] == [1, 1, 1]
    assert len(model.requests) == 3
    assert "lost its Ray actor" in log_of(crew)
    crew.ok("verify", ended["branch"], "--repo", repo.path)


@pytest.mark.parametrize("verb", [["cancel"], ["pause"], ["steer", "Use plus."]], ids=lambda verb: verb[0])
def test_a_verb_reaches_a_remote_attempt_and_its_sandbox(cluster, crew, model, repo, verb):
    model.script = lambda prompt: FIX if "Use plus." in prompt else whole({"calc.py": FIXED + "# slow\n"})
    accept = f"python -m pytest -q tests/test_add.py && if grep -q slow calc.py; then {NAP}; fi"
    task = crew.submit(repo, accept=accept)
    until(lambda: cluster.nodes[0].runs(NAP.replace(" ", "\0")), 200)
    asleep = {pid for pid, line in cluster.nodes[0].family().items() if b"987" in line or b"ray::Actor" in line}

    crew.ok(verb[0], task, *verb[1:])
    said_at = time.monotonic()
    until(lambda: asleep.isdisjoint(pid for pid, _, line in processes() if line))
    print(f"{verb[0]}: {len(asleep)} processes gone after {time.monotonic() - said_at:.2f} s")

    if verb[0] == "pause":
        crew.ok("resume", task)
        until(lambda: cluster.nodes[0].runs(NAP.replace(" ", "\0")), 200)
        assert len(model.requests) == 1
        crew.ok("cancel", task)
    assert crew.wait(task)["state"] == ("done" if verb[0] == "steer" else "cancelled")


def test_a_retry_hears_its_feedback_with_setup_env_and_a_shallow_clone(cluster, crew, model, repo, tmp_path):
    repo.commit({"notes.txt": "more history\n"})
    repo.git("tag", "-a", "-m", "One", "v1")
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", tmp_path / "shallow")
    shallow = Repo(tmp_path / "shallow", files=None)
    model.script = [whole({"calc.py": BROKEN.replace("a - b", "a * b")}), FIX]
    accept = 'test -n "$WORD" && grep -q v1 built && git log --oneline && python -m pytest -q tests/test_add.py'
    options = ("--setup", "git describe > built", "--env", "WORD")

    task = crew.run(shallow, *options, accept=accept, env={"WORD": "hush-hush-hush"})

    assert task["state"] == "done", task
    assert "6 == 5" in model.prompts[1]
    cache = cluster.nodes[0].cache
    assert list(cache.glob("quartet/ray/envs/*/tree/built"))
    assert not any(b"hush-hush" in path.read_bytes() for path in cache.rglob("*") if path.is_file())


def test_a_drafted_test_comes_back_and_goes_out_again(crew, model, repo):
    plan = json.dumps({"nodes": [{"id": "add", "spec": "Make add() add.", "files": ["calc.py"]}]})

    def script(prompt):
        if is_planning(prompt):
            return plan
        if "Write only tests" not in prompt:
            return FIX
        return whole({re.search(r"tests/test_add\w+\.py", prompt)[0]: CALC["tests/test_add.py"]})

    model.script = script
    task = crew.run(repo, "--yes", accept=None)
    assert task["state"] == "done", task
    assert len(repo.git("diff", "--name-only", "HEAD", task["branch"]).split()) == 2
    assert log_of(crew).count("runs on the Ray node") == 2


def test_a_node_dies_while_the_model_writes_and_another_joins(cluster, tmp_path, model, repo):
    doomed = cluster.add_node(cpus=2)
    model.script = lambda _: doomed.kill() or FIX
    crew = crew_for(tmp_path / "home", model, cluster.token_file, more="cpus = 2\n")
    crew.ok("up", "-d")
    task = crew.submit(repo)
    until(lambda: doomed.process.poll() is not None, 200)
    heir = cluster.add_node(cpus=2)
    ended = crew.wait(task)
    heir.kill()
    crew.cli("down")
    assert (ended["state"], ended["nodes"][0]["attempts"], len(model.requests)) == ("done", 1, 1), log_of(crew)


def test_the_head_fails_to_start_its_process_for_a_client(cluster, crew, repo):
    def servers():
        return {pid for pid, line in cluster.nodes[0].family().items() if b"--mode=specific-server" in line}

    earlier, task = servers(), crew.submit(repo)
    os.kill(until(lambda: servers() - earlier).pop(), signal.SIGKILL)
    ended = crew.wait(task)
    assert (ended["state"], ended["nodes"][0]["attempts"]) == ("done", 1), ended
    assert "lost its Ray actor" in log_of(crew)


def test_a_node_without_quartet_says_so(cluster, tmp_path, model, repo):
    (tmp_path / "engineer.py").touch()
    bare = cluster.add_node(cpus=3, PYTHONPATH=str(tmp_path))
    crew = crew_for(tmp_path / "home", model, cluster.token_file, more="cpus = 3\n")
    task = crew.run(repo)
    bare.kill()
    crew.cli("down")
    print(task["stderr"])
    assert "No module named 'engineer.remote'" in task["stderr"]
    assert task["nodes"][0]["attempts"] == 0


def test_the_users_hook_still_judges_what_a_node_proved(crew, model, repo):
    (hook := repo.path / ".git/hooks/pre-commit").write_text("#!/bin/sh\n! grep TODO calc.py\n")
    hook.chmod(0o755)
    model.script = [whole({"calc.py": FIXED + "# TODO\n"}), FIX]
    task = crew.run(repo)
    assert task["state"] == "done", task
    assert repo.show(task["branch"], "calc.py").decode() == FIXED
    assert "pre-commit hook refuses" in model.prompts[1]


def test_files_that_no_commit_holds_keep_the_attempt_here(crew, repo):
    repo.commit({".gitignore": "__pycache__/\nlocal.txt\n", ".worktreeinclude": "local.txt\n"})
    repo.write({"local.txt": "needed"})
    assert crew.run(repo, accept="cat local.txt && python -m pytest -q tests/test_add.py")["state"] == "done"
    assert "runs here and not on Ray: local.txt" in log_of(crew)


@pytest.mark.parametrize(
    ("fault", "said"), [("port", "cannot use the Ray"), ("token", "cannot use the Ray"), ("size", "offers 64 CPU")]
)
def test_a_cluster_that_cannot_be_used_is_a_clear_error(cluster, tmp_path, model, repo, fault, said):
    (wrong := tmp_path / "token").write_text("not the token")
    token_file = wrong if fault == "token" else cluster.token_file
    address = ADDRESS.replace("10001", "9999") if fault == "port" else ADDRESS
    crew = crew_for(tmp_path / "home", model, token_file, address, "cpus = 64\nwait_s = 1\n" if fault == "size" else "")
    started = time.monotonic()
    task = crew.run(repo)
    crew.cli("down")
    print(f"after {time.monotonic() - started:.0f} s: {task['stderr']}")
    assert task["exit_code"] == 3
    assert said in task["stderr"]
    assert task["nodes"][0]["attempts"] == 0
    assert not model.requests


def test_last_of_all_the_head_dies_in_mid_attempt(cluster, crew, repo):
    task = crew.submit(repo, accept=f"python -m pytest -q tests/test_add.py && {NAP}")
    until(lambda: cluster.nodes[0].runs(NAP.replace(" ", "\0")), 200)
    cluster.nodes[0].kill()
    ended = crew.cli("wait", task, "--json")
    assert ended.returncode == 3
    assert "cannot use the Ray cluster" in ended.stdout
    assert json.loads(ended.stdout)["nodes"][0]["attempts"] == 0
