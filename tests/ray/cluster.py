"""A real Ray cluster on loopback addresses."""

import os
import secrets
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.crew import BIN, until

HEAD = "127.0.0.2"
ADDRESS = f"ray://{HEAD}:10001"


def processes():
    """The pid, parent and command line of each process."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            yield int(folder.name), parent, (folder / "cmdline").read_bytes()


def listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Node:
    def __init__(self, folder, token_file, ip, *options, cpus=1, **more):
        folder.mkdir()
        self.cache = folder / "cache"
        env = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(folder), "XDG_CACHE_HOME": str(self.cache)}
        env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token_file), **more}
        command = [BIN / "ray", "start", "--block", "--disable-usage-stats", f"--node-ip-address={ip}", *options]
        command += [f"--num-cpus={cpus}", "--num-gpus=0", "--object-store-memory=100000000"]
        log = folder / "ray.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
        until(lambda: "Ray runtime started" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def family(self):
        """The command lines of all that this node has started."""
        known, found = list(processes()), {self.process.pid: b""}
        while new := {pid: line for pid, parent, line in known if parent in found and pid not in found}:
            found |= new
        return found

    def runs(self, text):
        return any(text.encode() in line for line in self.family().values())

    def kill(self):
        """As a power cut would."""
        for pid in self.family() if self.process.poll() is None else ():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


class Cluster:
    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex() if name != "lo"] == [], "run these through test_ray.py"
        self.folder, self.token_file, self.nodes = folder, folder / "token", []
        self.token_file.write_text(secrets.token_hex(32))
        head = ("--head", "--port=6379", "--include-dashboard=false", "--ray-client-server-port=10001")
        self._start(*head, f"--temp-dir={folder}/t")
        until(lambda: listening(HEAD, 10001))

    def add_node(self, **more):
        return self._start(f"--address={HEAD}:6379", "--dashboard-agent-listen-port=0", **more)

    def _start(self, *options, **more):
        number = len(self.nodes) + 2
        self.nodes.append(Node(self.folder / str(number), self.token_file, f"127.0.0.{number}", *options, **more))
        return self.nodes[-1]
