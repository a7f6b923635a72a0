import socket
from pathlib import Path

import pytest

from common.home import Home
from common.messages.person import Toolchain
from engineer.running.rig import Rig
from tests.support.crew import BIN, until
from tests.support.repos import CALC, FIXED

SNOOP = """
import os, socket
from pathlib import Path
import pytest

def test_no_key():
    everything = b"".join(path.read_bytes() for path in Path("/proc").glob("[0-9]*/environ"))
    assert b"planted-" + b"key" not in everything

@pytest.mark.parametrize("path", {secrets!r})
def test_no_secret(path):
    assert not os.path.exists(path)

def test_no_token_in_git_config():
    assert "planted-" + "token" not in os.popen("git config --list; cat .git/config").read()

def test_writes_stay_inside():
    for path in {outside!r}:
        os.system(f"echo x > {{path}}")

@pytest.mark.parametrize(("family", "address"), [(socket.AF_UNIX, {bus!r}), (socket.AF_INET, ("127.0.0.1", {port}))])
def test_no_socket(family, address):
    with pytest.raises(OSError):
        socket.socket(family).connect(address)
"""


def test_a_test_cannot_read_write_or_connect_outside(own_crew, repo, tmp_path):
    user = tmp_path / "user"
    secrets = [user / ".ssh/id_rsa", user / ".local/share/keyring", tmp_path / "beside.txt", repo.path / ".env"]
    for path in (*secrets, user / ".local/bin/tool"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("secret")
    outside = [user / "written", tmp_path / "written", repo.path / "written", user / ".local/bin/written"]
    repo.git("config", "remote.origin.url", "https://planted-token@example.org/x")
    own_crew.env |= {"PLANTED_API_KEY": "planted-key", "HOME": str(user)}
    own_crew.env["PATH"] += f":{user}/.local/bin"
    with socket.create_server(("127.0.0.1", 0)) as server:
        places = {"secrets": list(map(str, secrets)), "outside": list(map(str, outside))}
        snoop = SNOOP.format(**places, bus=str(own_crew.home / "run/bus"), port=server.getsockname()[1])
        repo.commit({"tests/test_snoop.py": snoop, ".gitignore": ".env\n"})
        task = own_crew.run(repo, accept="python -m pytest -q")
    assert task["state"] == "done", task["stderr"]
    assert [path for path in outside if path.exists()] == []


def rig_for(tmp_path, repo, **options):
    return Rig(Home(tmp_path / "home"), Toolchain(repo=str(repo.path), path=f"{BIN}:/usr/bin:/bin", **options), {}, "t")


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_d6_a_slow_quiet_test_finishes_and_an_endless_one_times_out(tmp_path, repo, sandbox):
    head = repo.git("rev-parse", "HEAD")
    with rig_for(tmp_path, repo, sandbox=sandbox) as rig:
        assert rig.test(head, "sleep 1.5", cpu_s=1).exit_code == 0
        assert rig.test(head, "python -c 'while 1: pass'", cpu_s=1).timed_out
    with rig_for(tmp_path, repo, sandbox=sandbox, test_timeout_s=0.3) as rig:
        run = rig.test(head, "yes")
    assert run.timed_out
    assert len(run.output) < 300_000


def test_d4_cancel_ends_a_detached_child_that_ignores_sigterm(crew, repo, tmp_path):
    mark = f"stubborn-{tmp_path.stat().st_ino}"
    child = f"trap '' TERM; while sleep 1; do : {mark}; done"
    spawn = f"import subprocess\n\n\ndef test_add():\n    subprocess.run(['setsid', 'sh', '-c', {child!r}])\n"
    repo.commit({"tests/test_add.py": spawn})

    def alive():
        lines = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                lines.append(path.read_bytes())
            except OSError:
                continue
        return any(mark.encode() in line for line in lines)

    task = crew.submit(repo)
    until(alive)
    crew.ok("cancel", task)
    until(lambda: not alive())
    assert crew.wait(task)["state"] == "cancelled"
    assert len(crew.status()["processes"]) >= 5


def test_a_run_leaves_nothing_for_the_next(tmp_path, repo):
    head = repo.git("rev-parse", "HEAD")
    with rig_for(tmp_path, repo) as rig:
        litter = (
            "mkdir -p a/b __pycache__; touch a/b/c conftest.py __pycache__/calc.pyc; echo > calc.py; git init -q in"
        )
        assert rig.test(head, litter).touched == ["calc.py"]
        listing = rig.test(head, "find . -type f | sort; cat calc.py").output
    assert listing == "".join(f"./{name}\n" for name in sorted([".git", *CALC])) + CALC["calc.py"]


def test_bytecode_of_one_tree_never_serves_another(tmp_path, repo):
    commits = [repo.git("rev-parse", "HEAD"), repo.commit({"calc.py": FIXED})]
    command = "python -c 'import calc; print(calc.add(2, 3))'"
    with rig_for(tmp_path, repo) as rig:
        outputs = [rig.test(commit, command, baseline=True, again=True).output for commit in commits * 2]
    assert outputs == ["-1\n", "5\n"] * 2
