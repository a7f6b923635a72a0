"""Ray listens on many ports and looks around its network, so its incidents run where only loopback exists."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# When the first process of a PID namespace ends, so does everything that Ray started.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
@pytest.mark.timeout(1200)
def test_incidents_on_a_two_node_cluster():
    incidents = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("incidents.py")]
    done = subprocess.run([*ISOLATED, "sh", "-c", 'ip link set lo up && "$@"; exit', "sh", *incidents], check=False)
    assert done.returncode == 0


@pytest.mark.skipif(bool(find_spec("ray")), reason="needs Ray to be absent")
def test_a_cluster_without_the_extra_says_what_to_install(own_crew, repo, model):
    own_crew.home.mkdir()
    (own_crew.home / "config.toml").write_text('[ray]\naddress = "ray://127.0.0.1:10001"\n')
    task = own_crew.run(repo)
    assert task["exit_code"] == 2
    assert "quartet-agent[ray]" in task["stderr"]
    assert not model.requests
