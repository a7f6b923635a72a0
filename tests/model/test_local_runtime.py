"""The real converter and runtime on tiny random models, with transformers as the reference. Nothing is downloaded."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from common.errors import SetupError
from common.model.client import complete
from common.model.local.prepare import install, is_installed
from common.model.local.store import model_dir, read_card
from common.model.types import ModelSpec, Prompt, Turn

pytestmark = pytest.mark.skipif(
    not (is_installed() and find_spec("torch") and find_spec("transformers")),
    reason="needs the `local` extra, torch and transformers",
)

HUB_ID = "tests/tiny"
WORDS = ["<end>", "?", *(f"w{number}" for number in range(126))]
QUESTION = " ".join(WORDS[5:45])


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def tiny_model(folder, architecture="llama"):
    import tokenizers
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "vocab_size": len(WORDS)}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64 if architecture == "qwen3" else 32}
    rest = {"max_position_embeddings": 256, "rope_theta": 500.0, "initializer_range": 0.1}
    config = transformers.AutoConfig.for_model(architecture, eos_token_id=0, **sizes, **heads, **rest)
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        model.lm_head.weight[0] = 0  # so that it never ends a reply
    model.save_pretrained(folder, max_shard_size="500KB")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    template = "{% for message in messages %}{{ message.content }}{{ eos_token }}{% endfor %}"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>", chat_template=template)
    tokenizer.save_pretrained(folder)
    return model


@contextmanager
def served(source):
    install(source, model_dir(HUB_ID))
    command = [sys.executable, "-P", "-m", "common.model.local", HUB_ID, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            spec = ModelSpec(f"local/{HUB_ID}", server.stderr.readline().split()[-1])
            yield lambda temperature, limit=40: complete(spec, Prompt((Turn("user", QUESTION),), limit, temperature))
        finally:
            server.terminate()
    assert server.returncode == -signal.SIGTERM


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_a_converted_model_writes_what_transformers_writes(tmp_path, architecture):
    import torch

    model = tiny_model(tmp_path / "source", architecture)
    with served(tmp_path / "source") as ask:
        written = [WORDS.index(word) for word in ask(0).text.split()]
    asked = [*map(WORDS.index, QUESTION.split()), 0]
    best = model(torch.tensor([asked + written])).logits[0, len(asked) - 1 : -1].argmax(-1).tolist()
    # Eight bits can turn a near tie. A wrong conversion agrees on almost nothing.
    assert sum(ours == theirs for ours, theirs in zip(written, best, strict=True)) >= 34


def test_more_requests_than_fit_at_once_all_get_their_own_sample(tmp_path):
    tiny_model(tmp_path / "source")
    with served(tmp_path / "source") as ask, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(ask, [0.8] * 6))
        assert ask(0).text == ask(0).text
        assert ask(0, 1000).reply_tokens == 256 - 41
    assert len({reply.text for reply in replies}) == 6


def test_a_control_token_in_a_file_stays_text(tmp_path):
    from common.model.local.vocabulary import Vocabulary

    tiny_model(tmp_path / "source")
    install(tmp_path / "source", folder := model_dir(HUB_ID))
    ids = Vocabulary(folder, read_card(folder)).encode([Turn("user", "w1 <end> w2"), Turn("assistant", "w3")])
    assert ids.count(0) == 1
    assert ids[-2:] == [0, WORDS.index("w3")]


def test_a_failed_conversion_leaves_nothing(tmp_path):
    tiny_model(tmp_path / "source")
    next((tmp_path / "source").glob("*.safetensors")).write_bytes(b"cut short")
    with pytest.raises(SetupError, match="cannot convert"):
        install(tmp_path / "source", model_dir(HUB_ID))
    assert [path.suffix for path in model_dir(HUB_ID).parent.iterdir()] == [".lock"]
