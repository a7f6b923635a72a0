"""Token counts without a tokenizer. They err high, because a budget must hold for whichever model is used."""

import re

from common.model.types import Prompt

# A chat template's marks around each turn, and the system turn that some templates add.
TURN_TOKENS = 6
TEMPLATE_TOKENS = 30

# Small vocabularies spend a token on each digit and most punctuation, and about one on each part of a name.
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,6}| ?[A-Z]{1,3}|\r?\n[ ]{0,16}|[ ]{2,16}| ?[!-/:-@\[-`{-~]|[\x00-\x7f]")
# Hashes and base64 are not made of words, and cost nearly a token a character.
_NOISE = re.compile(r"(?<![A-Za-z0-9+/])(?=[A-Za-z+/]*[0-9])[A-Za-z0-9+/]{20,}")


def count_tokens(text: str) -> int:
    words, _ = _NOISE.subn("", text)
    # A byte-level vocabulary may need a token for every byte outside ASCII.
    wide_bytes = len(text.encode(errors="surrogatepass")) - len(text.encode("ascii", "ignore"))
    return _PIECE.subn("", words)[1] + len(text) - len(words) + wide_bytes


def prompt_tokens(prompt: Prompt) -> int:
    turns = sum(count_tokens(turn.content) + TURN_TOKENS for turn in prompt.turns)
    return TEMPLATE_TOKENS + turns + count_tokens(prompt.prefill)
