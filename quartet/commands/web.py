"""`quartet web`."""

import argparse
import secrets
import socket

from common.errors import SetupError
from common.home import Home
from quartet.terminal import note, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: any free one)")


def run(args: argparse.Namespace) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", args.port))
    except (OSError, OverflowError) as error:
        raise SetupError(f"cannot listen on port {args.port}: {error}", "choose another, or leave out --port") from None
    from quartet.web.server import serve

    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    url = f"http://127.0.0.1:{port}/{token}/"
    note("Open this address. Whoever has it can run work as you. Ctrl-C ends the page, and leaves tasks running.")
    if args.json:
        show_json({"url": url, "port": port, "token": token})
    else:
        show(url)
    serve(Home(), listener, token)
    return 0
