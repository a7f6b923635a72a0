"""A web server on loopback, and feeds to serve from it."""

import threading
import time
from dataclasses import dataclass, field
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


@dataclass
class Reply:
    body: str | bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay_s: float = 0
    drip_s: float = 0  # between bytes


class Hit(NamedTuple):
    target: str
    headers: dict
    time: float


def rss(*items, title="News"):
    """Each item is a title, or a title and an HTML body. Its link is /N."""
    pairs = [(item, "") if isinstance(item, str) else item for item in items]
    entries = "".join(
        f"<item><title>{escape(name)}</title><link>/{number}</link><description>{escape(body)}</description></item>"
        for number, (name, body) in enumerate(pairs)
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>{title}</title>{entries}</channel></rss>'


class Site(ThreadingHTTPServer):
    """`routes` maps a path to a body, a Reply, or a function from the Hit to either. It also stands in for a proxy."""

    request_queue_size = 128

    def __init__(self, routes=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = dict(routes or {})
        self.hits = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that hangs up is what several tests want."""

    @property
    def pages(self):
        return [hit for hit in self.hits if not hit.target.endswith("/robots.txt")]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hit = Hit(self.path, {name.lower(): value for name, value in self.headers.items()}, time.time())
        self.server.hits.append(hit)
        reply = self.server.routes.get(urlsplit(self.path).path, Reply(status=404))
        reply = reply(hit) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        time.sleep(reply.delay_s)
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in body] if reply.drip_s else [body]:
            self.wfile.write(piece)
            time.sleep(reply.drip_s)

    def log_message(self, *_):
        pass
