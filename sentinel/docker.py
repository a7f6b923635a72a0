"""The Docker Engine's API, for the containers that the operator names. It can block, so it runs as an errand."""

import json
import socket
import time
from collections.abc import Sequence
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from common.settings.sentinel import SentinelSettings
from sentinel import ledger
from sentinel.readings import DockerReading


class Docker:
    def __init__(self, socket_path: str) -> None:
        self._socket_path = socket_path

    def is_down(self, name: str) -> bool:
        status, body = self._request("GET", f"/containers/{name}/json")
        if status == 404:
            return True
        state = body["State"]
        return not state["Running"] or (state.get("Health") or {}).get("Status") == "unhealthy"

    def layers_mb(self) -> float:
        usage = self._request("GET", "/system/df?type=image", timeout_s=20)[1]
        # API 1.52 moved the figure.
        size = usage["LayersSize"] if "LayersSize" in usage else usage["ImageUsage"].get("TotalSize", 0)
        return float(size) / (1 << 20)

    def restart(self, name: str) -> None:
        self._request("POST", f"/containers/{name}/restart", timeout_s=60)

    def _request(self, method: str, path: str, timeout_s: float = 3) -> tuple[int, Any]:
        # An engine refuses versions that are too old as well as too new, so it is asked for its own each time.
        version = self._exchange("GET", "/version", timeout_s)[1]["ApiVersion"]
        return self._exchange(method, f"/v{version}{path}", timeout_s)

    def _exchange(self, method: str, path: str, timeout_s: float) -> tuple[int, Any]:
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(timeout_s)
            line.connect(self._socket_path)
            connection = HTTPConnection("docker")
            connection.sock = line
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, json.loads(response.read() or b"{}")


_UNKNOWN = (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError)


def watch(settings: SentinelSettings, path: Path) -> None:
    docker, layers_mb, layers_due = Docker(settings.docker_socket), None, 0.0
    while True:
        if time.monotonic() >= layers_due:
            layers_due = time.monotonic() + 2 * settings.slow_s
            try:
                layers_mb = docker.layers_mb()
            except _UNKNOWN:
                layers_mb = None
        try:
            down = [name for name in settings.containers if docker.is_down(name)]
        except _UNKNOWN:
            down = None
        ledger.save(path, DockerReading(time.time(), down, layers_mb), durable=False)
        time.sleep(settings.idle_s)


def restart(socket_path: str, names: Sequence[str]) -> None:
    for name in names:
        try:
            Docker(socket_path).restart(name)
        except _UNKNOWN as error:
            print(f"sentinel: cannot restart the container {name}: {error}", flush=True)
