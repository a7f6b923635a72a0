"""How fast the short commands answer, and how soon cancel and pause stop work. `python -m bench.commands [RUNS]`."""

import os
import select
import socket
import statistics
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from common.bus.journal import Journal
from common.home import Home
from tests.support.crew import Crew, until
from tests.support.repos import CALC, Repo

SLEEPER = "sleep 987.654"
SLOW_TEST = {"tests/test_add.py": f"import subprocess\n\n\ndef test_add():\n    subprocess.run({SLEEPER.split()})\n"}


class SilentModel:
    """A server that takes a chat request and never answers, so that the moment its caller dies can be seen."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(120)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"

    def next_call(self):
        while True:
            connection, _ = self._listener.accept()
            if connection.recv(1 << 20).startswith(b"POST"):
                while select.select([connection], [], [], 0.3)[0] and connection.recv(1 << 20):
                    pass
                return connection.detach()
            connection.close()


def sleeper():
    """A descriptor that becomes readable when the slow test's child has died."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().split(b"\0")[:2] == SLEEPER.encode().split():
                return os.pidfd_open(int(path.parent.name))
    return None


def stop_work(crew, verb, task, descriptor):
    """Milliseconds until the work died: from the verb's arrival at the hub, and from the start of the command."""
    typed_at = time.time()
    command = crew.popen(verb, task)
    if not select.select([descriptor], [], [], 30)[0]:
        raise SystemExit(f"{verb} did not stop the work")
    stopped_at = time.time()
    command.communicate()
    os.close(descriptor)
    with closing(Journal(Home(crew.home))) as journal:
        arrived_at = next(journal.read(task=task, types=["Paused", "Cancelled"])).time
    crew.cli("cancel", task)
    return (stopped_at - arrived_at) * 1000, (stopped_at - typed_at) * 1000


def timed(action):
    started_at = time.perf_counter()
    result = action()
    return (time.perf_counter() - started_at) * 1000, result


def measure(crew, model, folder, runs):
    quick, slow = Repo(folder / "quick"), Repo(folder / "slow", CALC | SLOW_TEST)
    figures = {}
    for verb in ("cancel", "pause"):
        for during, repo, work in (
            ("a model call", quick, model.next_call),
            ("a test run", slow, lambda: until(sleeper)),
        ):
            for _ in range(runs):
                submit_ms, task = timed(lambda repo=repo: crew.submit(repo, "--check", ""))
                from_hub_ms, from_typing_ms = stop_work(crew, verb, task, work())
                figures.setdefault(("submit", 150), []).append(submit_ms)
                figures.setdefault((f"{verb} in {during}, from the hub", 100), []).append(from_hub_ms)
                figures.setdefault((f"{verb} in {during}, from typing", 500), []).append(from_typing_ms)
    for words in (["--help"], ["run", "--help"], ["status"], ["status", "--json"]):
        figures[" ".join(words), 150] = [timed(lambda words=words: crew.ok(*words))[0] for _ in range(3 * runs)]
    return figures


def main(runs=3):
    with tempfile.TemporaryDirectory() as name:
        model = SilentModel()
        crew = Crew(Path(name) / "home", model)
        try:
            crew.ok("up", "-d")
            figures = measure(crew, model, Path(name), runs)
        finally:
            crew.cli("down")
    print(f"{'milliseconds':<42}{'median':>8}{'worst':>8}{'target':>8}{'runs':>6}")
    for (label, target_ms), values in figures.items():
        print(f"{label:<42}{statistics.median(values):>8.0f}{max(values):>8.0f}{target_ms:>8}{len(values):>6}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
