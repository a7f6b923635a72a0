"""A file that was cut off at a point where it still parses."""

import re

from common.gate.change import Change, stripped_lines
from common.gate.dropped import Removals
from common.gate.rules import Violation

_COMMENT = ("#", "//", "/*", "*")
_CONTEXT_LINES = 12


def truncation(change: Change, removals: Removals, path: str) -> Violation | None:
    """Refuse a file that ends as its old text's middle did. Whole definitions lost are `dropped-definition`."""
    old = _code_lines(change.old.text(path))
    new = _code_lines(change.new.text(path))
    cut = _cut([text for _, text in old], [text for _, text in new])
    if cut is None or path not in removals.gone:
        return None
    inside_gone = {line for gone in removals.gone[path] for line in range(gone.first, gone.last + 1)}
    gone_names = {gone.name for gone in removals.gone[path]}
    tail = [(number, text) for number, text in old[cut:] if number not in inside_gone]
    lost = [(number, text) for number, text in tail if text in change.lost_text(path)]
    words = {word for _, text in lost for word in re.findall(r"[A-Za-z_]\w{2,}", text)}
    vanished = words - set(re.findall(r"\w+", change.new.text(path)))
    mid_line = bool(new) and new[-1][1] != old[cut - 1][1] and not change.new.text(path).endswith("\n")
    if not mid_line:
        if not lost or len(lost) < len(tail) / 2:
            return None
        unfinished = any(
            found.first <= old[cut - 1][0] < found.last == number and re.match(r"(return|yield) ", text)
            for found in removals.definitions_before(path)
            for number, text in lost
        )
        if any(change.names_in_spec(word) for word in vanished if not _is_prose(word)):
            return None
        if (
            vanished & {word for _, text in old[: max(0, cut - _CONTEXT_LINES)] for word in re.findall(r"\w+", text)}
            and not unfinished
        ):
            return None  # the same name went from higher up too, so the ending went on purpose
        if not unfinished and (len(lost) < 3 or (words & gone_names and len(lost) < 10)):
            return None
    first = lost[0][1] if lost else old[cut - 1][1]
    message = f"The file stops early: its old text went on, with {first[:80]!r}. Send it to its end."
    return Violation(path, new[-1][0] if new else 1, "truncation", message)


def _is_prose(word: str) -> bool:
    return word in ("return", "the", "and", "for", "not", "with", "from", "that", "when", "this", "None")


def _code_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(stripped_lines(text), 1)
    return [(number, line) for number, line in lines if line and not line.startswith(_COMMENT)]


def _cut(old: list[str], new: list[str]) -> int | None:
    """How many old lines precede the cut, if the new ending best matches a place before the old end."""
    if not new:
        return 0 if old else None
    context = new[-2:-_CONTEXT_LINES:-1]
    best, cut = -1, None
    for index, line in enumerate(old):
        if line.startswith(new[-1]):
            before = old[max(0, index - len(context)) : index][::-1]
            score = sum(ours == theirs for ours, theirs in zip(context, before, strict=False))
            if score >= best and (score >= min(2, len(context)) or line == old[-1]):
                best, cut = score, index + 1
    return None if cut == len(old) and old[-1] == new[-1] else cut
