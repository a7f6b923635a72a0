"""Quartet's long-lived processes: how one is started, found again after a crash, and ended with all that it left."""

import fcntl
import os
import select
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from common.home import Home

TIERS = ("engineer", "architect", "scout")  # the slowest to import comes first
_MARK = "QUARTET_PROCESS"
# A record is overwritten in place at one size, so that it can be written on a full disk.
_RECORD_BYTES = 128


def is_supervised() -> bool:
    """Whether this process is part of a running system, and not a person's command."""
    return _MARK in os.environ


def stat_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on; empty once the process has gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].decode().split()
    except OSError:
        return []


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


class Identity(NamedTuple):
    """A pid alone may since have been given to a stranger."""

    pid: int
    started: str  # the boot's id and the start time in ticks

    @staticmethod
    def of(pid: int) -> "Identity":
        fields = stat_fields(pid)
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return Identity(pid, f"{boot}/{fields[19]}" if fields else "")

    def pidfd(self) -> int | None:
        """A handle on the process, if it still runs."""
        try:
            pidfd = os.pidfd_open(self.pid)
        except OSError:
            return None
        if Identity.of(self.pid) == self and not has_exited(pidfd):
            return pidfd
        os.close(pidfd)
        return None

    def signal(self, number: int) -> bool:
        if (pidfd := self.pidfd()) is None:
            return False
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, number)
        os.close(pidfd)
        return True

    def alive(self) -> bool:
        return self.signal(0)

    def wait(self, timeout_s: float) -> bool:
        """Whether it has ended in time."""
        if (pidfd := self.pidfd()) is None:
            return True
        ended = has_exited(pidfd, timeout_s)
        os.close(pidfd)
        return ended

    @property
    def mark(self) -> str:
        return f"{self.pid} {self.started}"


def has_exited(pidfd: int, timeout_s: float = 0) -> bool:
    poller = select.poll()
    poller.register(pidfd, select.POLLIN)
    return bool(poller.poll(max(timeout_s, 0) * 1000))


def lock(home: Home, name: str, mode: int = fcntl.LOCK_EX) -> int | None:
    """Take a lock, which lasts until the descriptor is closed. None if LOCK_NB was asked for and it is held."""
    descriptor = os.open(home.folder("run") / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def still_holds(home: Home, name: str, descriptor: int) -> bool:
    """False once the lock's file has been deleted or replaced, and the records beside it may be another system's."""
    try:
        return os.path.samestat(os.fstat(descriptor), (home.root / "run" / f"{name}.lock").stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


def record(home: Home, name: str, identity: Identity | None) -> None:
    descriptor = os.open(home.folder("run") / f"{name}.pid", os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, (identity.mark if identity else "").ljust(_RECORD_BYTES).encode())
    finally:
        os.close(descriptor)


def recorded(home: Home, name: str) -> Identity | None:
    """The last process of this name, running or not, unless it was stopped in good order."""
    try:
        pid, started = (home.root / "run" / f"{name}.pid").read_text().split()
        return Identity(int(pid), started)
    except (OSError, ValueError):
        return None


def running(home: Home, name: str) -> Identity | None:
    identity = recorded(home, name)
    return identity if identity and identity.alive() else None


def log_path(home: Home, name: str) -> Path:
    return home.folder("logs") / f"{name}.log"


def last_words(home: Home, name: str) -> str:
    """The last line of a process's log, with the error before it if that line is a hint."""
    with suppress(OSError, IndexError), log_path(home, name).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 1000))
        lines = log.read().decode(errors="replace").strip().splitlines()
        return "; ".join(lines[-2:]) if lines[-1].startswith("hint:") else lines[-1]
    return ""


def spawn(home: Home, name: str, command: Sequence[str], env: Mapping[str, str], *, log: str = "") -> Identity:
    """Start a process in a session of its own, with its output in logs/. It outlives its starter."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(os.open(log_path(home, log or name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), 1)
            os.dup2(1, 2)
            become(home, name, command, env)
        except BaseException as error:
            os.write(2, f"cannot start {command[0]}: {error}\n".encode(errors="replace"))
        finally:
            os._exit(127)
    os.close(writer)
    os.read(reader, 1)  # ends when the child has recorded itself
    os.close(reader)
    return Identity.of(pid)


def become(home: Home, name: str, command: Sequence[str], env: Mapping[str, str], *, was: str = "") -> NoReturn:
    """Replace this process by a recorded one."""
    # The record is written while the starter's locks are still held here. So however the starter dies,
    # its successor finds every child, and never starts a second one.
    identity = Identity.of(os.getpid())
    record(home, name, identity)
    if was:
        record(home, was, None)
    os.chdir(home.root)
    os.closerange(3, 1 << 16)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGPIPE, signal.SIGCHLD):
        with suppress(ValueError):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.execvpe(command[0], list(command), {**env, _MARK: identity.mark})


def kill_session(leader: Identity) -> None:
    """Only for a leader that runs or was just seen to die: an empty session's number can be reused."""
    for pid in all_pids():
        with suppress(OSError):
            if os.getsid(pid) == leader.pid:
                os.kill(pid, signal.SIGKILL)


def kill_descendants(ancestors: Sequence[Identity]) -> None:
    """End whatever inherited an ancestor's environment, even if it has left the session."""
    marks = [f"{_MARK}={ancestor.mark}\0".encode() for ancestor in ancestors]
    killed = []
    for pid in all_pids() if marks else ():
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            environment = file.read()
            if pid != os.getpid() and any(mark in environment for mark in marks):
                killed.append(Identity.of(pid))
                os.kill(pid, signal.SIGKILL)
    _wait_for_all(killed, 1)


def end(home: Home, names: Sequence[str], grace_s: float = 2) -> None:
    """Stop recorded processes by TERM and then KILL, with all that they started."""
    known = {name: identity for name in names if (identity := recorded(home, name))}
    end_all(list(known.values()), grace_s)
    for name in known:
        record(home, name, None)


def end_all(identities: Sequence[Identity], grace_s: float = 2) -> None:
    asked = [identity for identity in identities if identity.signal(signal.SIGTERM)]
    for identity in asked:
        identity.signal(signal.SIGCONT)
    _wait_for_all(asked, grace_s)
    for identity in asked:
        kill_session(identity)
    kill_descendants(identities)
    _wait_for_all(asked, grace_s)
    for identity in identities:
        reap(identity)


def _wait_for_all(identities: Sequence[Identity], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    for identity in identities:
        identity.wait(deadline - time.monotonic())


def reap(identity: Identity) -> int | None:
    """The exit code of a child that has ended. That of an adopted process cannot be known."""
    with suppress(ChildProcessError):
        if Identity.of(identity.pid) == identity:
            pid, status = os.waitpid(identity.pid, os.WNOHANG)
            return os.waitstatus_to_exitcode(status) if pid else None
    return None
