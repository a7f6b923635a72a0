import shlex
import socket
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from common import processes
from common.endpoints import Deployment, deployments, is_healthy, with_endpoint
from common.errors import Unavailable
from common.model.types import ModelSpec
from common.settings.sentinel import Endpoint
from tests.support.crew import until

SERVER = """
import os, sys, time
from http.server import ThreadingHTTPServer
sys.path.insert(0, {root!r})
from tests.support.model_server import ModelServer, _Handler
from tests.support.repos import FIX

def reply(prompt):
    if os.path.exists("lose"):
        os.remove("lose")
        os._exit(1)
    return FIX

server = ThreadingHTTPServer(("127.0.0.1", {port}), _Handler)
server.model = ModelServer(reply)
server.serve_forever()
"""


class Gpu:
    """A rented machine: its start command launches a server and exits, and only its stop command ends that."""

    def __init__(self, folder, port):
        self.folder, self.url = folder, f"http://127.0.0.1:{port}/v1"
        self.spec = ModelSpec("openai/scripted", self.url)
        (folder / "server.py").write_text(SERVER.format(root=str(Path(__file__).parents[2]), port=port))

    def config(self, extra="", start=None, stop="kill $(cat pid); true"):
        start = start or f"env -i setsid {shlex.quote(sys.executable)} server.py & echo $! > pid"
        return f"""
            [sentinel]
            fast_s = 0.1
            [sentinel.endpoints.gpu]
            api_base = "{self.url}"
            health = "{self.url}/models"
            start = "cd {self.folder}; echo start >> calls; {start}"
            stop = "cd {self.folder}; echo stop >> calls; {stop}"
            {extra}
        """

    def calls(self):
        return (self.folder / "calls").read_text().split() if (self.folder / "calls").exists() else []

    def ask(self, home):
        opener = build_opener(ProxyHandler({}))
        return with_endpoint(home, self.spec, lambda spec: opener.open(f"{spec.api_base}/models").status)


@pytest.fixture
def gpu(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        return Gpu(tmp_path, free.getsockname()[1])


def state(box):
    return deployments(box.home)["gpu"].state


def test_an_endpoint_starts_on_demand_and_stops_when_idle_or_over_its_quota(box, gpu):
    box.up(gpu.config("idle_s = 0.3\nusd_per_hour = 3600\nquota_usd = 4"))
    assert gpu.calls() == []
    assert gpu.ask(box.home) == 200
    until(lambda: state(box) == "stopped")
    assert gpu.calls() == ["start", "stop"]
    with pytest.raises(Unavailable, match="has used its quota"):
        while True:
            with_endpoint(box.home, gpu.spec, lambda _: time.sleep(0.2))
    until(lambda: state(box) == "stopped" and not is_healthy(f"{gpu.url}/models"))
    assert "its quota is used up" in until(lambda: box.said("Alerted"))[-1].text


def test_losing_an_endpoint_costs_no_attempt(box, gpu, repo):
    (gpu.folder / "lose").touch()
    box.configure(gpu.config(start=f"exec {shlex.quote(sys.executable)} server.py", stop="true"))
    task = box.crew.run(repo, "--api-base", gpu.url, "--attempts", "1")
    assert (task["state"], task["nodes"][0]["attempts"]) == ("done", 1)
    until(lambda: not box.crew.processes())
    assert gpu.calls() == ["start", "stop"] * 2


def test_e8_an_endpoint_that_outlives_the_system_is_adopted_or_stopped_and_billed(box, gpu):
    box.up(gpu.config("quota_hours = 1"))
    assert gpu.ask(box.home) == 200
    up_at = time.time()
    box.kill_everything()
    box.crew.ok("up", "-d")
    assert (gpu.ask(box.home), gpu.calls()) == (200, ["start"])
    box.kill_everything()
    box.configure("")
    down_at = time.time()
    box.crew.ok("down")
    assert (gpu.calls(), state(box)) == (["start", "stop"], "stopped")
    assert deployments(box.home)["gpu"].used_s >= down_at - up_at
    until(lambda: not is_healthy(f"{gpu.url}/models"))
    assert not processes.running(box.home, "sentinel")


def test_a_start_that_fails_is_an_error_and_a_stop_that_fails_is_never_forgotten(box, gpu):
    box.up(gpu.config(start="echo no capacity; exit 7", stop="test ! -e stuck"))
    with pytest.raises(Unavailable, match="status 7: no capacity"):
        gpu.ask(box.home)
    box.crew.ok("down")
    box.up(gpu.config(start=f"exec {shlex.quote(sys.executable)} server.py", stop="test ! -e stuck"))
    assert gpu.ask(box.home) == 200
    (gpu.folder / "stuck").touch()
    down = box.crew.cli("down")
    assert (down.returncode, "may still be running" in down.stderr, state(box)) == (3, True, "stopping")
    (gpu.folder / "stuck").unlink()
    box.crew.ok("down")
    assert (state(box), box.crew.processes()) == ("stopped", [])


def test_a_quota_renews_and_a_clock_set_back_refunds_nothing():
    day = 86400
    known = Deployment(endpoint=Endpoint("http://a", "x", "http://a", quota_hours=2, quota_days=1))
    known.count(100 * day)
    known.state = "up"
    known.count(100 * day + 7200)
    known.count(100 * day + 3600)
    assert known.exhausted
    known.count(102 * day + 1800)
    assert known.quota_pct == 25
