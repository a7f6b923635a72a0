"""Talk to aider's helper: one process for all attempts, started on first use, behind a private Unix socket."""

import fcntl
import json
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from common.context.clip import clip
from common.errors import QuartetError
from common.home import Home
from engineer.editors import aider_setup
from engineer.editors.interface import Brief
from engineer.editors.reply import Unreadable

_IDLE_S = 300
_TIMEOUT_S = 120
# The map parses every file that it is given: 22 s for all of Django.
_MAP_FILES = 1000
_started: list[subprocess.Popen[bytes]] = []


@cache
def own() -> int:
    """The process whose end is the helper's: the first to ask. Its forks inherit the answer."""
    return os.getpid()


def warm() -> None:
    if python := aider_setup.installed():
        _connect(python).close()


def instructions(edit_format: str) -> tuple[str, str]:
    """aider's rules for a reply format, and its worked examples."""
    answer = _ask(job="instructions", edit_format=edit_format)
    return answer["rules"], answer["examples"]


def replace(path: str, text: str, block: str) -> str:
    """The text after a SEARCH/REPLACE block."""
    return _edited(job="replace", path=path, text=text, change=block)


def patch(path: str, text: str, hunks: str) -> str:
    """The text after the hunks of a unified diff."""
    return _edited(job="patch", path=path, text=text, change=hunks)


def repo_map(brief: Brief, tokens: int) -> str:
    paths = sorted(brief.blobs, key=lambda path: (path.count("/"), path))[:_MAP_FILES]
    blobs = {path: brief.blobs[path] for path in paths}
    return clip(
        _ask(job="map", root=str(brief.root), blobs=blobs, spec=brief.spec, tokens=tokens).get("text", ""), tokens
    )


def _edited(**request: str) -> str:
    answer = _ask(**request)
    if "error" in answer:
        raise Unreadable(answer["error"])
    return str(answer["text"])


def _ask(**request: Any) -> Any:
    python = aider_setup.installed() or aider_setup.install()
    # A helper may reach its idle time, or be killed, just as a request arrives. Every job is safe to repeat.
    for _ in range(2):
        with _connect(python) as connection, suppress(OSError), connection.makefile("rb") as answers:
            connection.sendall(json.dumps(request).encode() + b"\n")
            if (line := answers.readline()).endswith(b"\n"):
                return json.loads(line)
    log = Home().folder("run") / "aider.log"
    raise QuartetError("aider's helper did not answer", f"See {log}. Deleting {python.parents[1]} installs it afresh.")


def _connect(python: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_TIMEOUT_S)
    with _address() as address:
        if connection.connect_ex(address):
            with suppress(FileNotFoundError):
                os.unlink(address)
            _start(python, address)
            connection.connect(address)
    return connection


@contextmanager
def _address() -> Iterator[str]:
    """The socket's path, short however deep the home is, and held against others who would start a helper."""
    run = Home().folder("run")
    folder = os.open(run, os.O_PATH)
    try:
        with (run / "aider.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield f"/proc/self/fd/{folder}/aider"
    finally:
        os.close(folder)


def _start(python: Path, address: str) -> None:
    """The socket listens before the helper runs, so a request can wait in it while aider is imported."""
    run = Home().folder("run")
    _started[:] = [each for each in _started if each.poll() is None]
    with socket.socket(socket.AF_UNIX) as listener, (run / "aider.log").open("w") as log:
        listener.bind(address)
        listener.listen()
        # No key, no proxy and no home: it has nothing to reach and nothing to leak.
        helper = subprocess.Popen(
            [python, "-I", aider_setup.HELPER, str(listener.fileno()), str(own()), str(_IDLE_S)],
            cwd=run,
            env={"HOME": str(run), "PATH": os.defpath, "LANG": "C.UTF-8", "GIT_PYTHON_REFRESH": "quiet"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        _started.append(helper)
