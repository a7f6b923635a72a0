"""A statement reduced to the terms that carry its meaning."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_DECORATION = re.compile(
    r"^\W{0,4}\[(?:ann|announce|announcement|release|news)\]|^\s*[-*+•]\s"
    r"|\((?:via|thanks|contributed by|reported by|by @)[^()]{0,80}\)"
    r"|\b(?:thanks(?: to)?|by) @[\w-]+(?: in(?= #| http))?"
    r"|\b(?:read more|continue reading|learn more)\W{0,5}$|\bthe post .{1,200} appeared first on .{1,80}$"
    r"|\bwe(?: are|'re) (?:pleased|happy|excited|proud) to(?= announce)|\bplease\b|^(?:note|show hn|ann|news):",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(?:#|\bgh-|https?://\S{1,200}/(?:pull|issues)/)(\d+)\W{0,3}$", re.IGNORECASE)
_TOKEN = re.compile(r"``?[^`\n]{1,80}``?|(?<![\w-])(?:-{1,2}|\.)?\w+(?:[./@'-]\w+|::\w+)*(?:\(\)|[+#]+)?|[^\w\s]")
_CODE = re.compile(r"[\d_./`(:]|^-|[a-z][A-Z]")
_PHRASES = {
    r"\bcan't|\bcannot": "can not",
    r"\bwon't": "will not",
    r"n't\b": " not",
    r"(?<=\w)'s\b": "",
    r"\b(?:is |are )?no longer support(?:ed|s)?\b": "dropped support",
    r"\b(?:is|are) (?:now )?(?:out|available)\b(?! of)": "has been released",
    r"\b(?:leads?|led) to\b|\bresults? in\b": "causes",
    r"\b(?:now )?has an? new\b": "adds",
    r"\b(?:is|are) now supported\b": "has been added support",
    r"\bnow supports\b": "adds support for",
    r"\bnow accepts an?\b|^new\b": "adds a",
    r"^announc(?:e|ing)\b": "released",
    r"\b(?:is |are )?to be\b": "will be",
    r"\bwhile(?= \w+ing\b)": "when",
    r"(?<=\d)(?=(?:[kmgt]i?b|ms)\b)": " ",
    r"(?<![\w`./-])([a-z]{3,})-([a-z]{3,})(?![\w`(/-]|\.\w)": r"\1 \2",
    r"(?<!\w)(\*\*?)([^\s*][^*]{0,200})(?<! )\1": r"\2",
    r"\bin order to\b": "to",
    r"\bin favou?r of\b|\brather than\b|\binstead of\b": "instead",
    r"\b(?:v|version )(?=\d+\.\d)": "",
    r"\ban? (?:bug|issue|problem) (?:where|in which)\b": "where",
}
_SILENT = "a an the this that which it its we and now also be been is are was were has have had do does did there"
_PREPOSITIONS = "of to in on at for with as by"
_BINDERS = "not no never only without before after since until from than over under into instead when unless except"
# Only verbs that announce a change have synonyms and no tense: "Fix" and "Resolved" head the same line.
_CHANGES = (
    "fix resolve correct address; add introduce; remove drop; upgrade update bump; release publish; "
    "deprecate; improve; change; rename; raise throw"
)
_SYNONYMS = {
    "if": "when",
    "whenever": "when",
    "usage": "use",
    "wrong": "incorrect",
    "docs": "documentation",
    "config": "configuration",
    "folder": "directory",
    "flag": "option",
    "parameter": "argument",
}


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Strips inflection and nothing else: a full stemmer would join "general" and "generate"."""
    word = re.sub(r"(?<=..)ie[sd]$", "y", word)
    word = re.sub(r"(?<=...)(?:ing|(?<!e)ed|(?<![su])s)$", "", word)
    return re.sub(r"(?<=..)e$|(?<=([b-df-hj-np-rt]))\1$", "", word)


class Term(NamedTuple):
    key: str
    word: str
    is_code: bool
    is_change: bool
    is_headline: bool
    """Whether it opens the line or its message, or follows a version, where tense is only style."""
    lead: tuple[str, ...]
    """The small words and punctuation just before it."""

    @property
    def preposition(self) -> str:
        return next((word for word in reversed(self.lead) if word in _PREPOSITIONS.split()), "")


class Reading(NamedTuple):
    terms: list[Term]
    reference: str
    """A trailing pull request or issue number, which a repost may leave out."""


def read(text: str) -> Reading:
    text = _DECORATION.sub(" ", text.replace("\u2019", "'")).strip()
    reference = _REFERENCE.search(text)
    if reference and len(text[: reference.start()].split()) > 3:
        text = text[: reference.start()]
    for pattern, plain in _PHRASES.items():
        text = re.sub(pattern, plain, text, flags=re.IGNORECASE)
    return Reading(list(_terms(_TOKEN.findall(text))), reference[1] if reference else "")


def _is_mentioned(small_word: str, previous: str) -> bool:
    """Whether it is named rather than used: "the with statement", "plan to A"."""
    if small_word == "A":
        return previous.isalpha()
    return previous in ("a", "an", "the", "of") and small_word.lower() not in ("a", "an", "the", "this", "that", "its")


def _terms(tokens: list[str]) -> Iterator[Term]:
    changes = {stem(verb): group.split()[0] for group in _CHANGES.split(";") for verb in group.split()}
    small = {*_SILENT.split(), *_PREPOSITIONS.split(), *".,:;!()[]{}\"'`-#\u2013\u2014\u201c\u201d\u2026"}
    binders = set(_BINDERS.split())
    lead: list[str] = []
    bound, is_headline = "", True
    for token in tokens:
        word = token.strip("`").removesuffix("()")
        lower = _SYNONYMS.get(word.lower(), word.lower())
        is_code = len(token) > 1 and bool(_CODE.search(token)) and bool(word)
        if lead and word.isalpha() and lower in small | binders and _is_mentioned(word, lead[-1]):
            lower, is_code = word.lower(), True
        if not is_code and (lower in small or not word or "\U0001f300" <= word <= "\U0001faff"):
            lead.append(lower)
        elif not is_code and lower in binders:
            # "Not", "only" and "before" belong to the next term, and must not drift to another.
            bound += f"{lower} "
        else:
            is_noun = bool(lead) and lead[-1] in ("a", "an", "the", *_PREPOSITIONS.split())
            change = None if is_code or is_noun else changes.get(stem(lower))
            key = change or (stem(lower) if lower.isalpha() else lower)
            if lower.endswith("ing") and {"is", "are", "was", "were", "been"}.intersection(lead):
                bound += "being "
            yield Term(
                bound + key, word, is_code, change is not None, is_headline or ":" in lead or "-" in lead, tuple(lead)
            )
            is_headline = word[-1].isdigit()
            lead, bound = [], ""
    # At the end, a small word is the point: "caching is on".
    if bound := bound + " ".join(word for word in lead if word.isalpha() and word != "now"):
        yield Term(bound, bound, False, False, False, tuple(lead))
