"""Chooses what to remember for a piece of work."""

import re

from common.context.packer import Item
from common.memory.store import Entry, Memory

_MOST = 3
_LEAST_RELEVANCE = 0.2
_FILLER = frozenset("the and for that with from this into make fix add pass test tests should when not its".split())  # noqa: SIM905


def _terms(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{3,}", text.lower())) - _FILLER


def relevance(entry: Entry, about: str) -> float:
    """The share of the shorter description's words that the other has too."""
    ours, theirs = _terms(entry.about), _terms(about)
    shared = len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 0
    return max(shared, 0.5) if entry.everywhere else shared


def recall(memory: Memory, about: str) -> list[Item]:
    """What held once may not hold now, so each is marked assumed."""
    usable = (entry for entry in memory.entries.values() if not entry.retired and entry.kind != "setup")
    ranked = sorted(((relevance(entry, about), entry) for entry in usable), key=lambda pair: -pair[0])
    return [
        Item(entry.label, _words(entry), "assumed", relevance=score, uses=entry.helped, stable=True)
        for score, entry in ranked[:_MOST]
        if score >= _LEAST_RELEVANCE
    ]


def _words(entry: Entry) -> str:
    if entry.kind == "lesson":
        return entry.text
    return f"`APPLY: {entry.label}` runs this, which did the task {entry.about!r}:\n{entry.text}"


def with_procedures(memory: Memory, script: str) -> str:
    """The script, after a shell function for each procedure that it calls, directly or through another."""
    procedures = {entry.label: entry for entry in memory.entries.values() if entry.kind != "lesson"}
    needed: dict[str, str] = {}
    pending = [script]
    while pending:
        for name in (set(re.findall(r"\w+", pending.pop())) & procedures.keys()) - needed.keys():
            needed[name] = procedures[name].text
            pending.append(needed[name])
    return "".join(f"{name}() (\n{text}\n)\n" for name, text in sorted(needed.items())) + script


def last_setup(memory: Memory) -> str:
    return next((entry.text for entry in reversed(memory.entries.values()) if entry.kind == "setup"), "")
