"""The hub journals each message, then acknowledges and forwards it. Run as `python -P -m common.bus.hub`."""

import fcntl
import sqlite3
import sys
import time
from dataclasses import dataclass, field

import msgspec
import zmq

from common.bus import frames
from common.bus.feed import Feed
from common.bus.journal import Journal
from common.home import Home
from common.messages.base import Message
from common.messages.envelope import TYPES, VERSION, Envelope

_GROUP = 1024  # frames for one commit
_FULL_DISK_RETRY_S = 1.0


@dataclass
class Peer:
    sender: str
    feed: Feed | None = None
    acks: dict[str, int] = field(default_factory=dict)


class Hub:
    def __init__(self, home: Home) -> None:
        # A second bind would steal the socket from a hub that is still running.
        self._lock = (home.folder("run") / "hub.lock").open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._journal = Journal(home, writer=True)
        self._head = self._journal.head()
        self._peers: dict[bytes, Peer] = {}
        self._decoder = msgspec.msgpack.Decoder(frames.ToHub)
        self._socket = zmq.Context().socket(zmq.ROUTER)
        self._socket.router_mandatory = True
        self._socket.maxmsgsize = frames.MAX_FRAME_BYTES
        self._socket.linger = 200
        self._socket.bind(home.bus_address())

    def serve(self) -> None:
        while True:
            self._socket.poll()
            fresh = self._commit(self._receive())
            for route, peer in list(self._peers.items()):
                if peer.acks:
                    self._send(route, frames.Acked(peer.acks))
                    peer.acks = {}
                if peer.feed and (delivery := peer.feed.next(fresh, self._head)):
                    self._send(route, delivery)

    def _receive(self) -> list[tuple[Peer, Envelope, Message]]:
        accepted = []
        for _ in range(_GROUP):
            try:
                route, data, *_extra = self._socket.recv_multipart(zmq.NOBLOCK)
                frame = self._decoder.decode(data)
            except zmq.Again:
                break
            except (msgspec.DecodeError, ValueError, RecursionError):
                continue
            if isinstance(frame, frames.Hello):
                self._peers[route] = Peer(frame.sender)
                self._send(route, frames.Welcome(self._head))
            elif (peer := self._peers.get(route)) is None:
                self._send(route, frames.Stranger())
            elif not isinstance(frame, frames.Publish):
                self._control(route, peer, frame)
            elif isinstance(message := _admit(frame.envelope, peer.sender), str):
                self._send(route, frames.Refused(frame.envelope.id, message))
            else:
                accepted.append((peer, frame.envelope, message))
        return accepted

    def _control(self, route: bytes, peer: Peer, frame: frames.Frame) -> None:
        if isinstance(frame, frames.Subscribe):
            peer.feed = Feed(frame, self._journal)
        elif isinstance(frame, frames.Credit) and peer.feed:
            peer.feed.add_credit(frame.count)
        elif isinstance(frame, frames.Bye):
            del self._peers[route]

    def _commit(self, accepted: list[tuple[Peer, Envelope, Message]]) -> list[Envelope]:
        """Journal a group with one sync. Returns what is new, to be forwarded."""
        if not any(message.journaled for _, _, message in accepted):
            return [envelope for _, envelope, _ in accepted]
        while True:
            try:
                with self._journal.transaction():
                    fresh = [
                        e for _, e, message in accepted if not message.journaled or self._journal.append(e, message)
                    ]
                break
            except sqlite3.OperationalError as error:
                # Nothing is acknowledged, so nothing is lost; the Sentinel is making room.
                print(f"hub: cannot write the journal: {error}", file=sys.stderr)
                time.sleep(_FULL_DISK_RETRY_S)
        for peer, envelope, message in accepted:
            if message.journaled:
                peer.acks[envelope.id] = envelope.seq
                self._head = max(self._head, envelope.seq)
        return fresh

    def _send(self, route: bytes, frame: frames.Frame) -> None:
        try:
            self._socket.send_multipart([route, msgspec.msgpack.encode(frame)], zmq.NOBLOCK)
        except zmq.ZMQError:
            # It has left, or has stopped reading. If it comes back it says hello and resumes from its own place.
            self._peers.pop(route, None)


def _admit(envelope: Envelope, sender: str) -> Message | str:
    """The message in an envelope, or why it is refused."""
    if envelope.version != VERSION:
        return f"envelope version {envelope.version} is not {VERSION}"
    if (kind := TYPES.get(envelope.type)) is None:
        return f"unknown message type {envelope.type!r}"
    if sender not in kind.owners:
        return f"{sender} may not send {envelope.type}"
    try:
        message = msgspec.json.decode(envelope.body, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        return f"malformed {envelope.type}: {error}"
    envelope.sender, envelope.address, envelope.seq, envelope.time = sender, message.task, 0, time.time()
    return message


if __name__ == "__main__":
    Hub(Home()).serve()
