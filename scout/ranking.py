"""Passages in order of relevance to a query."""

import math
import re
from collections import Counter

from scout.dedup.terms import stem
from scout.embeddings import Embedder
from scout.passages import Passage

# BM25's usual constants.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_STOP_WORDS = "a an and are as at be by do does for from how i in is it of on or that the this to was what which with"
# A CPU embeds some tens of passages a second, so beyond this many the words choose which.
_MAX_EMBEDDED = 400
_RELATED_COSINE = 0.2
# Meaning leads. Words keep an exact identifier, which the model blurs, near the top.
_WORDS_WEIGHT = 0.2


def rank(query: str, passages: list[Passage], embedder: Embedder) -> list[Passage]:
    """The related passages, best first."""
    texts = [f"{passage.claim} {passage.section}\n{passage.quote}" for passage in passages]
    by_words = _bm25(query, texts)
    order = sorted(range(len(texts)), key=lambda index: -by_words[index])
    scores = {index: by_words[index] for index in order if by_words[index] > 0}
    embedded = order[:_MAX_EMBEDDED]
    if texts and (cosines := embedder.similarities(query, [texts[index] for index in embedded])):
        best = max(by_words) or 1
        scores = {
            index: cosine + _WORDS_WEIGHT * by_words[index] / best
            for index, cosine in zip(embedded, cosines, strict=True)
            if cosine >= _RELATED_COSINE or index in scores or cosine == max(cosines)
        }
    return [passages[index] for index in sorted(scores, key=lambda index: -scores[index])]


def _words(text: str) -> list[str]:
    """`read_csv` counts as itself, and as "read" and "csv"."""
    whole = re.findall(r"\w+(?:\.\w+)*", text.lower())
    parts = [part for word in whole if not word.isalnum() for part in re.split(r"[._]", word) if not part.isdigit()]
    return [stem(word) for word in whole + parts if word]


def _bm25(query: str, texts: list[str]) -> list[float]:
    wanted = set(_words(query)) - set(_words(_STOP_WORDS))
    counts = [Counter(_words(text)) for text in texts]
    mean_length = sum(count.total() for count in counts) / max(len(counts), 1) or 1
    holders = Counter(word for count in counts for word in wanted & count.keys())
    rarity = {word: math.log(1 + (len(texts) - held + 0.5) / (held + 0.5)) for word, held in holders.items()}

    def score(count: Counter[str]) -> float:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * count.total() / mean_length)
        return sum(rarity[word] * count[word] / (count[word] + damping) for word in wanted & count.keys())

    return [score(count) for count in counts]
