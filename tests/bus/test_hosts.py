import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import zmq

from common import launch
from common.bus.blobs import Blobs
from common.bus.client import Bus
from common.errors import QuartetError
from common.home import Home
from common.messages.scout import SearchEnded
from tests.bus.hubs import HubProcess, steer
from tests.support.crew import Crew, until

ENDED = SearchEnded(search="s")


@pytest.fixture
def hosts(tmp_path, model):
    """The hub's host, and one that has joined it with the Scout."""
    first, second = Crew(tmp_path / "first", model), Crew(tmp_path / "second")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    ticket = first.ok("keys", "add", "attic", "--tier", "scout", "--address", address)
    (tmp_path / "ticket").write_text(ticket, encoding="utf-8-sig", newline="\r\n")
    second.ok("keys", "join", tmp_path / "ticket")
    yield first, second
    for crew in (second, first):
        launch.stop(Home(crew.home))


def test_d9_a_key_speaks_only_for_its_tiers_and_an_unknown_key_is_refused(hosts, tmp_path):
    first, second = hosts
    hub, remote, stranger = HubProcess(first.home), Home(second.home), Home(tmp_path / "stranger")
    public, secret = (key.decode() for key in zmq.curve_keypair())
    link = json.loads((second.home / "keys/link.json").read_text()) | {"public_key": public, "secret_key": secret}
    (stranger.folder("keys") / "link.json").write_text(json.dumps(link))
    try:
        with Bus(stranger, "scout") as bus, pytest.raises(QuartetError, match="does not list this host's key"):
            bus.publish(ENDED)
        with Bus(remote, "person") as bus, pytest.raises(QuartetError, match="not listed for the sender 'person'"):
            bus.publish(steer(0))
        assert Blobs(hub.home).get(Blobs(remote).put(b"up" * 3_000_000)) == b"up" * 3_000_000
        assert [Blobs(remote).get(each) for each in (Blobs(hub.home).put(b"down"), "0" * 64)] == [b"down", None]
        with Bus(remote, "scout") as bus:
            assert bus.publish(ENDED) == 1
            first.ok("keys", "remove", "attic")
            with pytest.raises(QuartetError, match="not listed"):
                until(lambda: not bus.publish(ENDED))
    finally:
        hub.kill()


def test_a_scout_on_another_host_serves_a_task(hosts, repo, model):
    first, second = hosts
    first.ok("up", "-d")
    second.ok("up", "-d")
    assert set(launch.processes(Home(first.home))) == {"hub", "architect", "engineer", "sentinel"}
    assert set(launch.processes(Home(second.home))) == {"scout", "sentinel"}
    task = first.run(repo, "--source", f"{model.url}/models")
    assert task["state"] == "done"
    assert "SearchEnded" in [event["type"] for event in first.events(task["id"])]


def test_a_cut_and_healed_link_between_namespaces_loses_nothing():
    if not shutil.which("ip") or subprocess.run(["unshare", "-rn", "true"], check=False).returncode:
        pytest.skip("needs iproute2 and user namespaces")
    command = [sys.executable, "-m", "tests.bus.two_namespaces", "1"]
    result = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert result == {"journaled": 3000, "heard": 3000, "in_order": True, "held_back": 1000, "stranger": "refused"}
