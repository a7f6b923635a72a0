"""Runs one command in bubblewrap, or bare for a user who asked for that."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from common.errors import SetupError

# Nothing else of the host exists inside, so a secret is hidden wherever it lies.
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap", "/sys")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/environment", "/etc/ssh", "/etc/ssl/private")
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_KEPT_BYTES = 100_000  # of each end of the output
# Without bubblewrap, a watcher ends the command's process group when our end of its pipe closes.
_WATCHED = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'


class Finished(NamedTuple):
    exit_code: int
    output: str
    duration_s: float
    timed_out: bool


def check_bubblewrap() -> None:
    if not shutil.which("bwrap"):
        raise SetupError(
            "bubblewrap is not installed, and tests run only in a sandbox",
            "install it (`apt install bubblewrap`), or pass `--sandbox none` to run them unconfined",
        )


def hide(path: str) -> list[str]:
    return ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", "/dev/null", path]


def bubblewrap(mounts: Sequence[str], cwd: str, *, network: bool) -> list[str]:
    """The command line that goes before a program."""
    check_bubblewrap()
    line = [shutil.which("bwrap") or "bwrap", *_ISOLATION, "--dev", "/dev", "--proc", "/proc"]
    for path in filter(os.path.exists, SYSTEM):
        line += ["--symlink", os.readlink(path), path] if os.path.islink(path) else ["--ro-bind", path, path]
    for path in filter(os.path.exists, (*_SYSTEM_SECRETS, "/etc/quartet")):
        line += hide(path)
    if network:
        resolver = os.path.realpath("/etc/resolv.conf")
        line += ["--share-net", "--ro-bind-try", resolver, resolver]
    return [*line, *mounts, "--chdir", cwd, "--"]


def unconfined() -> list[str]:
    return ["/bin/sh", "-c", _WATCHED, "sh"]


def execute(argv: Sequence[str], env: Mapping[str, str], cwd: Path, timeout_s: float) -> Finished:
    started = time.monotonic()
    confined = Path(argv[0]).name == "bwrap"
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL if confined else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env,
        cwd=cwd,
        # bubblewrap stays in the worker's group, so that a kill reaches it even before it has asked to die with us.
        start_new_session=not confined,
    ) as process:
        try:
            output, timed_out = _collect(process, started + timeout_s)
        finally:
            with suppress(ProcessLookupError):
                (os.kill if confined else os.killpg)(process.pid, signal.SIGKILL)
    if confined and process.returncode == 1 and output.startswith("bwrap: "):
        raise SetupError(
            f"the sandbox did not start: {output.strip()}",
            "allow unprivileged user namespaces for bubblewrap, or pass `--sandbox none`",
        )
    return Finished(process.returncode, output, time.monotonic() - started, timed_out)


def _collect(process: "subprocess.Popen[bytes]", deadline: float) -> tuple[str, bool]:
    """Both ends of the output, and whether the deadline passed first."""
    assert process.stdout
    pipe, exited = process.stdout.fileno(), os.pidfd_open(process.pid)
    watched, data, cut = [pipe, exited], bytearray(), False
    try:
        while (left_s := deadline - time.monotonic()) > 0:
            ready = select.select(watched, [], [], left_s)[0]
            if pipe in ready:
                if not (chunk := os.read(pipe, 1 << 16)):
                    watched.remove(pipe)
                data += chunk
                if len(data) > 2 * _KEPT_BYTES:
                    del data[_KEPT_BYTES:-_KEPT_BYTES]
                    cut = True
            elif exited in ready:
                break
    finally:
        os.close(exited)
    if cut:
        data[_KEPT_BYTES:_KEPT_BYTES] = b"\n[output cut]\n"
    return data.decode(errors="replace"), left_s <= 0
