"""Who watches the Sentinel: a timer that kills it if its loop stops turning, and systemd's watchdog if there is one."""

import os
import signal
from contextlib import suppress

# SIGALRM's default action ends the process, and the supervisor starts another. The timer stands still in a suspend.
_STUCK_S = 120


class Watchdog:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def feed(self, *, ready: bool) -> None:
        signal.alarm(_STUCK_S)
        self._send(b"READY=1\nWATCHDOG=1" if ready else b"WATCHDOG=1")

    def disarm(self) -> None:
        signal.alarm(0)

    def stopping(self) -> None:
        self.disarm()
        self._send(b"STOPPING=1")

    def _send(self, state: bytes) -> None:
        if self._address:
            import socket

            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as line:
                line.sendto(state, self._address)
