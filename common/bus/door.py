"""The hub's tcp socket: CURVE, and a ZAP handler that admits only listed keys. CURVE alone would admit any."""

import sys
from contextlib import suppress

import zmq
from zmq.utils import z85

from common.bus import frames, keys
from common.errors import SetupError
from common.home import Home


def router(context: "zmq.Context[zmq.Socket[bytes]]") -> "zmq.Socket[bytes]":
    socket = context.socket(zmq.ROUTER)
    socket.router_mandatory = True
    socket.maxmsgsize = frames.MAX_FRAME_BYTES
    socket.linger = 200
    return socket


def notice_dead_links(socket: "zmq.Socket[bytes]") -> None:
    """TCP takes a quarter of an hour to give up on a cut link, and backs off as long before it tries a healed one."""
    socket.heartbeat_ivl, socket.heartbeat_timeout, socket.connect_timeout = 2000, 15000, 3000


class Door:
    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", home: Home, allowed: keys.AllowList) -> None:
        self._home, self._listen = home, allowed.listen
        self._senders: dict[str, tuple[str, ...]] = {}
        self.zap = context.socket(zmq.REP)
        self.zap.bind("inproc://zeromq.zap.01")
        self.socket = router(context)
        self.socket.curve_server = True
        self.socket.curve_secretkey = allowed.secret_key.encode()
        self.socket.zap_domain = b"quartet"
        self.socket.ipv6 = "[" in allowed.listen
        notice_dead_links(self.socket)
        self.bound = False
        self._complained = False

    def bind(self) -> None:
        """The address may not exist yet, early in a boot. The local bus does not wait for it."""
        try:
            self.socket.bind(self._listen)
            self.bound = True
        except zmq.ZMQError as error:
            if not self._complained:
                self._complained = True
                _log(f"cannot listen on {self._listen} yet: {error}")

    def reload(self) -> None:
        self._senders = {}
        with suppress(SetupError, OSError):
            if allowed := keys.allow_list(self._home):
                self._senders = {each.public_key: (*each.senders, keys.OBSERVER) for each in allowed.members.values()}

    def admits(self, key: str, sender: str) -> bool:
        return sender in self._senders.get(key, ())

    def answer_zap(self) -> None:
        """RFC 27. The key becomes the connection's User-Id, which every frame from it then carries."""
        version, request, _domain, address, _identity, mechanism, *credentials = self.zap.recv_multipart()
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        self.reload()
        listed = key.decode() in self._senders
        if not listed:
            _log(f"refused an unlisted key from {address.decode(errors='replace')}")
        self.zap.send_multipart([version, request, b"200" if listed else b"400", b"", key if listed else b"", b""])


def _log(text: str) -> None:
    with suppress(OSError):
        print(f"hub: {text}", file=sys.stderr)
