import socket
import subprocess
import sys

import pytest

from common.errors import SetupError, Unavailable
from common.model.client import Patience, complete, window_tokens
from common.model.types import ModelSpec, Prompt, Turn
from tests.support.model_server import ModelServer, Say

PROMPT = Prompt((Turn("system", "Be brief."), Turn("user", "Fix f.")), 100, temperature=0.5, prefill="def f(")
QUICK = Patience(backoff_s=(0, 0, 0))


def ask(server, prompt=PROMPT, name="openai/scripted", patience=QUICK, **options):
    return complete(ModelSpec(name, server.url), prompt, patience=patience, **options)


def test_a_reply_is_streamed_and_counted_by_the_server():
    pieces = []
    with ModelServer("é" * 450) as server:
        reply = ask(server, on_text=pieces.append)
    assert len(pieces) == 3
    assert "".join(pieces) == reply.text == "é" * 450
    assert (reply.finish, reply.prompt_tokens, reply.reply_tokens, reply.cost_usd) == ("stop", 5, 113, 0)
    assert server.requests[0]["max_tokens"] == 100
    assert [message["role"] for message in server.requests[0]["messages"]] == ["system", "user"]


def test_the_embedded_model_continues_the_prefill_and_is_sent_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with ModelServer("x): pass") as server:
        assert ask(server, name="local/owner/name").text == "def f(x): pass"
    assert server.requests[0]["messages"][-1] == {"role": "assistant", "content": "def f("}
    assert "sk-secret" not in str(server.headers[0])


def test_a_prompt_for_this_machine_does_not_go_to_the_proxy(monkeypatch):
    with ModelServer("direct") as server, ModelServer("proxied") as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert ask(server).text == "direct"


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_a8_a_reply_that_was_cut_off_says_so(finish):
    with ModelServer(Say("def f(): pass", finish=finish)) as server:
        assert ask(server).finish == "length"


def test_a8_a_dropped_stream_is_asked_for_again_and_still_counted():
    with ModelServer([Say("def f(): pass", drop=True), "whole"]) as server:
        reply, undisturbed = ask(server), ask(server)
    assert reply.text == "whole"
    assert reply.prompt_tokens == 2 * undisturbed.prompt_tokens
    assert reply.reply_tokens > undisturbed.reply_tokens


@pytest.mark.parametrize("say", [Say("def f(): pass", drop=True), Say(status=500), Say(status=429), Say(status=529)])
def test_a9_a_fault_that_lasts_gets_four_tries(say):
    with ModelServer(say) as server, pytest.raises(Unavailable, match="4 tries"):
        ask(server)
    assert len(server.requests) == 4


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a9_a_refusal_is_final_and_does_not_quote_the_key(status, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret\r\n")
    with ModelServer(Say("Bad: sk-secret\x1b[2J", status=status)) as server, pytest.raises(Unavailable) as raised:
        ask(server)
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer sk-secret"]
    assert raised.value.message.endswith(f"answered {status}: Bad: [key] [2J")
    assert raised.value.__context__ is None


def test_a9_retry_after_is_waited_for(monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    with ModelServer([Say(status=429, headers={"Retry-After": "7"}), "ok"]) as server:
        assert ask(server).text == "ok"
    assert pauses == [7]


@pytest.mark.parametrize("until", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a9_a_rate_limit_of_hours_is_not_waited_for(until):
    with ModelServer(Say(status=429, headers={"Retry-After": until})) as server, pytest.raises(Unavailable):
        ask(server)
    assert len(server.requests) == 1


@pytest.mark.parametrize("begun", ["", "def f"])
def test_a9_silence_ends(begun):
    patience = Patience(first_byte_s=0.5, between_tokens_s=0.1, backoff_s=(0, 0, 0))
    with ModelServer(Say(begun, hang=True)) as server, pytest.raises(Unavailable, match=r"nothing came .*2 tries"):
        ask(server, patience=patience)


def test_a_server_that_is_down_is_unavailable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable) as raised:
            complete(ModelSpec("openai/x", f"http://me:pw@127.0.0.1:{unused.getsockname()[1]}"), PROMPT, None, QUICK)
    assert "--api-base" in raised.value.hint
    assert "pw" not in raised.value.message


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is 4096 tokens. Reduce max_tokens.",
        "prompt is too long: 9000 tokens > 8192 maximum",
        "the request exceeds the available context size",
    ],
)
def test_a_prompt_that_does_not_fit_names_the_option(words):
    with ModelServer(Say(words, status=400)) as server, pytest.raises(SetupError) as raised:
        ask(server)
    assert "--context-tokens" in raised.value.hint
    assert len(server.requests) == 1


def test_a_server_that_read_only_a_part_of_the_prompt_is_caught():
    # The scripted server counts four characters to a token, and so reports 2048 for these 8190 digits.
    with ModelServer("ok") as server, pytest.raises(SetupError, match="read only 2048"):
        ask(server, Prompt((Turn("user", "1" * 8190),), 10))


def test_a_reasoning_model_is_asked_again_without_what_it_refuses():
    refusals = [Say(f"Unsupported parameter: '{name}'", status=400) for name in ("max_tokens", "temperature", "stop")]
    with ModelServer([*refusals, Say("code END chatter", finish="length")]) as server:
        reply = ask(server, Prompt(PROMPT.turns, 100, temperature=0.5, stop=(" END",)))
    assert (reply.text, reply.finish) == ("code", "stop")
    assert server.requests[-1]["max_completion_tokens"] == 100
    assert not {"max_tokens", "temperature", "stop"} & server.requests[-1].keys()


def test_a_paid_model_behind_a_gateway_is_priced():
    with ModelServer("ok") as server:
        assert ask(server, name="openai/gpt-4o").cost_usd == pytest.approx(5 * 2.5e-6 + 1 * 10e-6)


def test_the_window_is_the_users_then_the_servers_then_32k():
    with ModelServer(window=6000) as telling, ModelServer() as mute:
        assert window_tokens(ModelSpec("openai/x", telling.url, 500)) == 500
        assert window_tokens(ModelSpec("openai/x", telling.url)) == 6000
        assert window_tokens(ModelSpec("openai/x", mute.url)) == 32_000
    assert window_tokens(ModelSpec("openai/gpt-4o")) == 128_000
    assert telling.requests == mute.requests == []


def test_light_imports_stay_light_and_a_child_forked_after_preload_can_call():
    program = """
import os, sys
from common.model import client, prices, providers, tokens
from common.model.local import prepare
from common.model.types import *
assert not {"any_llm", "httpx", "asyncio", "genai_prices", "numpy"} & set(sys.modules)
spec = ModelSpec("openai/x", sys.argv[1])
client.preload(spec)
assert len(os.listdir("/proc/self/task")) == 1
if os.fork() == 0:
    print(client.complete(spec, Prompt((Turn("user", "hi"),), 5)).text)
else:
    os.wait()
"""
    with ModelServer("from the child") as server:
        done = subprocess.run([sys.executable, "-c", program, server.url], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("from the child\n", "")
