"""Verbatim passages of a document."""

from collections.abc import Iterator
from typing import NamedTuple

from scout.formats.document import Block, Document, Entry, join
from scout.formats.text import heading_text

# About the 256 word pieces that the embedding model reads.
PASSAGE_CHARS = 1000
ENTRY_CHARS = 4000
_CLAIM_CHARS = 300


class Passage(NamedTuple):
    claim: str
    uri: str
    quote: str
    source: str
    """The address of the document whose text holds the quote."""
    section: str = ""
    """The headings above it: "Removed" says what a bare list of names means."""
    whole: str = ""
    """The uncut text, where the quote is only its start."""


def whole_entries(document: Document) -> Iterator[Passage]:
    """One passage for each entry of a feed; a page is still split."""
    if not document.is_feed:
        yield from passages(document)
        return
    for entry in document.entries:
        if text := join(entry.blocks) or entry.title:
            quote = next(_pieces(text, ENTRY_CHARS))
            yield Passage(_claim(entry.title, quote), entry.uri, quote, document.url, whole=text)


def passages(document: Document) -> Iterator[Passage]:
    for entry in document.entries:
        for headings, text in _sections(entry, document.is_feed):
            title = entry.title if document.is_feed or not headings else headings[-1]
            for quote in _pieces(text, PASSAGE_CHARS):
                yield Passage(_claim(title, quote), entry.uri, quote, document.url, " > ".join(headings))


def _sections(entry: Entry, is_feed: bool) -> Iterator[tuple[list[str], str]]:
    """Each run of text with the headings that lead it, and the path of headings down to it."""
    path: list[Block] = []
    run: list[Block] = []
    for block in entry.blocks or ([Block(entry.title)] if is_feed else []):
        if block.level:
            if run and not run[-1].level:
                yield [heading_text(heading)[:_CLAIM_CHARS] for heading in path], join(run)
                run = []
            path = [*(heading for heading in path if heading.level < block.level), block]
        run.append(block)
    yield [heading_text(heading)[:_CLAIM_CHARS] for heading in path], join(run)


def _pieces(text: str, limit: int) -> Iterator[str]:
    """Slices that end at a list item, else a line, else a sentence, else a word."""
    start = 0
    while start < len(text):
        end = start + limit
        if end < len(text):
            cuts = (text.rfind(mark, start + limit // 4, end) for mark in ("\n- ", "\n* ", "\n", ". ", " "))
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end


def _claim(title: str, quote: str) -> str:
    return next(_pieces(title or quote.split("\n")[0], _CLAIM_CHARS if not title else ENTRY_CHARS))
