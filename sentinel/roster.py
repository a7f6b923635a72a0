"""Which processes this host runs, and how each is started."""

import os
import sys

from common import processes
from common.home import Home

_SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH")


def roster(home: Home) -> list[str]:
    """The hub's host runs each tier that no listed key has taken. Another host runs those of its own key."""
    if not (home.root / "keys").exists():
        return ["hub", *processes.TIERS]
    from common.bus import keys

    if link := keys.link(home):
        return list(link.senders)
    members = allowed.members.values() if (allowed := keys.allow_list(home)) else ()
    return ["hub", *(name for name in processes.TIERS if all(name not in member.senders for member in members))]


def plain_environment() -> dict[str, str]:
    """Ours, without the line to systemd: only the Sentinel may feed the watchdog."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("NOTIFY_SOCKET", "WATCHDOG_"))}


def start_child(home: Home, name: str) -> processes.Identity:
    module = "common.bus.hub" if name == "hub" else name
    env = plain_environment()
    if name == "scout":  # it parses what strangers wrote, and needs no key
        env = {key: value for key, value in env.items() if not any(word in key.upper() for word in _SECRET_WORDS)}
    return processes.spawn(home, name, (sys.executable, "-P", "-m", module), env)
