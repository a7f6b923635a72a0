"""What the Scout is asked, and what it finds."""

from typing import ClassVar

from msgspec import Struct

from common.messages.base import Message


class SearchRequested(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("architect",)

    search: str
    sources: tuple[str, ...]  # only what the user named: these may be private addresses or file:// URLs
    query: str = ""  # with nothing to read, it goes to the user's SearXNG
    links: tuple[str, ...] = ()  # addresses from a model or a page, which must be public
    recall: tuple["Finding", ...] = ()  # Findings of a watch, to be sent again as this task's
    node: str = ""  # the node that needs it, if only one does

    def handle(self) -> str:
        return self.search


class Duplicate(Struct, frozen=True):
    uri: str
    quote: str
    text: str = ""  # the blob of its own source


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
    section: str = ""  # the headings above the quote
    watch: str = ""
    source: str = ""  # the address that was fetched
    source_title: str = ""
    packages: tuple[str, ...] = ()  # the import names of the dependency whose feed it came from


class SearchEnded(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("scout",)

    search: str
    errors: tuple[str, ...] = ()  # one for each broken source, naming it


class NewsFound(Message, frozen=True, kw_only=True):
    """A poll has sent new Findings."""

    owners: ClassVar[tuple[str, ...]] = ("scout",)

    watch: str
    poll: str

    def standing_key(self) -> str:
        return f"news:{self.watch}"


class NewsMatched(Message, frozen=True, kw_only=True):
    """A watch's Findings have been compared with its repository, up to a sequence number."""

    owners: ClassVar[tuple[str, ...]] = ("architect",)

    watch: str
    poll: str
    upto: int

    def standing_key(self) -> str:
        return f"matched:{self.watch}"
