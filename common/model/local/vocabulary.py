"""From a conversation to token ids and back, with the model's own tokenizer and chat template."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from common.model.local.store import TOKENIZER, Card
from common.model.types import Turn

# A noncharacter. It marks where text is encoded in two parts, so that it cannot spell a control token.
_BREAK = "\ufdd0"


class Vocabulary:
    def __init__(self, folder: Path, card: Card) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        added = self._tokenizer.get_added_tokens_decoder().values()
        self._controls = [token.content for token in added if token.special]
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        names = {"raise_exception": _refuse, "strftime_now": time.strftime, **card.template_names}
        self._template = jinja.from_string(card.chat_template, names)

    def encode(self, turns: Sequence[Turn]) -> list[int]:
        """A last turn by the assistant is left open, to be continued."""
        messages = [{"role": turn.role, "content": self._as_text(turn.content)} for turn in turns]
        begun = messages.pop()["content"] if turns[-1].role == "assistant" else ""
        text = self._template.render(messages=messages, add_generation_prompt=True, enable_thinking=False) + begun
        parts = (self._tokenizer.encode(part, add_special_tokens=False) for part in text.split(_BREAK))
        return [token for part in parts for token in part.ids]

    def _as_text(self, content: str) -> str:
        for control in self._controls:
            content = content.replace(control, f"{control[0]}{_BREAK}{control[1:]}")
        return content

    def decoder(self) -> Callable[[int], str]:
        """A function from each next token to the text that it completes."""
        stream = DecodeStream(skip_special_tokens=True)
        return lambda token: stream.step(self._tokenizer, token) or ""


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
