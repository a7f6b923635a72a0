"""Starts, finds and stops the whole system."""

import fcntl
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from common import processes as procs
from common.errors import SetupError, Unavailable
from common.git import LOCATORS
from common.home import Home

_INSTALLED_AT = Path(__file__).resolve().parent.parent
SUPERVISOR = ("/bin/sh", str(_INSTALLED_AT / "deploy" / "supervise.sh"), sys.executable)
_READY_TIMEOUT_S = 180
_STOP_TIMEOUT_S = 330  # an endpoint's stop command may take five minutes
_CONNECT_TIMEOUT_S = 15

_holds: dict[Path, int] = {}


def processes(home: Home) -> dict[str, dict[str, Any]]:
    found = {name: procs.running(home, name) for name in ("hub", *reversed(procs.TIERS), "sentinel")}
    return {name: {"pid": identity.pid} for name, identity in found.items() if identity}


def is_up(home: Home) -> bool:
    return any(procs.running(home, name) for name in ("supervisor", "sentinel"))


def health(home: Home) -> dict[str, Any]:
    """The Sentinel's latest report: `signals`, `rules`, `children` and `endpoints`. Empty while it is down."""
    import json

    with suppress(OSError, ValueError):
        report: dict[str, Any] = json.loads((home.root / "run" / "health.json").read_bytes())
        if (sentinel := procs.running(home, "sentinel")) and sentinel.pid == report["pid"]:
            return report
    return {}


def hold(home: Home) -> bool:
    """Keep a transient system up until `release`, or until this process ends. Returns whether one is up.

    A system that is already shutting down is waited for, so the answer stays true.
    """
    if home.root not in _holds and (descriptor := procs.lock(home, "clients", fcntl.LOCK_SH)) is not None:
        _holds[home.root] = descriptor
    return is_up(home)


def release(home: Home) -> None:
    if home.root in _holds:
        os.close(_holds.pop(home.root))


def is_transient(home: Home) -> bool:
    return (home.root / "run" / "transient").exists()


def start(home: Home, *, transient: bool, jobs: int | None = None, wait: bool = True) -> None:
    """Start a detached supervisor unless one runs, and `hold` it. A transient one leaves when it has no more work."""
    hold(home)
    starting = procs.lock(home, "start")
    try:
        if ours := not is_up(home):
            _set_transient(home, transient)
            procs.spawn(home, "supervisor", SUPERVISOR, _environment(home, jobs), log="sentinel")
        elif not transient:
            _set_transient(home, False)
    finally:
        _unlock(starting)
    try:
        if wait:
            wait_until_ready(home)
    except (Unavailable, KeyboardInterrupt):
        if ours and not transient:  # a transient one leaves by itself
            stop(home)
        raise


def run_foreground(home: Home, jobs: int | None = None) -> NoReturn:
    """Become the supervisor."""
    hold(home)
    procs.lock(home, "start")
    if is_up(home):
        raise SetupError("the tiers are already up", "run `quartet down` first, or leave them running")
    _set_transient(home, False)
    procs.become(home, "supervisor", SUPERVISOR, _environment(home, jobs))


def stop(home: Home) -> None:
    """Returns once nothing runs. Open tasks stay in the journal."""
    if not (home.root / "run").exists():
        return
    starting = procs.lock(home, "start")
    try:
        while identities := [each for name in ("supervisor", "sentinel") if (each := procs.running(home, name))]:
            for identity in identities:
                identity.signal(signal.SIGTERM)
                identity.signal(signal.SIGCONT)
            for identity in identities:
                if not identity.wait(_STOP_TIMEOUT_S):
                    identity.signal(signal.SIGKILL)
        # The Sentinel has done this, unless it was killed first.
        procs.end(home, (*procs.TIERS, "hub"))
        _stop_endpoints(home)
    finally:
        _unlock(starting)


def _stop_endpoints(home: Home) -> None:
    if not (home.root / "endpoints.json").exists():
        return
    from common.endpoints import deployments

    def left_running() -> dict[str, str]:
        return {name: known.error for name, known in deployments(home).items() if known.state != "stopped"}

    if left_running():
        command = (sys.executable, "-P", "-m", "sentinel", "--stop")
        procs.spawn(home, "sentinel", command, _environment(home, None)).wait(_STOP_TIMEOUT_S)
    for name, error in left_running().items():
        raise Unavailable(f"the endpoint {name} may still be running: {error}", "stop it by hand, or run `down` again")


def check(home: Home) -> None:
    """Raise if a process has never come up and keeps crashing, or is held down by its breaker."""
    for name, child in health(home).get("children", {}).items():
        if child["broken"]:
            raise _not_ready(home, name, "keeps crashing")


def health_lines(home: Home) -> list[str]:
    """The signals, the rungs in force, and whatever else is out of the ordinary."""
    if not (report := health(home)):
        return []
    known = [f"{name} {value:.12g}" for name, value in report["signals"].items() if value is not None]
    tripped = {name: rule for name, rule in report["rules"].items() if rule["tripped"]}
    dry_run = " (dry run)" if report["dry_run"] else ""
    return [
        f"signals: {', '.join(known)}",
        *[f"rule {name}: tripped on {rule['signal']}, at {rule['rung']}{dry_run}" for name, rule in tripped.items()],
        *([] if tripped else [f"rules: none tripped{dry_run}"]),
        *[
            f"{name}: {child['restarts']} restarts, breaker {child['breaker']}"
            for name, child in report["children"].items()
            if child["restarts"] or child["breaker"] != "closed"
        ],
        *[
            f"endpoint {name}: {each['state']}, {each['used_hours']:.2f} h used {each['error']}".rstrip()
            for name, each in report["endpoints"].items()
        ],
    ]


def wait_until_ready(home: Home) -> None:
    began_at = time.monotonic()
    while True:
        report, waited_s = health(home), time.monotonic() - began_at
        children = report.get("children", {})
        if children and all(child["ready"] for child in children.values()):
            return
        check(home)
        if report and not (report["leading"] or report["connected"]) and waited_s > _CONNECT_TIMEOUT_S:
            raise Unavailable("the hub on the other host does not answer", "start it there first")
        if not is_up(home) or waited_s > _READY_TIMEOUT_S:
            late = next((name for name, child in children.items() if not child["ready"]), "sentinel")
            raise _not_ready(home, late, "did not start")
        time.sleep(0.01)


def _not_ready(home: Home, name: str, trouble: str) -> Unavailable:
    return Unavailable(
        f"the {name} {trouble}: {procs.last_words(home, name) or 'it logged nothing'}",
        f"read {procs.log_path(home, name)}, then run `quartet down` and start again",
    )


def _unlock(descriptor: int | None) -> None:
    if descriptor is not None:
        os.close(descriptor)


def _set_transient(home: Home, transient: bool) -> None:
    flag = home.folder("run") / "transient"
    if transient:
        flag.touch()
    else:
        flag.unlink(missing_ok=True)


def _environment(home: Home, jobs: int | None) -> dict[str, str]:
    """The starter's, made independent of its working directory and of its project's Python path."""
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "QUARTET_HOME", *LOCATORS)}
    if any(Path(entry).resolve() == _INSTALLED_AT for entry in os.environ.get("PYTHONPATH", "").split(":") if entry):
        env["PYTHONPATH"] = str(_INSTALLED_AT)
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        if env.get(name):
            env[name] = os.path.abspath(env[name])
    if home.config.parent == home.root:
        env["QUARTET_HOME"] = str(home.root.absolute())
    if jobs:
        env["QUARTET_JOBS"] = str(jobs)
    return env
