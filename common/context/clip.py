"""Shorten a text to a number of tokens, keeping its head and its tail."""

from common.model.tokens import count_tokens

# No tokenizer gets more characters than this into a token, on average; it spares counting megabytes.
_MOST_CHARS_PER_TOKEN = 16


def fits(text: str, tokens: int) -> bool:
    return not text or (len(text) <= tokens * _MOST_CHARS_PER_TOKEN and count_tokens(text) <= tokens)


def clip(text: str, tokens: int) -> str:
    """The text itself if it fits; else its two ends around a note of what was cut; else nothing."""
    if fits(text, tokens):
        return text
    best = ""
    low, high = 1, min(len(text) - 1, tokens * _MOST_CHARS_PER_TOKEN)
    while low <= high:
        middle = (low + high) // 2
        candidate = _ends(text, middle)
        if fits(candidate, tokens):
            best, low = candidate, middle + 1
        else:
            high = middle - 1
    return best


def _ends(text: str, chars: int) -> str:
    head, tail = text[: chars - chars // 2], text[len(text) - chars // 2 :]
    # Cut between lines, unless that would give up most of an end.
    if (cut := head.rfind("\n")) > len(head) // 2:
        head = head[:cut]
    if 0 <= (cut := tail.find("\n")) < len(tail) // 2:
        tail = tail[cut + 1 :]
    return f"{head}\n[{len(text) - len(head) - len(tail)} characters cut]\n{tail}"
