"""What is sent to a model and what comes back."""

from typing import Literal

from msgspec import Struct


class ModelSpec(Struct, frozen=True, omit_defaults=True):
    name: str  # PROVIDER/NAME
    api_base: str | None = None
    context_tokens: int | None = None  # the window, where the user gave it


class Turn(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Prompt(Struct, frozen=True, omit_defaults=True):
    turns: tuple[Turn, ...]
    reply_tokens: int
    temperature: float | None = None
    stop: tuple[str, ...] = ()
    # How the reply should begin. It is sent only to servers that can continue an assistant turn.
    prefill: str = ""
    # For the log: the labels of the items that were packed, and of those left out.
    packed: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()


class Reply(Struct, frozen=True):
    text: str  # begins with the prefill where the server continued it
    finish: Literal["stop", "length"]
    prompt_tokens: int
    reply_tokens: int
    cost_usd: float
