"""Whether two statements say the same thing. In doubt they do not, since a wrong merge hides news."""

from collections import Counter
from typing import NamedTuple

from scout.dedup.terms import Reading, Term, read

_PAST = frozenset({"was", "were", "had", "did"})
_PRESENT = frozenset({"is", "are", "does", "do"})
_BE = frozenset({"is", "are", "was", "were", "be", "been"})
_AUXILIARIES = _PAST | _PRESENT | _BE | {"has", "have"}
_SINGULAR = {"are": "is", "were": "was", "have": "has", "do": "does"}
_PLACES = frozenset({"in", "on", "at"})
# A body this long is the same article under any headline.
_ARTICLE_TERMS = 40


class Statement(NamedTuple):
    claim: str
    text: str
    source: str = ""


def same_statement(a: Statement, b: Statement) -> bool:
    first, second = read(a.text), read(b.text)
    if not _same_reading(first, second):
        return False
    # "Bug fixes" under two titles is two releases. What a title only repeats from its body does not count.
    said = {term.key for term in first.terms}
    titles = [[term for term in read(claim).terms if term.key not in said] for claim in (a.claim, b.claim)]
    if a.source != b.source and len(first.terms) >= _ARTICLE_TERMS:
        titles = [[term for term in title if term.is_code] for title in titles]
        return _keys(titles[0]) == _keys(titles[1])
    return not any(titles) or same_text(a.claim, b.claim)


def same_text(a: str, b: str) -> bool:
    return _same_reading(read(a), read(b))


def _same_reading(first: Reading, second: Reading) -> bool:
    a, b = first.terms, second.terms
    if first.reference and second.reference and first.reference != second.reference:
        return False
    if Counter(_keys(a)) != Counter(_keys(b)):
        return False
    pairs = list(zip(sorted(a, key=lambda term: term.key), sorted(b, key=lambda term: term.key), strict=True))
    if not a or any(_conflict(x, y) for x, y in pairs) or _tenses_differ(a, b):
        return False
    if _keys(a) == _keys(b):
        return not _differ_by_one_ending(a, b) and not _voice_turns(a, b)
    return _same_roles(a, b) and _one_phrase_moved(a, b)


def _keys(terms: list[Term]) -> list[str]:
    return [term.key for term in terms]


def _conflict(x: Term, y: Term) -> bool:
    """The same term, spelt as another identifier, in another role or in another tense."""
    is_unit = len(x.word) <= 3 and x.word[0].isupper() and y.word[0].isupper() and not x.is_change
    if (x.is_code or y.is_code or is_unit) and x.word != y.word:
        return True
    roles = {x.preposition, y.preposition}
    if len(roles - {""}) == 2 and not roles <= _PLACES:
        return True
    return not (x.is_change and (x.is_headline or y.is_headline)) and _verb_tense(x) * _verb_tense(y) < 0


def _verb_tense(term: Term) -> int:
    """-1 for the past, 1 for the present, 0 for a passive or a form that does not tell."""
    if _is_passive(term) or term.word.endswith("ing"):
        return 0
    return -1 if term.word.endswith("ed") else 1


def _is_passive(term: Term) -> bool:
    return term.word.endswith("ed") and not _BE.isdisjoint(term.lead)


def _tenses_differ(a: list[Term], b: list[Term]) -> bool:
    """Auxiliaries must agree, except that "fixed", "was fixed" and "has been fixed" announce the same change."""
    ours, others = (
        Counter(
            _SINGULAR.get(word, word)
            for term in terms
            if not term.is_change
            for word in term.lead
            if word in _AUXILIARIES
        )
        for terms in (a, b)
    )
    # "The default is X" may become "it defaults to X".
    if ours != others and (_keys(a) == _keys(b) or (ours - others) + (others - ours) != Counter(["is"])):
        return True
    mine, theirs = ({word for term in terms for word in term.lead} for terms in (a, b))
    if ("had" in mine) != ("had" in theirs):
        return True
    return any((x - y) & _PAST and (y - x) & _PRESENT for x, y in ((mine, theirs), (theirs, mine)))


def _differ_by_one_ending(a: list[Term], b: list[Term]) -> bool:
    """With nothing else reworded, `dump` against `dumps` is the very point of the line."""
    changed = [(x, y) for x, y in zip(a, b, strict=True) if (x.word.lower(), x.lead) != (y.word.lower(), y.lead)]
    return bool(changed) and all(
        x.lead == y.lead and not x.is_change and x.word[:3].lower() == y.word[:3].lower() for x, y in changed
    )


def _voice_turns(a: list[Term], b: list[Term]) -> bool:
    """As from "A calls B" to "A is called by B"."""

    def agent(term: Term) -> bool:
        return term.preposition == "by" and term.key != "default"

    return any(
        agent(x) != agent(y) or (_is_passive(x) != _is_passive(y) and not x.is_change)
        for x, y in zip(a, b, strict=True)
    )


def _same_roles(a: list[Term], b: list[Term]) -> bool:
    """Reordering must come with other grammar, and leave each preposition with its object."""
    if [term.lead for term in a] == [term.lead for term in b]:
        return False
    for preposition in {term.preposition for term in a} - {""}:
        mine, theirs = ({term.key for term in terms if term.preposition == preposition} for terms in (a, b))
        if not (mine <= theirs or theirs <= mine):
            return False
    return True


def _one_phrase_moved(a: list[Term], b: list[Term]) -> bool:
    """X Y became Y X. Swapped roles, X verb Y into Y verb X, take two moves."""
    differing = [index for index, (x, y) in enumerate(zip(a, b, strict=True)) if x.key != y.key]
    start, end = differing[0], differing[-1] + 1
    if end - start > _ARTICLE_TERMS:
        return False
    for cut in range(start + 1, end):
        if _keys(a[cut:end] + a[start:cut]) == _keys(b[start:end]):
            joints = a[cut].lead, b[start + end - cut].lead
            # "X is Y" and "X has Y" are a verb between two roles too.
            return any(joints) and not all(_AUXILIARIES.intersection(joint) for joint in joints)
    return False
