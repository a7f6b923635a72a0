"""A real hub process, and messages to send through it."""

import os
import subprocess
import sys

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


def steer(number):
    return Steered(task="t", target="t", text=str(number))


def take(bus, count):
    texts = []
    while len(texts) < count:
        texts += [event.body.text for event in bus.receive(5)]
    return texts
