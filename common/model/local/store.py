"""Where converted models are kept. A model's folder appears only once it is complete."""

import re
from pathlib import Path

import msgspec

from common.errors import SetupError
from common.home import cache_dir

# Part of each folder's name, so that a change of runtime or precision converts again.
FORMAT = "openvino-q8-1"
# The key-value cache grows with the window, and a CPU takes a minute to read even this much.
MAX_WINDOW_TOKENS = 8192

CARD = "card.json"
TOKENIZER = "tokenizer.json"


class Card(msgspec.Struct, frozen=True):
    """What the server must know besides the weights and the vocabulary."""

    window_tokens: int
    end_ids: list[int]
    chat_template: str
    template_names: dict[str, str]  # bos_token and eos_token


def model_dir(hub_id: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", hub_id, re.ASCII) or "--" in hub_id:
        raise SetupError(f"{hub_id!r} is not a Hugging Face model id", "write it as local/OWNER/NAME")
    return cache_dir() / "models" / f"{hub_id.replace('/', '--')}--{FORMAT}"


def is_ready(hub_id: str) -> bool:
    return (model_dir(hub_id) / CARD).exists()


def read_card(folder: Path) -> Card:
    return msgspec.json.decode((folder / CARD).read_bytes(), type=Card)


def stored_window(hub_id: str) -> int:
    """The window that the embedded server gives this model."""
    return read_card(model_dir(hub_id)).window_tokens if is_ready(hub_id) else MAX_WINDOW_TOKENS
