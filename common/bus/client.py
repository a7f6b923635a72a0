"""A connection to the hub. It outlives the hub: after a restart it resends and resubscribes by itself."""

import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import msgspec
import zmq

from common.bus import frames, keys
from common.errors import QuartetError, SetupError, Unavailable
from common.home import Home
from common.ids import new_id
from common.messages.base import Message
from common.messages.envelope import Envelope, Event, seal

_NOT_YET_KNOWN = -1
_LINK_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED


class Bus:
    """Not for use by two threads at once, and never across a fork."""

    def __init__(self, home: Home, sender: str, *, patience_s: float = math.inf) -> None:
        self.sender = sender
        self.caught_up = False
        self.readable: list[int] = []  # those of `also` that ended the last `receive`
        self._blob_request: frames.Frame | None = None
        self._blob: bytes | None = None
        self._patience_s = patience_s
        self._head: int | None = None
        self._greeting = False
        self._connected = False
        self._unacked: dict[str, bytes] = {}
        self._last_acked_seq = 0
        self._wanted: frames.Subscribe | None = None
        self._inbox: deque[Envelope] = deque()
        self._consumed = 0
        self._decoder = msgspec.msgpack.Decoder(frames.FromHub)
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._socket = context.socket(zmq.DEALER)
        self._socket.linger = 100
        self._socket.sndhwm = 0
        self._socket.reconnect_ivl = 20
        self._socket.reconnect_ivl_max = 200
        self._monitor = self._socket.get_monitor_socket(_LINK_EVENTS)
        self._socket.connect(_secure(self._socket, link) if (link := keys.link(home)) else home.bus_address())

    @property
    def unacked(self) -> int:
        return len(self._unacked)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._send(frames.Bye())
        self._socket.disable_monitor()
        self._monitor.close()
        self._socket.close()

    def post(self, message: Message, *, key: str | None = None, cause: str = "") -> None:
        """Send without waiting. The hub keeps only the first message with a given key."""
        envelope = seal(message, key or new_id() + new_id(), cause)
        data = msgspec.msgpack.encode(frames.Publish(envelope))
        if len(data) > frames.MAX_FRAME_BYTES:
            raise SetupError(f"a {envelope.type} message is over {frames.MAX_FRAME_BYTES >> 20} MiB", "make it smaller")
        if message.journaled:
            self._unacked[envelope.id] = data
        if self._connected:
            self._socket.send(data)

    def flush(self, *, leave: int = 0) -> None:
        """Wait until all but `leave` of the posted messages are in the journal."""
        self._wait_for(lambda: len(self._unacked) <= leave)

    def publish(self, message: Message, *, key: str | None = None, cause: str = "") -> int:
        """Send, and wait until it is in the journal. Returns its sequence number."""
        self.flush()
        self.post(message, key=key, cause=cause)
        self.flush()
        return self._last_acked_seq

    def head(self) -> int:
        """The journal's last sequence number when this connection was made."""
        self._wait_for(lambda: self._head is not None)
        return self._head or 0

    def subscribe(
        self, after: int = 0, *, task: str = "", types: Iterable[type[Message]] = (), open_only: bool = False
    ) -> None:
        """Follow the journal; once for each connection. A type that is not journaled comes only if it is named."""
        names = tuple(kind.__name__ for kind in types)
        self._wanted = frames.Subscribe(after, task, names, _NOT_YET_KNOWN if open_only else 0)
        self._resubscribe()

    def _resubscribe(self) -> None:
        if self._wanted and self._head is not None and not self._greeting:
            if self._wanted.open_at == _NOT_YET_KNOWN:
                self._wanted.open_at = self._head
            self._send(self._wanted)

    def receive(self, timeout_s: float | None = None, *, also: Sequence[int] = ()) -> list[Event]:
        """The next events. Returns early, perhaps with none, if one of the descriptors in `also` is readable."""
        return [envelope.open() for envelope in self.receive_sealed(timeout_s, also=also)]

    def receive_sealed(self, timeout_s: float | None = None, *, also: Sequence[int] = ()) -> list[Envelope]:
        self._pump(0 if self._inbox else timeout_s, also)
        envelopes = list(self._inbox)
        self._inbox.clear()
        self._consumed += len(envelopes)
        if self._consumed >= frames.WINDOW // 4:
            self._send(frames.Credit(self._consumed))
            self._consumed = 0
        return envelopes

    def exchange_blob(self, request: frames.PutBlob | frames.GetBlob) -> bytes | None:
        self._blob_request = request
        self._send(request)
        self._wait_for(lambda: self._blob_request is None)
        return self._blob

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._patience_s
        while not condition():
            if (left_s := deadline - time.monotonic()) <= 0:
                raise Unavailable("the bus does not answer", "start the tiers with `quartet up -d`")
            self._pump(min(left_s, 60))

    def _pump(self, timeout_s: float | None, also: Sequence[int] = ()) -> None:
        watched: list[tuple[Any, int]] = [(source, zmq.POLLIN) for source in (self._socket, self._monitor, *also)]
        timeout_ms = -1 if timeout_s is None else math.ceil(max(timeout_s, 0) * 1000)
        ready: dict[object, int] = dict(zmq.zmq_poll(watched, timeout_ms))
        self.readable = [descriptor for descriptor in also if descriptor in ready]
        if self._monitor in ready:
            self._follow_link(int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder))
        while self._socket in ready:
            try:
                self._handle(self._decoder.decode(self._socket.recv(zmq.NOBLOCK)))
            except zmq.Again:
                break

    def _follow_link(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            raise SetupError("the hub does not list this host's key", "make a new ticket there with `quartet keys add`")
        # While the link is down nothing is queued, so a long outage costs no memory for heartbeats.
        self._connected = False
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._greet()

    def _greet(self) -> None:
        self._connected = self._greeting = True
        self._send(frames.Hello(self.sender))
        for data in self._unacked.values():
            self._socket.send(data)
        if self._blob_request:
            self._send(self._blob_request)

    def _handle(self, frame: frames.Frame) -> None:
        if isinstance(frame, frames.Delivered) and self._wanted:
            for envelope in frame.envelopes:
                if envelope.seq == 0 or envelope.seq > self._wanted.after:
                    self._inbox.append(envelope)
                    self._wanted.after = envelope.seq or self._wanted.after
                else:
                    self._consumed += 1
            self.caught_up |= frame.caught_up
        elif isinstance(frame, frames.Acked):
            for message_id, seq in frame.seqs.items():
                if self._unacked.pop(message_id, None):
                    self._last_acked_seq = seq
        elif isinstance(frame, frames.Welcome):
            self._greeting, self._head = False, frame.head
            self._resubscribe()
        elif isinstance(frame, frames.Blob):
            self._blob_request, self._blob = None, frame.data
        elif isinstance(frame, frames.Stranger) and not self._greeting:
            self._greet()
        elif isinstance(frame, frames.Refused):
            self._unacked.pop(frame.id, None)
            raise QuartetError(f"the hub refused a message: {frame.reason}", "run `quartet down` after an upgrade")

    def _send(self, frame: frames.Frame) -> None:
        if self._connected:
            self._socket.send(msgspec.msgpack.encode(frame))


def _secure(socket: "zmq.Socket[bytes]", link: keys.Link) -> str:
    from common.bus.door import notice_dead_links

    socket.curve_serverkey = link.hub_key.encode()
    socket.curve_publickey, socket.curve_secretkey = link.public_key.encode(), link.secret_key.encode()
    socket.ipv6 = "[" in link.address
    socket.reconnect_ivl_max = 2000
    notice_dead_links(socket)
    return link.address


def history(home: Home, sender: str, task: str) -> list[Event]:
    """Every event of one task so far."""
    with Bus(home, sender) as bus:
        bus.subscribe(task=task)
        events = []
        while not bus.caught_up:
            events += bus.receive()
        return events
