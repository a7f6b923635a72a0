"""A real Quartet, driven through its command line."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.repos import ACCEPT

BIN = Path(sys.executable).parent


def until(condition, timeout_s=90):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


class Crew:
    def __init__(self, home, model=None):
        self.home = Path(home)
        self.model = model
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTEST_", "QUARTET_", "PYTHONDONT"))
        }
        self.env = {name: value for name, value in kept.items() if not name.endswith(("_API_KEY", "_TOKEN"))}
        self.env |= {"QUARTET_HOME": str(home), "PATH": f"{BIN}:{os.environ['PATH']}", "NO_COLOR": "1"}

    def popen(self, *args, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([BIN / "quartet", *map(str, args)], env=self.env | (env or {}), **pipes | options)

    def cli(self, *args, **options):
        process = self.popen(*args, **options)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def ok(self, *args, **options):
        done = self.cli(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def task_options(self, repo, *extra, accept=ACCEPT, goal="Make add() add."):
        model = ["--model", "openai/scripted", "--api-base", self.model.url]
        return [
            *([goal] if goal else []),
            "--repo",
            repo.path,
            *model,
            *(["--accept", accept] if accept else []),
            *extra,
        ]

    def run(self, repo, *extra, env=None, **options):
        """The finished task's JSON, with the command's `exit_code` and `stderr`."""
        done = self.cli("run", *self.task_options(repo, *extra, **options), "--json", env=env)
        return json.loads(done.stdout or "{}") | {"exit_code": done.returncode, "stderr": done.stderr}

    def submit(self, repo, *extra, **options):
        return self.ok("submit", *self.task_options(repo, *extra, **options)).strip()

    def wait(self, task):
        return json.loads(self.cli("wait", task, "--json").stdout)

    def status(self, *task):
        return json.loads(self.ok("status", *task, "--json"))

    def events(self, *task):
        return [json.loads(line) for line in self.ok("tap", "--no-follow", "--json", *task).splitlines()]

    def processes(self):
        """The pids of everything that runs with this home."""
        mark = f"QUARTET_HOME={self.home}\0".encode()
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                if mark in path.read_bytes():
                    found.append(int(path.parent.name))
            except OSError:
                continue
        return found
