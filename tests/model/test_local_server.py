"""The embedded server's protocol, in front of a model whose tokens are characters."""

import json
import socket
import threading

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.errors import SetupError
from common.model.client import complete, window_tokens
from common.model.local.prepare import check_supported
from common.model.local.server import ChatRequest, ChatServer, Completion
from common.model.local.store import model_dir
from common.model.types import ModelSpec, Prompt, Turn

HELLO = {"messages": [{"role": "user", "content": "hi"}]}


class Spelling:
    window_tokens = 50

    def __init__(self, steps):
        self.steps, self.end_ids = steps, [0]
        self.started, self.closed = threading.Event(), threading.Event()

    def encode(self, turns):
        return [ord(character) for turn in turns for character in turn.content]

    def decoder(self):
        return chr

    def generate(self, ids, limit, temperature):
        self.started.set()
        try:
            yield from ([ord(character) for character in step] for step in self.steps)
        finally:
            self.closed.set()


@pytest.fixture
def server():
    with ChatServer("owner/name", 0) as chat:
        chat.model = Spelling(["x)", "", ": pass\0"])
        chat.url = f"http://127.0.0.1:{chat.server_port}"
        threading.Thread(target=chat.serve_forever, args=(0.02,)).start()
        yield chat
        chat.shutdown()


def ask(server, text, limit=20):
    return complete(
        ModelSpec("local/owner/name", server.url + "/v1"), Prompt((Turn("user", text),), limit, prefill="f(")
    )


def test_the_client_and_the_server_agree(server):
    reply = ask(server, "hi")
    assert (reply.text, reply.finish, reply.prompt_tokens, reply.reply_tokens) == ("f(x): pass", "stop", 4, 9)
    assert (ask(server, "hi", 3).text, ask(server, "hi", 3).finish) == ("f(x):", "length")
    assert ask(server, "h" * 46).text == "f(x)"
    assert window_tokens(ModelSpec("openai/any", server.url + "/v1")) == 50
    whole = httpx.post(server.url + "/v1/chat/completions", json=HELLO).json()
    assert whole["choices"][0]["message"]["content"] == "x): pass"


def test_a_long_prompt_is_refused_and_not_cut(server):
    with pytest.raises(SetupError, match="62 tokens and the context length is 50"):
        ask(server, "h" * 60)


def test_health_follows_loading(server):
    assert httpx.get(server.url + "/health").status_code == 200
    server.model = None
    assert httpx.get(server.url + "/health").status_code == 503


@pytest.mark.parametrize("headers", [{"Origin": "https://example.com"}, {"Host": "example.com"}])
def test_browsers_are_refused(server, headers):
    assert httpx.post(server.url + "/v1/chat/completions", json=HELLO, headers=headers).status_code == 403


@pytest.mark.parametrize("body", [b"{", b"\xff", b'{"messages": []}', json.dumps(HELLO | {"max_tokens": 0}).encode()])
def test_a_malformed_request_is_a_400(server, body):
    assert httpx.post(server.url + "/v1/chat/completions", content=body).status_code == 400


@pytest.mark.parametrize("stream", [True, False])
def test_hanging_up_stops_the_model(server, stream):
    server.model.steps = iter(str, None)  # reads its prompt for ever
    body = json.dumps(HELLO | {"stream": stream})
    with socket.create_connection(server.server_address) as client:
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        assert server.model.started.wait(30)
    assert server.model.closed.wait(30)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab", max_size=4), max_size=8), st.text("ab", min_size=1, max_size=4))
def test_a_stop_sequence_holds_however_the_text_is_divided(steps, stop):
    completion = Completion(Spelling(steps), ChatRequest([Turn("user", "hi")], stop=stop))
    before, found, _ = "".join(steps).partition(stop)
    assert "".join(completion.pieces()) == before
    assert completion.finish == ("stop" if found else "length")


@pytest.mark.parametrize("hub_id", ["name", "../name", "owner/../x", "/etc/passwd", "a--b/c", "owner/name\n"])
def test_an_id_cannot_name_another_folder(hub_id):
    with pytest.raises(SetupError, match="not a Hugging Face model id"):
        model_dir(hub_id)


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ({"model_type": "gpt2"}, "architecture"),
        ({"model_type": "llama", "rope_scaling": {"rope_type": "llama3"}}, "position encoding"),
        ({"model_type": "llama", "rope_scaling": {"type": "linear"}}, "position encoding"),
        ({"model_type": "llama"}, "no chat template"),
    ],
)
def test_a_model_that_would_write_nonsense_is_refused(tmp_path, config, fault):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(SetupError, match=fault):
        check_supported("owner/name", tmp_path)
