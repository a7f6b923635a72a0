import os
import signal

import pytest

from common import launch, processes
from common.bus.journal import Journal
from common.home import Home
from tests.support.crew import until


class Box:
    """A crew of its own, seen from the inside."""

    def __init__(self, crew):
        self.crew, self.home = crew, Home(crew.home)

    def configure(self, text):
        self.home.folder()
        self.home.config.write_text(text)

    def up(self, config="", *options):
        self.configure(config)
        self.crew.ok("up", "-d", *options)

    def pid(self, name):
        identity = processes.running(self.home, name)
        return identity and identity.pid

    def kill(self, name):
        os.kill(pid := until(lambda: self.pid(name)), signal.SIGKILL)
        return pid

    def kill_everything(self, spare=()):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in set(self.crew.processes()) - set(spare):
                processes.Identity.of(pid).signal(number)
        until(lambda: set(self.crew.processes()) <= set(spare))

    def health(self):
        return until(lambda: launch.health(self.home))

    def said(self, *types):
        journal = Journal(self.home)
        bodies = [envelope.open().body for envelope in journal.read(types=types)]
        journal.close()
        return bodies


@pytest.fixture
def box(own_crew):
    return Box(own_crew)
