import socket

import pytest

from common.errors import SetupError, Unavailable
from common.model.prices import is_priced, price
from common.model.providers import DEFAULT_MODEL, base_url, is_free, is_small, key_variable, reach, validate
from common.model.tokens import count_tokens
from common.model.types import ModelSpec
from tests.support.model_server import ModelServer


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (ModelSpec("antropic/claude"), "did you mean anthropic/claude?"),
        (ModelSpec("google/gemini-2.5-pro"), "did you mean gemini/gemini-2.5-pro?"),
        (ModelSpec("ollama"), "ollama/NAME"),
        (ModelSpec("gpt-4o"), "openai/NAME"),
        (ModelSpec("anthropic/claude"), "export ANTHROPIC_API_KEY"),
        (ModelSpec("openai/gpt-4o"), "export OPENAI_API_KEY"),
        *[
            (ModelSpec("openai/x", url), "http://HOST")
            for url in ("localhost:80", "http://", "http://h:x", "", "http://[")
        ],
        (ModelSpec("ollama/x", None, 0), "window"),
    ],
)
def test_a_model_that_cannot_work_is_refused_with_a_hint(spec, words):
    with pytest.raises(SetupError) as raised:
        validate(spec)
    assert words in raised.value.hint


@pytest.mark.parametrize(
    "spec", [ModelSpec(DEFAULT_MODEL), ModelSpec("ollama/x"), ModelSpec("openai/x", "http://h/v1")]
)
def test_servers_of_ones_own_need_no_key(spec):
    validate(spec)
    assert key_variable(spec) is None


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        ("box:9", "http://box:9"),
        ("https://b/", "https://b"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert base_url(ModelSpec("ollama/x")) == url


def test_reach_connects_and_asks_nothing():
    with ModelServer() as server, socket.socket() as unused:
        reach(ModelSpec("openai/x", server.url))
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable) as raised:
            reach(ModelSpec("ollama/x", f"http://127.0.0.1:{unused.getsockname()[1]}"))
    assert server.requests == []
    assert "ollama serve" in raised.value.hint


def test_size_is_read_from_the_name():
    small = [DEFAULT_MODEL, "ollama/qwen2.5-coder:1.5b", "openai/SmolLM2-135M-Instruct", "openai/smollm2"]
    large = ["ollama/qwen3:30b-a3b", "ollama/mixtral:8x7b", "openai/gpt-4o-mini", "openai/Qwen2.5-14B-Instruct-1M"]
    assert [name for name in small + large if is_small(ModelSpec(name))] == small


def test_a_model_is_free_priced_or_unknown():
    assert is_free(ModelSpec("openai/scripted", "http://localhost:1/v1"))
    assert price(ModelSpec("ollama/gpt-4o"), 1000, 1000) == 0
    assert price(ModelSpec("openai/gpt-4o"), 1000, 1000) == pytest.approx(0.0125)
    assert is_priced(ModelSpec("openai/deepseek-chat", "https://api.deepseek.com/v1"))
    unknown = ModelSpec("openai/no-such-model")
    assert (is_free(unknown), is_priced(unknown), price(unknown, 1000, 1000)) == (False, False, 0)


# The counts are those of SmolLM2's tokenizer, whose small vocabulary makes it one of the most expensive.
@pytest.mark.parametrize(
    ("text", "real"),
    [
        ("", 0),
        ("def median(values):\n    ordered = sorted(values)\n    return ordered[len(ordered) // 2]\n", 25),
        ("The quick brown fox jumps over the lazy dog.", 10),
        ("[1024, 3.14159, 20270102]", 25),
        ("3a261fd9c0b7e4415d8f6a2b9e01c7d3f5a48b62", 39),
        ("Größe: 大小 🙂", 11),
    ],
)
def test_the_estimate_errs_high_within_reason(text, real):
    assert real <= count_tokens(text) <= 2 * real
