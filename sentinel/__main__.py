"""The Sentinel's entry point. Every `quartet run` waits for the children, so they start before anything is imported."""

import fcntl
import os
import signal
import sys
import time

from common import processes
from common.home import Home
from sentinel.roster import roster, start_child

# A predecessor that was just killed may hold the lock for a moment longer.
_TAKEOVER_S = 5


def main() -> None:
    home = Home()
    # These wait until the loop can handle them, so that a stop never leaves half a system behind.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1))
    deadline = time.monotonic() + _TAKEOVER_S
    while (lock := processes.lock(home, "sentinel", fcntl.LOCK_EX | fcntl.LOCK_NB)) is None:
        if time.monotonic() > deadline:
            print("sentinel: another one is running", file=sys.stderr)
            return
        time.sleep(0.02)
    processes.record(home, "sentinel", processes.Identity.of(os.getpid()))
    names = roster(home)
    # `quartet down` asks for this when the Sentinel was dead, and an endpoint may still be running.
    only_to_stop = sys.argv[1:] == ["--stop"]
    for name in names:
        if not only_to_stop and not processes.recorded(home, name):  # otherwise it is adopted, or the breaker decides
            start_child(home, name)

    # Python's own hashes serve for a verdict, and OpenSSL's would add 4 MiB.
    sys.modules.setdefault("_hashlib", None)  # type: ignore[arg-type]
    from sentinel.loop import Sentinel

    sentinel = Sentinel(home, names, lock)
    if not only_to_stop:
        sentinel.run()
    sentinel.shut_down()


if __name__ == "__main__":
    main()
