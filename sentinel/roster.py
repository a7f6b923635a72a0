"""Which processes this host runs, and how each is started."""

import os
import sys

from common import processes
from common.home import Home


def roster(home: Home) -> list[str]:
    return ["hub", *processes.TIERS]


def plain_environment() -> dict[str, str]:
    """Ours, without the line to systemd: only the Sentinel may feed the watchdog."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("NOTIFY_SOCKET", "WATCHDOG_"))}


def start_child(home: Home, name: str) -> processes.Identity:
    module = "common.bus.hub" if name == "hub" else name
    return processes.spawn(home, name, (sys.executable, "-P", "-m", module), plain_environment())
