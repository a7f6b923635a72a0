"""A scripted OpenAI-compatible chat server on loopback.

with ModelServer(["a wrong edit", Say(status=500), "the right edit"]) as model:
    ...  # --model openai/scripted --api-base {model.url}
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHUNK_CHARS = 200


@dataclass(frozen=True)
class Say:
    text: str = ""
    finish: str = "stop"
    delay_s: float = 0  # before the first byte
    drop: bool = False  # close the connection after the text, with no finish_reason
    status: int = 200  # with any other, the text is the error's message
    headers: dict = field(default_factory=dict)
    hang: bool = False  # send the text, if any, and then nothing until the server is closed


class ModelServer:
    """`script` is a reply, a list of them whose last repeats, or a function from the prompt's text to one.

    A reply is a string or a Say. Stop sequences are applied as a real server applies them.
    """

    def __init__(self, script="", *, window=None):
        self.window = window  # what /v1/models reports, as vLLM does
        self.requests = []  # the JSON body of each chat request
        self.headers = []  # and its headers
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self.script = script
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        with self._lock:
            self._script, self._position = script, 0

    @property
    def prompts(self):
        return [_text_of(request) for request in self.requests]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request, headers):
        with self._lock:
            self.requests.append(request)
            self.headers.append(headers)
            reply = self._script
            if isinstance(reply, list):
                reply = reply[min(self._position, len(reply) - 1)]
                self._position += 1
        if callable(reply):
            reply = reply(_text_of(request))
        return Say(reply) if isinstance(reply, str) else reply


def _text_of(request):
    contents = (message["content"] for message in request["messages"])
    return "\n".join(c if isinstance(c, str) else "".join(part["text"] for part in c) for c in contents)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # clients are killed in mid-call on purpose

    def do_GET(self):
        listed = {"id": "scripted", "object": "model", "created": 0, "owned_by": "tests"}
        if self.server.model.window:
            listed["max_model_len"] = self.server.model.window
        self._send(200, {"object": "list", "data": [listed]})

    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self._send(404, {"error": {"message": "no such path"}})
        say = model.answer(request, self.headers)
        self.close_connection = True
        if model.closed.wait(say.delay_s):
            return None
        if say.status != 200:
            return self._send(say.status, {"error": {"message": say.text or "scripted error"}}, say.headers)
        text = say.text
        stops = request.get("stop") or []
        for stop in [stops] if isinstance(stops, str) else stops:
            text = text.partition(stop)[0]
        usage = {"prompt_tokens": len(_text_of(request)) // 4 + 1, "completion_tokens": len(text) // 4 + 1}
        usage["total_tokens"] = sum(usage.values())
        common = {"id": "chatcmpl-1", "created": 0, "model": request["model"]}
        if request.get("stream") and (text or not say.hang):
            self._stream(say, text, common, usage)
        elif not (say.drop or say.hang):
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": say.finish}
            self._send(200, {**common, "object": "chat.completion", "choices": [choice], "usage": usage}, say.headers)
        if say.hang:
            model.closed.wait()
        return None

    def _stream(self, say, text, common, usage):
        def event(**fields):
            self.wfile.write(
                f"data: {json.dumps({**common, 'object': 'chat.completion.chunk', **fields})}\n\n".encode()
            )

        self._begin(200, {"Content-Type": "text/event-stream", **say.headers})
        for start in range(0, len(text), CHUNK_CHARS):
            delta = {"role": "assistant", "content": text[start : start + CHUNK_CHARS]}
            event(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
        if not (say.drop or say.hang):
            event(choices=[{"index": 0, "delta": {}, "finish_reason": say.finish}])
            event(choices=[], usage=usage)
            self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self._begin(status, {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})})
        self.wfile.write(data)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()
