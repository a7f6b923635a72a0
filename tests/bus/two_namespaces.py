"""A hub and a tier in two new network namespaces, with the link cut for a while: `python -m ... SECONDS`."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import zmq

from common.bus.client import Bus
from common.bus.journal import Journal
from common.errors import SetupError
from common.home import Home
from common.messages.scout import SearchEnded
from tests.bus.hubs import HubProcess
from tests.support.crew import Crew

CLONE_NEWNET = 0x40000000


def ip(command, inside=None):
    subprocess.run([*(["nsenter", "-t", str(inside), "-n"] if inside else []), "ip", *command.split()], check=True)


def scenario(root, cut_s):
    first, second = Crew(root / "first"), Crew(root / "second")
    address = ("--address", "tcp://10.9.0.1:7470")
    (root / "ticket").write_text(first.ok("keys", "add", "attic", "--tier", "scout", *address))
    second.ok("keys", "join", root / "ticket")
    hub = HubProcess(first.home)
    try:
        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0  # the hub stays behind, in the first one
        ip(f"link add name near type veth peer name far netns {hub.process.pid}")
        for command in ("addr add 10.9.0.1/24 dev far", "link set far up"):
            ip(command, inside=hub.process.pid)
        for command in ("addr add 10.9.0.2/24 dev near", "link set near up"):
            ip(command)
        return talk(hub, Home(second.home), cut_s) | {"stranger": knock(Home(second.home))}
    finally:
        hub.kill()


def talk(hub, home, cut_s):
    heard, expected = [], [str(number) for number in range(3000)]
    with Bus(home, "scout") as bus:
        bus.subscribe()
        for text in expected:
            if text == "1000":
                bus.flush()
                ip("link set far down", inside=hub.process.pid)
            if text == "2000":
                healed_at = time.monotonic() + cut_s
                while time.monotonic() < healed_at:
                    heard += bus.receive(0.1)
                held_back = bus.unacked
                ip("link set far up", inside=hub.process.pid)
            bus.post(SearchEnded(search=text))
        while len(heard) < len(expected):
            heard += bus.receive()
    journaled = [envelope.open().body.search for envelope in Journal(hub.home).read()]
    in_order = journaled == [event.body.search for event in heard] == expected
    return {"journaled": len(journaled), "heard": len(heard), "in_order": in_order, "held_back": held_back}


def knock(home):
    path, (public, secret) = home.root / "keys/link.json", zmq.curve_keypair()
    unlisted = {"public_key": public.decode(), "secret_key": secret.decode()}
    path.write_text(json.dumps(json.loads(path.read_text()) | unlisted))
    try:
        with Bus(home, "scout") as bus:
            return bus.publish(SearchEnded(search="stranger"))
    except SetupError:
        return "refused"


if __name__ == "__main__":
    if sys.argv[-1] != "inside":
        os.execvp("unshare", ["unshare", "-rn", sys.executable, "-m", __spec__.name, sys.argv[1], "inside"])
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(scenario(Path(folder), float(sys.argv[1]))))
