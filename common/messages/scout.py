"""What the Scout is asked, and what it finds."""

from typing import ClassVar

from msgspec import Struct

from common.messages.base import Message


class SearchRequested(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("architect",)

    search: str
    sources: tuple[str, ...]
    query: str = ""
    node: str = ""  # the node that needs it, if only one does

    def handle(self) -> str:
        return self.search


class Duplicate(Struct, frozen=True):
    uri: str
    quote: str


class Finding(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("scout",)

    claim: str
    uri: str
    quote: str
    retrieved_at: str
    sha256: str  # of the quote in UTF-8
    duplicates: tuple[Duplicate, ...] = ()
    text: str = ""  # the blob of the normalised source, in which the quote can be found again
    search: str = ""


class SearchEnded(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("scout",)

    search: str
    errors: tuple[str, ...] = ()  # one for each broken source, naming it
