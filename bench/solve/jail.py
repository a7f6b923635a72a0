"""Run a baseline, or code that a model wrote, in bubblewrap: no home, no withheld tests, no network but the meter."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.solve import supplies
from bench.solve.meter import Meter
from engineer.editors import aider_setup

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc")


@dataclass(frozen=True)
class Ran:
    code: int | None  # None if the time ran out
    output: str


def run(
    command: Sequence[str | Path],
    folder: Path,
    seconds: float,
    meter: Meter | None = None,
    env: Mapping[str, str] | None = None,
) -> Ran:
    """Only `folder` and a private /tmp can be written."""
    tests = supplies.environment("tests")
    bridge = Path(__file__).with_name("bridge.py")
    readable = [*_SYSTEM, sys.base_prefix, supplies.folder("envs"), aider_setup.environment(), bridge]
    options: list[str | Path] = [
        "--unshare-all",
        "--die-with-parent",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]
    options += [word for path in map(str, readable) for word in ("--ro-bind-try", path, path)]
    options += ["--bind", folder, folder, "--chdir", folder]
    if meter:
        options += ["--bind", meter.socket_path, "/tmp/meter"]
        command = [tests / "bin" / "python", "-IS", bridge, "/tmp/meter", str(meter.port), *command]
    variables = {"PATH": f"{tests}/bin:{os.defpath}", "HOME": "/tmp", "LANG": "C.UTF-8", **(env or {})}
    try:
        done = subprocess.run(
            ["bwrap", *options, "--", *command],
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired as late:
        return Ran(None, (late.output or b"").decode(errors="replace"))
    return Ran(done.returncode, done.stdout.decode(errors="replace"))
