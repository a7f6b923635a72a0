"""What every prompt shares: its wording, kept in files, and the way that it is fitted to the window."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from common.context.packer import Item, pack
from common.errors import SetupError
from common.model.tokens import count_tokens, prompt_tokens
from common.model.types import Prompt, Turn
from engineer.editors.interface import Brief

SMALL_REPLY_TOKENS = 512
_MOST_REPLY_TOKENS = 16_384
# A first try is the model's best guess. Later ones must differ from it, and at 0.8 they still make sense.
_TEMPERATURE = 0.8


@cache
def wording(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def reply_tokens(brief: Brief) -> int:
    return min(SMALL_REPLY_TOKENS if brief.small_model else _MOST_REPLY_TOKENS, brief.window_tokens // 4)


def temperature(brief: Brief) -> float | None:
    """Strong models keep their own default, which already varies; some refuse any other."""
    return (_TEMPERATURE if brief.sample else 0.0) if brief.small_model else None


def room(brief: Brief, frame: Prompt, ask: str) -> int:
    """The tokens that the window leaves for items."""
    return brief.window_tokens - frame.reply_tokens - prompt_tokens(_around(brief, frame, "", ask))


def fill(brief: Brief, frame: Prompt, items: Iterable[Item], ask: str, most_tokens: int | None = None) -> Prompt:
    """The frame with one more turn: the spec verbatim, as many items as fit, and what is asked for."""
    budget = room(brief, frame, ask)
    if budget < 0:
        raise SetupError(
            f"the task's text ({count_tokens(brief.spec)} tokens) leaves no room in a window of {brief.window_tokens}",
            "Shorten it, or use a model with a larger window and say so with --context-tokens.",
        )
    packed = pack(items, min(budget, most_tokens or budget))
    return replace(_around(brief, frame, packed.text, ask), packed=packed.packed, left_out=packed.left_out)


def _around(brief: Brief, frame: Prompt, packed: str, ask: str) -> Prompt:
    return replace(frame, turns=(*frame.turns, Turn("user", f"{brief.spec}\n\n{packed}\n\n{ask}".rstrip("\n"))))
