"""Each provider's own protocol, against small imitations on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from common.errors import SetupError, Unavailable
from common.model.client import Patience, complete, window_tokens
from common.model.providers import is_small
from common.model.types import ModelSpec, Prompt, Turn
from tests.support.model_server import ModelServer

PROMPT = Prompt((Turn("system", "Be brief."), Turn("user", "Fix f.")), 100, 0.5, stop=("END",), prefill="def ")
QUICK = Patience(backoff_s=(0,))
SHOWN = {"general.architecture": "llama", "llama.context_length": 8192, "general.parameter_count": 1_700_000_000}


class Imitation(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, text = 200, json.dumps({"model_info": SHOWN})
        if self.path != "/api/show":
            self.server.seen.append(body)
            status, text = self.server.status, "".join(self.server.events)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def server(monkeypatch):
    for provider in ("ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "test-key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Imitation) as imitation:
        imitation.seen, imitation.status = [], 200
        imitation.url = f"http://127.0.0.1:{imitation.server_port}"
        threading.Thread(target=imitation.serve_forever, args=(0.02,)).start()
        yield imitation
        imitation.shutdown()


def anthropic(cut):
    usage = {"input_tokens": 100, "output_tokens": 1, "cache_read_input_tokens": 900}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    ending = {"stop_reason": "max_tokens" if cut else "end_turn"}
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "f()"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]
    lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return ["".join(lines[:4]), "".join(lines[4:])]


def gemini(cut):
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 5, "thoughtsTokenCount": 15, "totalTokenCount": 1020}
    last = {"content": {"role": "model", "parts": [{"text": ")"}]}, "finishReason": "MAX_TOKENS" if cut else "STOP"}
    events = [
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "f("}]}}]},
        {"candidates": [last], "usageMetadata": usage},
    ]
    return [f"data: {json.dumps(event)}\r\n\r\n" for event in events]


def ollama(cut):
    ending = {"done_reason": "length" if cut else "stop", "prompt_eval_count": 1000, "eval_count": 20}
    events = [
        {"message": {"role": "assistant", "content": "f()"}, "done": False},
        {"message": {"role": "assistant", "content": ""}, "done": True, **ending},
    ]
    return [json.dumps(event) + "\n" for event in events]


STREAMS = {"anthropic/claude-sonnet-4-5": anthropic, "gemini/gemini-2.5-flash": gemini, "ollama/mine": ollama}
each_provider = pytest.mark.parametrize("name", STREAMS)


def ask(server, name, cut=False):
    server.events = STREAMS[name](cut)
    return complete(ModelSpec(name, server.url), PROMPT, patience=QUICK)


@each_provider
@pytest.mark.parametrize("cut", [False, True])
def test_a8_text_finish_and_usage_are_read(server, name, cut):
    reply = ask(server, name, cut)
    assert reply.text == ("def f()" if name.startswith("ollama") else "f()")
    assert (reply.finish, reply.prompt_tokens, reply.reply_tokens) == ("length" if cut else "stop", 1000, 20)
    assert (reply.cost_usd == 0) == name.startswith("ollama")


@each_provider
def test_a8_a_dropped_stream_is_never_a_reply(server, name):
    server.events = STREAMS[name](False)[:1]
    with pytest.raises(Unavailable, match="2 tries"):
        complete(ModelSpec(name, server.url), PROMPT, patience=QUICK)


@each_provider
@pytest.mark.parametrize(("status", "tries"), [(401, 1), (404, 1), (429, 2), (500, 2)])
def test_a9_the_sdk_adds_no_retries_of_its_own(server, name, status, tries):
    server.status, server.events = status, [json.dumps({"error": {"code": status, "message": "no"}})]
    with pytest.raises(Unavailable, match=f"answered {status}"):
        complete(ModelSpec(name, server.url), PROMPT, patience=QUICK)
    assert len(server.seen) == tries


def test_anthropic_caches_the_stable_prefix_and_the_discount_is_counted(server):
    reply = ask(server, "anthropic/claude-sonnet-4-5")
    assert server.seen[0]["system"] == [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    assert server.seen[0]["messages"] == [{"role": "user", "content": "Fix f."}]
    assert reply.cost_usd == pytest.approx(100 * 3e-6 + 900 * 0.3e-6 + 20 * 15e-6)


def test_ollama_is_told_the_window_and_forbidden_to_cut(server):
    ask(server, "ollama/mine")
    request = server.seen[0]
    assert (request["truncate"], request["shift"]) == (False, False)
    options = {"num_ctx": 8192, "num_predict": 100, "repeat_penalty": 1.0, "stop": ["END"], "temperature": 0.5}
    assert request["options"] == options
    assert window_tokens(ModelSpec("ollama/mine", server.url + "/v1")) == 8192
    assert is_small(ModelSpec("ollama/mine", server.url))


def test_ollama_refusing_a_long_prompt_names_the_option(server):
    server.status, server.events = 400, ['{"error": "the input length exceeds the context length"}']
    with pytest.raises(SetupError, match="does not fit"):
        complete(ModelSpec("ollama/mine", server.url), PROMPT)


def test_openrouter_gets_its_own_key_and_the_whole_name(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "test-key")
    with ModelServer("ok") as server:
        assert complete(ModelSpec("openrouter/anthropic/claude-sonnet-4.5", server.url), PROMPT).cost_usd > 0
    assert server.requests[0]["model"] == "anthropic/claude-sonnet-4.5"
    assert server.headers[0]["Authorization"] == "Bearer test-key"
