"""From passages to Findings: duplicates grouped, sources stored, the context budget kept."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from common.bus.blobs import Blobs
from common.messages.scout import Duplicate, Finding
from common.model.tokens import count_tokens
from common.quotes import checksum
from scout.dedup.index import DuplicateIndex
from scout.dedup.rule import Statement
from scout.formats.document import Document
from scout.passages import Passage


def group(passages: Iterable[Passage], index: DuplicateIndex, scope: str = "") -> list[list[Passage]]:
    """The passages that the index has not seen before, each followed by its duplicates."""
    groups: dict[int, list[Passage]] = {}
    for passage in passages:
        statement = Statement(f"{passage.claim} {passage.section}", passage.whole or passage.quote, passage.source)
        placed = index.place(statement, scope)
        if placed.is_new or placed.group in groups:
            groups.setdefault(placed.group, []).append(passage)
    return list(groups.values())


def within_budget(groups: Iterable[list[Passage]], budget_tokens: int) -> Iterator[list[Passage]]:
    for members in groups:
        cost = sum(count_tokens(f"{passage.claim} {passage.uri} {passage.quote}") for passage in members)
        if cost <= budget_tokens:
            budget_tokens -= cost
            yield members


def to_findings(groups: list[list[Passage]], documents: list[Document], blobs: Blobs) -> list[Finding]:
    """Stores the text of each document that is quoted."""
    quoted = {passage.source for members in groups for passage in members}
    texts = {document.url: blobs.put_text(document.text()) for document in documents if document.url in quoted}
    titles = {document.url: document.title[:200] for document in documents}
    now = datetime.now(UTC).isoformat(timespec="seconds")

    def finding(first: Passage, *rest: Passage) -> Finding:
        others = {(each.uri, each.quote): each for each in rest if (each.uri, each.quote) != (first.uri, first.quote)}
        return Finding(
            claim=first.claim,
            uri=first.uri,
            quote=first.quote,
            retrieved_at=now,
            sha256=checksum(first.quote),
            duplicates=tuple(Duplicate(each.uri, each.quote, texts[each.source]) for each in others.values()),
            text=texts[first.source],
            section=first.section,
            source=first.source,
            source_title=titles[first.source],
        )

    return [finding(*members) for members in groups]
