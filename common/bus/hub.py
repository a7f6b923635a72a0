"""The hub journals each message, then acknowledges and forwards it. Run as `python -P -m common.bus.hub`."""

import fcntl
import sqlite3
import sys
import time
from contextlib import suppress

import msgspec
import zmq

from common import processes
from common.bus import frames, keys
from common.bus.door import Door, router
from common.bus.feed import Feed
from common.bus.journal import Journal
from common.bus.peers import Peer, Peers, Route
from common.home import Home
from common.messages.base import Message
from common.messages.envelope import TYPES, VERSION, Envelope

_GROUP = 1024  # frames for one commit
_RETRY_MS = 500
_CHORES_S = 1.0


class Hub:
    def __init__(self, home: Home) -> None:
        # A second bind would steal the socket from a hub that is still running.
        if processes.lock(home, "hub", fcntl.LOCK_EX | fcntl.LOCK_NB) is None:
            sys.exit("hub: another one is running")
        self._home = home
        self._journal = Journal(home, writer=True)
        self._head = self._journal.head()
        self.peers = Peers()
        self._unwritten: list[tuple[Peer, Envelope, Message]] = []
        self._cannot_write = False
        self._chores_at = 0.0
        self._decoder = msgspec.msgpack.Decoder(frames.ToHub)
        context = zmq.Context()
        self._local = router(context)
        self._local.bind(home.bus_address())
        self._door = Door(context, home, allowed) if (allowed := keys.allow_list(home)) else None
        sockets = (self._local, self._door.zap, self._door.socket) if self._door else (self._local,)
        self._watched = [(socket, zmq.POLLIN) for socket in sockets]

    def serve(self) -> None:
        while True:
            self._do_chores()
            waiting = self._unwritten or self.peers.any_overrun or self._door
            passing: list[Envelope] = []
            ready = dict(zmq.zmq_poll(self._watched, _RETRY_MS if waiting else -1))
            for socket in (socket for socket, _ in self._watched if socket in ready):
                if self._door and socket is self._door.zap:
                    self._door.answer_zap()
                else:
                    passing += self._receive(socket)
            self._deliver(passing + self._commit())

    def _receive(self, socket: "zmq.Socket[bytes]") -> list[Envelope]:
        """Takes in a group of frames. Returns the messages that are forwarded without being journaled."""
        passing = []
        for _ in range(_GROUP):
            try:
                route = Route(socket, socket.recv(zmq.NOBLOCK))
            except zmq.Again:
                break
            frame, key = self._read_frame(socket)
            peer = self.peers.heard(route)
            if frame is None:
                continue
            if isinstance(frame, frames.Hello):
                self._greet(route, frame.sender, key)
            elif peer is None:
                route.send(frames.Stranger())
            elif not isinstance(frame, frames.Publish):
                self._control(peer, frame)
            elif isinstance(message := _admit(frame.envelope, peer.sender), str):
                self.peers.send(peer, frames.Refused(frame.envelope.id, message))
            elif message.journaled:
                self._unwritten.append((peer, frame.envelope, message))
            else:
                passing.append(frame.envelope)
        return passing

    def _read_frame(self, socket: "zmq.Socket[bytes]") -> tuple[frames.Frame | None, str]:
        """The frame that follows a route, unless it is garbage, and the key of its connection."""
        part = socket.recv(copy=False)
        if part.more:
            socket.recv_multipart()
            return None, ""
        try:
            return self._decoder.decode(part.bytes), "" if socket is self._local else str(part.get("User-Id"))
        except (msgspec.DecodeError, ValueError, RecursionError):
            return None, ""

    def _greet(self, route: Route, sender: str, key: str) -> None:
        if route.socket is self._local or (self._door and self._door.admits(key, sender)):
            self.peers.send(self.peers.add(route, sender, key), frames.Welcome(self._head))
        else:
            self.peers.drop(route)
            route.send(frames.Refused("", f"this host's key is not listed for the sender {sender[:40]!r}"))

    def _control(self, peer: Peer, frame: frames.Frame) -> None:
        if isinstance(frame, frames.Subscribe):
            peer.feed = Feed(frame, self._journal)
        elif isinstance(frame, frames.Credit) and peer.feed:
            peer.feed.add_credit(frame.count)
        elif isinstance(frame, frames.Bye):
            self.peers.drop(peer.route)
        elif isinstance(frame, frames.PutBlob | frames.GetBlob):
            self.peers.send(peer, self._exchange_blob(frame))

    def _exchange_blob(self, frame: frames.PutBlob | frames.GetBlob) -> frames.Frame:
        from common.bus.blobs import Blobs

        blobs = Blobs(self._home)
        if isinstance(frame, frames.GetBlob):
            return frames.Blob(frame.digest, blobs.get(frame.digest))
        try:
            return frames.Blob(blobs.put(frame.data), None)
        except OSError as error:
            return frames.Refused("", f"cannot store a blob: {error.strerror}")

    def _commit(self) -> list[Envelope]:
        """Journal a group with one sync. Returns what is new, to be forwarded."""
        if not self._unwritten:
            return []
        try:
            with self._journal.transaction():
                fresh = [
                    envelope for _, envelope, message in self._unwritten if self._journal.append(envelope, message)
                ]
        except sqlite3.OperationalError as error:
            # Nothing is acknowledged, so nothing is lost. Heartbeats still pass, while the Sentinel makes room.
            if not self._cannot_write:
                with suppress(OSError):
                    print(f"hub: cannot write the journal: {error}", file=sys.stderr)
            self._cannot_write = True
            return []
        for peer, envelope, _ in self._unwritten:
            peer.acks[envelope.id] = envelope.seq
            self._head = max(self._head, envelope.seq)
        self._unwritten, self._cannot_write = [], False
        return fresh

    def _deliver(self, fresh: list[Envelope]) -> None:
        for peer in self.peers.all():
            if peer.acks:
                self.peers.send(peer, frames.Acked(peer.acks))
                peer.acks = {}
            if peer.feed and (delivery := peer.feed.next(fresh, self._head)):
                self.peers.send(peer, delivery)

    def _do_chores(self) -> None:
        if (now := time.monotonic()) < self._chores_at:
            return
        self._chores_at = now + _CHORES_S
        self.peers.sweep(now)
        if door := self._door:
            if not door.bound:
                door.bind()
            door.reload()
            for peer in self.peers.all():
                if peer.key and not door.admits(peer.key, peer.sender):
                    self.peers.drop(peer.route)


def _admit(envelope: Envelope, sender: str) -> Message | str:
    """The message in an envelope, or why it is refused."""
    if envelope.version != VERSION:
        return f"envelope version {envelope.version} is not {VERSION}"
    if (kind := TYPES.get(envelope.type)) is None:
        return f"unknown message type {envelope.type[:40]!r}"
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
