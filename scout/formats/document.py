"""A source, as the Scout understands it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Block(NamedTuple):
    """A paragraph, list item or code block; or a heading, with its level."""

    text: str
    level: int = 0


class Entry(NamedTuple):
    """A feed's entry, or a whole page."""

    title: str
    uri: str
    blocks: list[Block]


@dataclass
class Document:
    url: str
    entries: list[Entry] = field(default_factory=list)
    is_feed: bool = False
    title: str = ""
    feeds: list[str] = field(default_factory=list)

    def text(self) -> str:
        """The normalised text. Every quote is a slice of it."""
        return "\n\n".join(join([Block(entry.title), *entry.blocks]) for entry in self.entries)


def join(blocks: Iterable[Block]) -> str:
    return "\n".join(block.text for block in blocks if block.text)
