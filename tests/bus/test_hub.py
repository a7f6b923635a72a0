import random
import resource
import time

import msgspec
import pytest
import zmq

from common.bus import frames
from common.bus.client import Bus
from common.bus.door import router
from common.bus.peers import Peers, Route
from common.errors import QuartetError
from common.messages.envelope import seal
from common.messages.sentinel import Probe
from tests.bus.hubs import steer, take
from tests.support.crew import until


def test_a_late_subscriber_reads_from_a_sequence_number(hub):
    with Bus(hub.home, "person") as writer, Bus(hub.home, "person") as reader:
        for number in range(2000):
            writer.post(steer(number))
        writer.flush()
        reader.subscribe(100)
        assert take(reader, 1900) == [str(number) for number in range(100, 2000)]


def test_a_repeated_key_is_journaled_once(hub):
    with Bus(hub.home, "person") as bus:
        assert [bus.publish(steer(0), key=key) for key in "aba"] == [1, 2, 1]


def test_a_tier_cannot_send_another_tiers_message(hub):
    with Bus(hub.home, "scout") as bus, pytest.raises(QuartetError, match="scout may not send Steered"):
        bus.publish(steer(0))


def test_killing_the_hub_loses_and_reorders_nothing(hub):
    with Bus(hub.home, "person") as writer, Bus(hub.home, "person") as reader:
        reader.subscribe()
        for number in range(3000):
            writer.post(steer(number))
            if number % 1000 == 500:
                writer.flush(leave=200)
                hub.kill()
                hub.start()
        writer.flush()
        assert take(reader, 3000) == [str(number) for number in range(3000)]


def raw_peer(hub, *first):
    socket = zmq.Context.instance().socket(zmq.DEALER)
    socket.linger, socket.rcvtimeo = 0, 30_000
    socket.connect(hub.home.bus_address())
    for frame in first:
        socket.send(msgspec.msgpack.encode(frame))
    return socket


def test_d9_garbage_and_an_oversized_frame_harm_nobody(hub):
    good, chance = msgspec.msgpack.encode(frames.Publish(seal(Probe(), "p"))), random.Random(9)
    with Bus(hub.home, "person") as bus, raw_peer(hub, frames.Hello("sentinel")) as noisy:
        bus.subscribe(task="t")
        for number in range(500):
            at = chance.randrange(len(good))
            noisy.send(good[:at] + chance.randbytes(1) + good[at + 1 :])
            noisy.send_multipart([chance.randbytes(chance.randrange(40)) for _ in range(1 + number % 3)])
            bus.post(steer(number))
        noisy.send(b"\x91" * 100_000)
        noisy.send(bytes(frames.MAX_FRAME_BYTES + 1))
        with pytest.raises(QuartetError, match="over 16 MiB"):
            bus.post(steer("x" * frames.MAX_FRAME_BYTES))
        bus.publish(steer(500))
        assert take(bus, 501) == [str(number) for number in range(501)]
    assert hub.process.poll() is None


def test_d9_a_subscriber_that_never_reads_holds_up_nobody_and_misses_nothing(hub):
    with Bus(hub.home, "person") as writer, Bus(hub.home, "person") as stuck, Bus(hub.home, "person") as reader:
        for bus in (stuck, reader):
            bus.subscribe()
            bus.head()
        for number in range(5000):
            writer.post(steer(number))
        writer.flush()
        assert take(reader, 5000) == take(stuck, 5000) == [str(number) for number in range(5000)]


def test_d8_a_journal_that_cannot_grow_acknowledges_nothing_and_loses_nothing(hub):
    with Bus(hub.home, "person") as writer, Bus(hub.home, "sentinel") as sentinel:
        writer.publish(steer(0))
        resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        writer.post(steer(1))
        sentinel.subscribe(types=[Probe])
        for _ in range(3):
            until(lambda: sentinel.post(Probe()) or sentinel.receive(0.1))
        writer.receive(0.1)
        assert writer.unacked == 1
        resource.prlimit(hub.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert writer.publish(steer(2)) == 3


def test_a_peer_that_died_in_silence_is_forgotten_and_a_quiet_one_is_kept():
    peers = Peers()
    with zmq.Context() as context, router(context) as socket, context.socket(zmq.DEALER) as quiet:
        socket.bind("inproc://hub")
        with context.socket(zmq.DEALER) as doomed:
            for name, peer in (("quiet", quiet), ("doomed", doomed)):
                peer.connect("inproc://hub")
                peer.send(b"")
                peers.add(Route(socket, socket.recv_multipart()[0]), name, "")
        time.sleep(0.1)
        for hour in range(24 * 365):
            socket.poll(0)
            peers.sweep(hour * 3600)
        assert [peer.sender for peer in peers.all()] == ["quiet"]
