"""Inside the jail: `bridge.py SOCKET PORT COMMAND...` runs the command, with the meter on that loopback port."""

import socket
import subprocess
import sys
import threading
from contextlib import suppress


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def forward(listener: socket.socket, path: str) -> None:
    while True:
        near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
        far.connect(path)
        for ends in ((near, far), (far, near)):
            threading.Thread(target=pump, args=ends, daemon=True).start()


if __name__ == "__main__":
    server = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    threading.Thread(target=forward, args=(server, sys.argv[1]), daemon=True).start()
    sys.exit(subprocess.call(sys.argv[3:]))
