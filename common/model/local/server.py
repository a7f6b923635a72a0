"""OpenAI's chat protocol on loopback, in front of the embedded model."""

import select
import time
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta, Struct

from common.model.types import Turn

MAX_REQUEST_BYTES = 1 << 20

_Stop = Annotated[str, Meta(min_length=1, max_length=256)]
_Limit = Annotated[int, Meta(gt=0)]


class Model(Protocol):
    window_tokens: int
    end_ids: list[int]

    @property
    def encode(self) -> Callable[[Sequence[Turn]], list[int]]: ...

    @property
    def decoder(self) -> Callable[[], Callable[[int], str]]: ...

    def generate(self, ids: list[int], limit: int, temperature: float) -> Generator[list[int], None, None]: ...


class ChatRequest(Struct):
    messages: Annotated[list[Turn], Meta(min_length=1)]
    max_tokens: _Limit | None = None
    max_completion_tokens: _Limit | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    stop: _Stop | Annotated[list[_Stop], Meta(max_length=16)] | None = None
    stream: bool | None = False


class Completion:
    """One reply as it is written."""

    def __init__(self, model: Model, request: ChatRequest) -> None:
        self._model, self._request = model, request
        self._ids = model.encode(request.messages)
        self._written = 0
        self.finish = "length"
        if len(self._ids) >= model.window_tokens:
            raise ValueError(f"the prompt has {len(self._ids)} tokens and the context length is {model.window_tokens}")

    def pieces(self) -> Generator[str, None, None]:
        """The text of each step, which may be empty. What may be the start of a stop sequence is held back."""
        request, room = self._request, self._model.window_tokens - len(self._ids)
        limit = min(request.max_completion_tokens or request.max_tokens or room, room)
        stops = [request.stop] if isinstance(request.stop, str) else request.stop or []
        held = max(map(len, stops), default=1) - 1
        decode, pending = self._model.decoder(), ""
        with closing(self._model.generate(self._ids, limit, request.temperature or 0)) as steps:
            for tokens in steps:
                for token in tokens[: limit - self._written]:
                    self._written += 1
                    pending += "" if token in self._model.end_ids else decode(token)
                    ends = [pending.find(stop) for stop in stops if stop in pending]
                    if ends or token in self._model.end_ids:
                        self.finish = "stop"
                        yield pending[: min(ends, default=None)]
                        return
                safe = max(0, len(pending) - held)
                yield pending[:safe]
                pending = pending[safe:]
        yield pending

    def usage(self) -> dict[str, int]:
        read = len(self._ids)
        return {"prompt_tokens": read, "completion_tokens": self._written, "total_tokens": read + self._written}


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, name: str, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.name = name
        self.model: Model | None = None  # until it has loaded


class _Handler(BaseHTTPRequestHandler):
    server: ChatServer
    disable_nagle_algorithm = True
    timeout = 60

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # hanging up is how a client aborts
            super().handle()

    def do_GET(self) -> None:
        if model := self._admitted(("/health", "/v1/models")):
            entry = {"id": self.server.name, "object": "model", "max_model_len": model.window_tokens}
            self._send(200, {"status": "ok"} if self.path == "/health" else {"object": "list", "data": [entry]})

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            self._refuse(413, f"a request needs a Content-Length of at most {MAX_REQUEST_BYTES}")
            return
        body = self.rfile.read(int(length))
        if not (model := self._admitted(("/v1/chat/completions",))):
            return
        try:
            request = msgspec.json.decode(body, type=ChatRequest)
            completion = Completion(model, request)
        except (ValueError, msgspec.MsgspecError) as error:
            self._refuse(400, str(error))
            return
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": self.server.name}
        (self._stream if request.stream else self._answer)(completion, head)

    def _admitted(self, paths: tuple[str, ...]) -> Model | None:
        # Any web page may send requests to loopback, and may point its own name there.
        if "Origin" in self.headers or self.headers.get("Host", "").split(":")[0] not in ("127.0.0.1", "localhost"):
            self._refuse(403, "this server does not answer browsers")
        elif self.path not in paths:
            self._refuse(404, "no such path")
        elif self.server.model is None:
            self._refuse(503, "the model is loading")
        else:
            return self.server.model
        return None

    def _while_connected(self, completion: Completion) -> Generator[str, None, None]:
        hang_up = select.poll()
        hang_up.register(self.connection, select.POLLRDHUP)
        with closing(completion.pieces()) as pieces:
            for piece in pieces:
                if hang_up.poll(0):
                    raise ConnectionResetError
                yield piece

    def _answer(self, completion: Completion, head: dict[str, Any]) -> None:
        message = {"role": "assistant", "content": "".join(self._while_connected(completion))}
        choice = {"index": 0, "message": message, "finish_reason": completion.finish}
        self._send(200, {**head, "object": "chat.completion", "choices": [choice], "usage": completion.usage()})

    def _stream(self, completion: Completion, head: dict[str, Any]) -> None:
        def event(delta: dict[str, str], finish: str | None = None, usage: dict[str, int] | None = None) -> None:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            chunk = {**head, "object": "chat.completion.chunk", "choices": [choice], "usage": usage}
            self.wfile.write(b"data: " + msgspec.json.encode(chunk) + b"\n\n")

        self._begin(200, "text/event-stream")
        event({"role": "assistant"})
        with closing(self._while_connected(completion)) as pieces:
            for piece in pieces:
                event({"content": piece})  # an empty piece tells the client that work goes on
        event({}, completion.finish, completion.usage())
        self.wfile.write(b"data: [DONE]\n\n")

    def _refuse(self, status: int, message: str) -> None:
        self._send(status, {"error": {"message": message}})

    def _send(self, status: int, body: dict[str, Any]) -> None:
        self._begin(status, "application/json")
        self.wfile.write(msgspec.json.encode(body))

    def _begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
