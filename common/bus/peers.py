"""Who is connected to the hub. ZeroMQ does not say when a peer has gone: only a failed send does."""

import time
from typing import Literal, NamedTuple

import msgspec
import zmq

from common.bus import frames
from common.bus.feed import Feed

_FIRST_PROBE_S = 10


class Route(NamedTuple):
    socket: "zmq.Socket[bytes]"
    id: bytes

    def send(self, frame: frames.Frame) -> Literal["sent", "full", "gone"]:
        try:
            self.socket.send(self.id, zmq.NOBLOCK | zmq.SNDMORE)
            self.socket.send(msgspec.msgpack.encode(frame), zmq.NOBLOCK)
        except zmq.Again:
            return "full"
        except zmq.ZMQError:
            return "gone"
        return "sent"


class Peer:
    def __init__(self, route: Route, sender: str, key: str) -> None:
        self.route, self.sender, self.key = route, sender, key
        self.feed: Feed | None = None
        self.acks: dict[str, int] = {}
        self.heard = True  # since the last sweep
        self.probe_gap_s, self.probe_at = 0.0, time.monotonic()


class Peers:
    def __init__(self) -> None:
        self._peers: dict[Route, Peer] = {}
        self._overrun: set[Route] = set()

    @property
    def any_overrun(self) -> bool:
        return bool(self._overrun)

    def all(self) -> list[Peer]:
        return list(self._peers.values())

    def add(self, route: Route, sender: str, key: str) -> Peer:
        self._overrun.discard(route)
        peer = self._peers[route] = Peer(route, sender, key)
        return peer

    def heard(self, route: Route) -> Peer | None:
        if peer := self._peers.get(route):
            peer.heard = True
        return peer

    def drop(self, route: Route) -> None:
        self._peers.pop(route, None)

    def send(self, peer: Peer, frame: frames.Frame) -> None:
        if peer.route in self._peers and (outcome := peer.route.send(frame)) != "sent":
            self.drop(peer.route)
            if outcome == "full":
                self._overrun.add(peer.route)

    def sweep(self, now: float) -> None:
        # One that stopped reading has missed a frame. Told so, it says hello and resumes from its own place.
        self._overrun = {route for route in self._overrun if route.send(frames.Stranger()) == "full"}
        for peer in self.all():
            if peer.heard:
                peer.heard, peer.probe_gap_s, peer.probe_at = False, _FIRST_PROBE_S, now + _FIRST_PROBE_S
            elif now >= peer.probe_at:
                # The gap doubles, so that probes never fill the queue of a peer that is merely quiet.
                peer.probe_gap_s *= 2
                peer.probe_at = now + peer.probe_gap_s
                self.send(peer, frames.Acked({}))
