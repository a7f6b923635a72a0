"""Which processes this host runs, and how each is started."""

import os
import re
import sys

from common import processes
from common.home import Home

# Paths, locale, certificates, proxies, and the settings of Python, Quartet and the model runtimes.
_ALLOWED = re.compile(
    r"PATH|HOME|USER|LOGNAME|TMPDIR|LD_LIBRARY_PATH|VIRTUAL_ENV|TZ|LANG|LANGUAGE|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE"
    r"|(?i:(https?|all|no)_proxy)|(TORCH|SENTENCE_TRANSFORMERS)_HOME|PYTHON\w*"
    r"|(LC|XDG|QUARTET|HF|TRANSFORMERS|OV|ONEDNN|OMP|MKL)_\w+"
)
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


def narrow_environment() -> dict[str, str]:
    """For what reads strangers' bytes and calls no provider: the hub, the Scout and the embedded model."""
    allowed = {name: value for name, value in os.environ.items() if _ALLOWED.fullmatch(name)}
    return {name: value for name, value in allowed.items() if not any(word in name for word in _SECRET_WORDS)}


def start_child(home: Home, name: str) -> processes.Identity:
    module = "common.bus.hub" if name == "hub" else name
    env = narrow_environment() if name in ("hub", "scout") else plain_environment()
    return processes.spawn(home, name, (sys.executable, "-P", "-m", module), env)
