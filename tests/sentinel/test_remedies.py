import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import pytest

from bench.chaos import descendants
from sentinel.hogs import rss_mb
from sentinel.readings import LOG_BYTES
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import FIX, FIXED, Repo, whole


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
        self.send_response(204)
        self.end_headers()


def set_available(proc, megabytes, total_mb=8000):
    (proc / "meminfo").touch()
    with (proc / "meminfo").open("r+") as held_open_by_the_sentinel:
        held_open_by_the_sentinel.write(f"MemTotal: {total_mb * 1024} kB\nMemAvailable: {megabytes * 1024:9} kB\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_a_shortage_preempts_tells_a_person_and_the_work_goes_on_after_it(box, repo, model, tmp_path):
    model.script = [Say(hang=True), FIX]
    set_available(tmp_path, 6000)
    hook, port = HTTPServer(("127.0.0.1", 0), Hook), free_port()
    hook.texts = []
    threading.Thread(target=hook.handle_request, daemon=True).start()
    box.up(f"""
        [sentinel]
        fast_s = 0.05
        slow_s = 0.2
        proc_root = "{tmp_path}"
        metrics_port = {port}
        notify_command = "cat > {tmp_path}/alert"
        notify_webhook = "http://127.0.0.1:{hook.server_port}/"
        rules.memory.step_s = 0.1
    """)
    task = box.crew.submit(repo)
    until(lambda: model.requests)
    set_available(tmp_path, 400)
    assert "memory_available_mb is 400, below 500" in until(lambda: hook.texts)[0]
    assert (tmp_path / "alert").read_text().strip() == hook.texts[0]
    assert (len(box.said("AttemptPreempted")), len(model.requests)) == (1, 1)
    until(lambda: box.health()["rules"]["memory"]["rung"] == "notify")
    assert "rule memory: tripped" in box.crew.ok("status")
    metrics = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    assert {'quartet_rule_tripped{name="memory"} 1.0', "quartet_admitting 0.0"} <= set(metrics)

    box.kill("sentinel")
    set_available(tmp_path, 6000)
    done = box.crew.wait(task)
    assert (done["state"], done["nodes"][0]["attempts"]) == ("done", 1)
    assert [type(each).__name__ for each in box.said("Tripped", "Recovered")] == ["Tripped", "Recovered"]

    log = box.home.root / "logs/scout.log"
    log.write_bytes(b"x" * 2 * LOG_BYTES + b"the end")
    until(lambda: log.stat().st_size == 0 and log.with_suffix(".log.1").exists())
    until(lambda: log.with_suffix(".log.1").read_bytes().endswith(b"the end"))


@pytest.mark.parametrize("rung", ["kill_hog", "preempt"])
def test_a_memory_hog_is_stopped_and_the_other_task_finishes(box, repo, model, tmp_path, rung):
    hog = "import time\n    held = b'x' * 400_000_000\n    time.sleep(600)\n    return a + b + len(held)"
    greedy = whole({"calc.py": FIXED.replace("return a + b", hog)})
    model.script = lambda prompt: greedy if "Be greedy" in prompt else FIX
    set_available(tmp_path, 1000, total_mb=1000)
    limit = "attempt_memory_mb = 250" if rung == "kill_hog" else f"proc_root = '{tmp_path}'"
    box.up(f"[sentinel]\nfast_s = 0.2\n{limit}", "--jobs", "2")
    first = box.crew.submit(Repo(tmp_path / "other"), "--attempts", "1", goal="Be greedy.")
    second = box.crew.submit(repo)
    if rung == "preempt":  # no limit is set, and the host runs out
        until(lambda: any(rss_mb(pid) > 380 for pid in descendants(box.pid("engineer"))))
        set_available(tmp_path, 10, total_mb=1000)
        until(lambda: rung in [each.rung for each in box.said("Remedied")])
        set_available(tmp_path, 1000, total_mb=1000)
    assert (box.crew.wait(second)["state"], box.crew.wait(first)["state"]) == ("done", "failed")
    assert next(each for each in box.said("Remedied") if each.rung == rung).detail.startswith("killed pid")
    assert box.said("ChildCrashed") == []
