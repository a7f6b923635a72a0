"""Serve an embedded model until SIGTERM: `python -P -m common.model.local HUB_ID --port N`."""

import argparse
import os
import signal
import sys
import threading

from common.errors import QuartetError, SetupError
from common.model.local.prepare import NO_TELEMETRY, prepare
from common.model.local.server import ChatServer


def serve(hub_id: str, port: int) -> None:
    folder = prepare(hub_id)
    try:
        server = ChatServer(hub_id, port)
    except (OSError, OverflowError) as error:
        raise SetupError(f"cannot listen on port {port}: {error}", "choose another with --port") from None
    # There is nothing to save, and a handler written in Python would wait for the step in progress.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(NO_TELEMETRY)  # OpenVINO reports its own import
    from common.model.local.runtime import Runtime

    runtime = server.model = Runtime(folder)
    print(f"Serving {hub_id} at http://127.0.0.1:{server.server_port}/v1", file=sys.stderr, flush=True)
    # In the main thread, so that a fault in the runtime ends the process and is seen by whoever watches it.
    runtime.run()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m common.model.local", description="Serve a model on loopback.")
    parser.add_argument("hub_id", help="a Hugging Face model id, OWNER/NAME")
    parser.add_argument("--port", type=int, required=True, help="0 picks a free one")
    arguments = parser.parse_args()
    try:
        serve(arguments.hub_id, arguments.port)
    except QuartetError as error:
        print(f"error: {error.message}\nhint: {error.hint}", file=sys.stderr)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()
