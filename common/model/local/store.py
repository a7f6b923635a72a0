"""Where converted models are kept. A model's folder appears only once it is complete."""

import json
import re
from pathlib import Path

from common.errors import SetupError
from common.home import cache_dir

# Part of each folder's name, so that a change of runtime or precision converts again.
FORMAT = "int8-v1"
# The key-value cache grows with the window, and a CPU takes minutes to read even this much.
MAX_WINDOW_TOKENS = 8192


def model_dir(hub_id: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", hub_id, re.ASCII) or "--" in hub_id:
        raise SetupError(f"{hub_id!r} is not a Hugging Face model id", "write it as local/OWNER/NAME")
    return cache_dir() / "models" / f"{hub_id.replace('/', '--')}--{FORMAT}"


def stored_window(hub_id: str) -> int:
    """The window that the embedded server gives this model."""
    config = model_dir(hub_id) / "genai_config.json"
    trained = json.loads(config.read_bytes())["model"]["context_length"] if config.exists() else MAX_WINDOW_TOKENS
    return min(int(trained), MAX_WINDOW_TOKENS)
