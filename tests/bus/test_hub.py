import os
import subprocess
import sys

import pytest

from common.bus.client import Bus
from common.errors import QuartetError
from common.home import Home
from common.messages.person import Steered


class HubProcess:
    def __init__(self, root):
        self.home = Home(root)
        self.start()

    def start(self):
        env = {**os.environ, "QUARTET_HOME": str(self.home.root)}
        self.process = subprocess.Popen([sys.executable, "-P", "-m", "common.bus.hub"], env=env)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def hub(tmp_path):
    hub = HubProcess(tmp_path / ("deep" * 30))
    yield hub
    hub.kill()


def steer(number):
    return Steered(task="t", target="t", text=str(number))


def take(bus, count):
    texts = []
    while len(texts) < count:
        texts += [event.body.text for event in bus.receive(5)]
    return texts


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
