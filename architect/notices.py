"""Which names a release note says are going away. The text is only ever matched, never obeyed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from common.messages.scout import Finding

_VERBS = (
    r"(?<![\w.`-])(?:remov(?:e[sd]?|als?|ing)|dropp?(?:s|ed)?|delete[sd]?|deprecat\w+|renam\w+|replace[sd]?|moved?|gone"
    r"|obsolete|no longer (?:exists?|available|supported|exported|provided|accepts))\b(?![(`]|\.\w)"
)
_GOING = re.compile(f"(?i){_VERBS}")
_PASSIVE = re.compile(rf"(?i)\b(?:is|are|was|were|be|been)\s+(?:\w+\s+)?{_VERBS}")
_NOT_GOING = re.compile(
    r"(?i)(?:\b(?:not|never|no longer|un)|n't)[ -]?(?:be |been |yet )*(?:remov|deprecat|dropp|renam)"
    r"|\b(?:restor|revert|reinstat)(?:e|ed|es|s)?\s|^\W*(?:fix|add)(?:e[sd]|s)?\s"
)
# What follows one of these is the replacement or an aside, and not what goes.
_ASIDE = re.compile(
    r"(?i)\b(?:in favou?r of|use|using|with|by|to|as|prefer|see|instead|when|because|but|which|that)\s|: | - "
)
_OWNER = re.compile(r"(?i)\b(?:from|of|in|on|for)\s")
# A phrase that opens the sentence, or a whole clause before the one that matters.
_LEAD_IN = re.compile(
    r"(?i)^\W*(?:in|as|since|from|with|after|starting)\s[^,]*,|^.*: |^.*\b(?:is|are|now)\s.*\b(?:and|but)\s"
)
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_WRAPPED_LINE = re.compile(
    r"\n +(?![-*+ ])|\n(?=(?:has|have|is|are|was|were|will|been|be|and|removed|deprecated)\s*\b)"
)
_PLAIN_HEADING = re.compile(r"[#* ]*(?!Use )[A-Z][a-z]+(?: [A-Za-z]+){0,2}\**")
_PARAMETER = re.compile(r"(?i)\b(?:argument|parameter|keyword|kwarg)s?\b")
_NAME = re.compile(r"(?<![\w.-])(`*)~?\.?([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)(\([^()]{0,80}\))?`*(?![\w-])", re.ASCII)
_NOISE = re.compile(r"(?<=\])\(\S*\)|https?://\S+|:\w+:(?=`)|(?<=\s)\([^()]*(?:\(\)[^()]*)?\)")
_PROSE = (
    "the a an and or is are was were has have been be will now also all old legacy unused again today altogether "
    "function functions method methods class classes module modules helper helpers attribute constant alias aliases "
    "argument arguments parameter parameters keyword kwarg breaking change api support called named its decorator"
)


class Notice(NamedTuple):
    name: str  # as written: `mount`, `Session.mount` or `requests.Session.mount`
    is_deprecation: bool
    keyword: str = ""  # set where only this keyword argument of the name goes


def notices(finding: Finding) -> Iterator[Notice]:
    heading = finding.section.rpartition(" > ")[2]
    for clause in _CLAUSE_END.split(_NOISE.sub("", _WRAPPED_LINE.sub(" ", finding.quote))):
        if clause.endswith(":") or _PLAIN_HEADING.fullmatch(clause):
            yield from _read_clause(clause, "")
            heading = clause
        else:
            yield from _read_clause(clause, heading)
    if finding.claim != finding.quote:
        yield from _read_clause(finding.claim[:300], "")


def _read_clause(clause: str, heading: str) -> Iterator[Notice]:
    verbs = _GOING.findall(clause) or _GOING.findall(heading)
    if not verbs or _NOT_GOING.search(clause):
        return
    is_deprecation = all(verb.lower().startswith("deprecat") for verb in verbs)
    phrase = _ASIDE.split(_GOING.sub("", _what_goes(clause)))[0]
    subject, *rest = _OWNER.split(phrase, maxsplit=1)
    owners = _names(_OWNER.split(rest[0])[0]) if rest else []
    if _PARAMETER.search(subject):
        yield from (Notice(owner, is_deprecation, name) for owner in owners for name in _names(subject))
    else:
        owner = f"{owners[0]}." if owners and owners[0].rpartition(".")[2][0].isupper() else ""
        yield from (Notice(name if "." in name else owner + name, is_deprecation) for name in _names(subject))


def _what_goes(clause: str) -> str:
    """The verb's subject in "X was removed", and its object in "Removed X"."""
    verb = _PASSIVE.search(clause) or _GOING.search(clause)
    if not verb:
        return clause
    before, after, word = _LEAD_IN.sub("", clause[: verb.start()]), clause[verb.end() :], verb[0].lower()
    if word.endswith("accepts"):
        return f"argument {after.rstrip('. ')} of {before}"
    if verb.re is _PASSIVE or word.startswith("no longer"):
        return before
    if word.endswith("ed") and _names(before) and (not after.strip(" .") or re.match(r",|\s(?:in|to|by|and)\s", after)):
        return before
    if "(" in before and word != "replaces":
        return ""  # "`clean()` removes `None`" describes what a function does.
    return re.sub(r"^[\s:*]*(?:of |support for )?", "", after)


def _names(phrase: str) -> list[str]:
    """Words that look like code. A plain word counts only where the phrase holds nothing else."""
    prose = _PROSE.split()
    words = [match for match in _NAME.finditer(phrase) if match[1] or match[3] or not _is_prose(match[2], prose)]
    code = [match[2] for match in words if match[1] or match[3] or is_distinctive(match[2])]
    if len(words) > 1 and words[-1][2] not in code:
        return []  # In "the `load()` warning" it is the warning that goes.
    return code or [match[2] for match in words]


def _is_prose(word: str, prose: list[str]) -> bool:
    return word.lower() in prose or (word.endswith("ly") and word.isalpha())


def is_distinctive(name: str) -> bool:
    return bool(re.search(r"[_.]|[a-z][A-Z]", name))
