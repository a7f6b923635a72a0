"""A proxy between every tool and the one server, so that all get the same limits and their tokens are counted alike."""

import http.client
import json
import re
import select
import socket
import socketserver
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import urlsplit

from common.errors import SetupError
from common.model.discovery import window_tokens
from common.model.providers import api_key, base_url, split
from common.model.tokens import count_tokens
from common.model.types import ModelSpec

# Hosted models are reached as OpenAI-compatible servers, the one dialect that all four tools speak.
_HOSTED = {
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_CHAT_PATHS = ("/api/chat", "/chat/completions")
# Code that a model wrote can reach the meter, so it passes on nothing that could change the server.
_OTHER_PATHS = ("/", "/api/show", "/api/tags", "/api/version", "/models")
_PROMPT_TOKENS = re.compile(rb'"(?:prompt_tokens|prompt_eval_count)": ?(\d+)')
_REPLY_TOKENS = re.compile(rb'"(?:completion_tokens|eval_count)": ?(\d+)')


@dataclass
class Spent:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0


class Meter:
    def __init__(self, model: ModelSpec, reply_tokens: int) -> None:
        self.provider, self.name = split(model)
        upstream = base_url(model) or _HOSTED.get(self.provider)
        if not upstream or self.provider == "local":
            raise SetupError(
                f"the tools cannot share {model.name}", "serve it with Ollama, and give --model ollama/NAME"
            )
        self.upstream = urlsplit(upstream.rstrip("/"))
        self.key = api_key(model)
        self.window_tokens = window_tokens(model)
        self.reply_tokens = reply_tokens
        self._spent = Spent()
        self._open_calls = 0
        self._quiet = threading.Condition()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self.socket_path = Path(self._stack.enter_context(tempfile.TemporaryDirectory()), "meter")
        on_port = ThreadingHTTPServer(("127.0.0.1", 0), _Relay)
        on_file = socketserver.ThreadingUnixStreamServer(str(self.socket_path), _Relay)
        for server in (on_port, on_file):
            vars(server).update(meter=self, daemon_threads=True)
            self._stack.enter_context(server)
            self._stack.callback(server.shutdown)
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.port = on_port.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def is_ollama(self) -> bool:
        return self.provider == "ollama"

    @property
    def spec(self) -> ModelSpec:
        """The model as the tools see it."""
        return ModelSpec(f"{'ollama' if self.is_ollama else 'openai'}/{self.name}", self.url, self.window_tokens)

    def take(self) -> Spent:
        """What was spent since the last time, once the calls in flight have ended."""
        with self._quiet:
            self._quiet.wait_for(lambda: not self._open_calls, timeout=30)
            spent, self._spent = self._spent, Spent()
        return spent

    def level(self, body: dict[str, Any]) -> None:
        """The same cap on replies for all. On Ollama also one window, as a change reloads the model, and no penalty."""
        if self.is_ollama:
            options = body["options"] = body.get("options") or {}
            asked = options.get("num_predict") or self.reply_tokens
            options |= {
                "num_predict": min(asked, self.reply_tokens),
                "num_ctx": self.window_tokens,
                "repeat_penalty": 1,
            }
            return
        asked = body.pop("max_completion_tokens", None) or body.pop("max_tokens", None) or self.reply_tokens
        is_openai = self.upstream.geturl() == _HOSTED["openai"]
        body["max_completion_tokens" if is_openai else "max_tokens"] = min(asked, self.reply_tokens)
        if body.get("stream"):
            body["stream_options"] = {"include_usage": True}

    def began(self) -> None:
        with self._quiet:
            self._open_calls += 1

    def ended(self, body: dict[str, Any], answer: bytes) -> None:
        """A call that was cut off reports nothing; its prompt is then estimated, and each chunk is a token."""
        prompt, reply = _PROMPT_TOKENS.findall(answer), _REPLY_TOKENS.findall(answer)
        with self._quiet:
            self._spent.calls += 1
            estimate = count_tokens("".join(str(each.get("content")) for each in body.get("messages", ())))
            self._spent.prompt_tokens += int(prompt[-1]) if prompt else estimate
            self._spent.reply_tokens += int(reply[-1]) if reply else answer.count(b'"content"')
            self._open_calls -= 1
            self._quiet.notify_all()


class _Relay(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        meter = cast(Meter, vars(self.server)["meter"])
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path in _OTHER_PATHS:
            self._relay(meter, content)
        elif self.path in _CHAT_PATHS:
            meter.level(body := json.loads(content))
            meter.began()
            meter.ended(body, self._relay(meter, json.dumps(body).encode()))
        else:
            self.send_error(404)

    do_POST = do_GET

    def _relay(self, meter: Meter, content: bytes) -> bytes:
        kind = http.client.HTTPSConnection if meter.upstream.scheme == "https" else http.client.HTTPConnection
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {meter.key}"} if meter.key else {})
        answer = bytearray()
        with closing(kind(meter.upstream.netloc)) as server, suppress(OSError, http.client.HTTPException):
            server.request(self.command, meter.upstream.path + self.path, content or None, headers)
            threading.Thread(target=_hang_up_with, args=(self.connection, server.sock), daemon=True).start()
            response = server.getresponse()
            self.send_response(response.status)
            self.send_header("content-type", response.getheader("content-type", ""))
            self.end_headers()
            while chunk := response.read1():
                answer += chunk
                self.wfile.write(chunk)
        return bytes(answer)


def _hang_up_with(tool: socket.socket, server: socket.socket) -> None:
    """A tool that is stopped must not leave the server working into the next tool's time."""
    with suppress(OSError, ValueError):
        while not select.select([tool], [], [], 0.2)[0]:
            pass
        server.shutdown(socket.SHUT_RDWR)
