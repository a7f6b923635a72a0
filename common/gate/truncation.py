"""A file that was cut off at a point where it still parses."""

import ast
import re

from common.gate.change import Change, stripped_lines
from common.gate.dropped import Removals
from common.gate.outline import outline
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, Source

_COMMENT = ("#", "//", "/*", "*")
_CONTEXT_LINES = 12
_WORD = re.compile(r"[A-Za-z_]\w{2,}")
_PROSE = frozenset({"return", "the", "and", "for", "not", "with", "from", "that", "when", "this", "None"})
_REMOVAL = re.compile(r"\b(remov|delet|drop|stop|no longer|don't|do not|clean)", re.I)
_Lines = list[tuple[int, str]]


def truncation(change: Change, removals: Removals, path: str) -> Violation | None:
    """Refuse a file that ends as its old text's middle did. Whole definitions lost are `dropped-definition`."""
    if path not in removals.gone:
        return None
    old, new = _code_lines(change.old.text(path)), _code_lines(change.new.text(path))
    cut = _cut([text for _, text in old], [text for _, text in new])
    if cut is None and (cut := _cut_after_edit(change, removals, path, old, new)) is None:
        return None
    inside_gone = {line for gone in removals.gone[path] for line in range(gone.first, gone.last + 1)}
    tail = [(number, text) for number, text in old[cut:] if number not in inside_gone]
    lost = [(number, text) for number, text in tail if text in change.lost_text(path)]
    unterminated = change.old.text(path).endswith("\n") and not change.new.text(path).endswith("\n")
    if unterminated and new and new[-1][1] != old[cut - 1][1] and old[cut - 1][1].startswith(new[-1][1]):
        missing = old[cut - 1][1]
    elif lost and len(lost) >= len(tail) / 2 and not _is_deliberate(change, removals, path, old[:cut], lost):
        missing = lost[0][1]
    else:
        return None
    message = f"The file stops early: its old text went on, with {missing[:80]!r}. Send it to its end."
    return Violation(path, new[-1][0] if new else 1, "truncation", message)


def _cut_after_edit(change: Change, removals: Removals, path: str, old: _Lines, new: _Lines) -> int | None:
    """Where the new file ends with an edit inside a definition, the old lines up to that definition's end."""
    texts = [text for _, text in new]
    while texts and texts[-1] in change.gained_text:
        texts.pop()
    start = _cut([text for _, text in old], texts) if 0 < len(texts) < len(new) else None
    after = outline(change.new, path) if start else None
    if not start or not after:
        return None
    unfinished = {found.label for found in after.definitions if found.last >= new[-1][0]}
    line = old[start - 1][0]
    ends = [
        found.last for found in removals.definitions_before(path) if found.label in unfinished and found.first <= line
    ]
    return sum(number <= max(ends) for number, _ in old) if ends else None


def _is_deliberate(change: Change, removals: Removals, path: str, kept: _Lines, lost: _Lines) -> bool:
    words = _words(lost)
    vanished = words - set(_WORD.findall(change.new.text(path)))
    if any(change.names_in_spec(word) for word in vanished - _PROSE):
        return True
    last_kept = kept[-1][0] if kept else 0
    ends = {found.last for found in removals.definitions_before(path) if found.first <= last_kept < found.last}
    if lost[-1][0] in ends and _ends_by_returning(change.new.source(path)):
        return True
    if any(number in ends and re.match(r"(return|yield) ", text) for number, text in lost):
        return False
    if vanished & _words(kept):
        return True  # the same name went from higher up too
    if any("deprecat" in text.lower() for _, text in lost) and len(lost) < 10:
        return True
    # A function's last step or two may be the bug. Statements after the function need a reason.
    return len(lost) < 3 and (lost[-1][0] <= max(ends, default=0) or bool(_REMOVAL.search(change.spec)))


def _ends_by_returning(source: Source | None) -> bool:
    last = source.tree.body[-1] if source and source.tree.body else None
    while isinstance(last, ast.ClassDef):
        last = last.body[-1]
    return isinstance(last, FUNCTIONS) and isinstance(last.body[-1], ast.Return)


def _words(lines: _Lines) -> set[str]:
    return {word for _, text in lines for word in _WORD.findall(text)}


def _code_lines(text: str) -> _Lines:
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
