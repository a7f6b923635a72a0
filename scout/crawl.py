"""The frontier: from the sources that were named to the documents that they hold."""

import asyncio
import json
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx

from scout.addresses import Origin, SourceError, origin, web_url
from scout.fetch import Fetched, Fetcher
from scout.formats.detect import read_document
from scout.formats.document import Document
from scout.formats.text import absolute, one_line

# A list of feeds, a site on it, that site's feed.
_MAX_DEPTH = 2
# A page with less text than this is only a signpost to its feed.
_THIN_PAGE_CHARS = 500
_SEARCH_RESULTS = 5
# Name look-ups block a thread each, and asyncio would allow six on two cores.
_THREADS = 32
# GitHub's robots.txt closes its Atom feeds to programs, and points them to its API.
_GITHUB_FEED = re.compile(r"^https://github\.com/([\w.-]+/[\w.-]+)/releases\.atom$")
_GITHUB_API = r"https://api.github.com/repos/\1/releases?per_page=10"
_USERINFO = re.compile(r"//[^/]*@")


class Source(NamedTuple):
    url: str
    trusted: Origin | None = None
    is_file: bool = False


def named(url: str) -> Source:
    """A source that the user gave. Only these may be private addresses or local files."""
    if url.startswith("file://"):
        return Source(url, is_file=True)
    try:
        return Source(url, origin(web_url(url)))
    except SourceError:
        return Source(url)


class Crawl:
    """It stops when the frontier is empty, or when the fetch, byte or time budget is spent."""

    def __init__(self, fetcher: Fetcher, *, follow_feeds: bool = False) -> None:
        self.errors: list[str] = []
        self._fetcher = fetcher
        self._follow_feeds = follow_feeds
        self._seen: set[Source] = set()
        self._parsing = asyncio.Lock()
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        self._ends_at = loop.time() + fetcher.settings.search_deadline_s

    async def read(self, sources: Iterable[Source], depth: int = 0) -> list[Document]:
        """Documents in the order of their sources. A source that fails is noted in `errors`."""
        fresh = [source for source in dict.fromkeys(sources) if source not in self._seen]
        self._seen.update(fresh)
        visits = await asyncio.gather(*(self._visit(source, depth) for source in fresh))
        return [document for documents in visits for document in documents]

    async def search(self, query: str) -> list[Source]:
        """The first results from the user's SearXNG. They are links, so none may be private."""
        if not self._fetcher.settings.searxng:
            self.report("search", "there is nothing to read, and no SearXNG is configured (scout.searxng)")
            return []
        endpoint = named(self._fetcher.settings.searxng.rstrip("/").removesuffix("/search") + "/search")
        url = f"{endpoint.url}?{httpx.QueryParams(q=query, format='json')}"
        try:
            # Its robots.txt keeps crawlers off the result pages; this is the API of the user's own instance.
            results = json.loads((await self.fetch(endpoint._replace(url=url), robots=False)).body)["results"]
            links = [absolute("", result["url"]) for result in results]
        except (SourceError, ValueError, LookupError, TypeError, AttributeError) as error:
            self.report(endpoint.url, f"{error} (SearXNG must list json under search.formats)")
            return []
        return [Source(link) for link in links if link][:_SEARCH_RESULTS]

    async def fetch(self, source: Source, *, robots: bool = True) -> Fetched:
        if source.is_file:
            return self._fetcher.read_file(source.url)
        try:
            async with asyncio.timeout_at(self._ends_at):
                return await self._fetcher.get(source.url, source.trusted, robots=robots)
        except TimeoutError:
            raise SourceError("the search has spent its time (scout.search_deadline_s)") from None

    def report(self, name: str, reason: str) -> None:
        self.errors.append(one_line(f"{_USERINFO.sub('//', name)}: {reason}"))

    async def _visit(self, source: Source, depth: int) -> list[Document]:
        try:
            fetched = await self.fetch(source._replace(url=_GITHUB_FEED.sub(_GITHUB_API, source.url)))
            # Off the loop, so that a huge feed does not eat the others' deadlines; one at a time, for memory.
            async with self._parsing:
                document = await asyncio.to_thread(read_document, *fetched)
        except Exception as error:  # Parsers fail on hostile input in ways of their own, and must stop no other source.
            self.report(source.url, str(error) if isinstance(error, SourceError) else f"cannot be read: {error!r}")
            return []
        is_thin = sum(len(block.text) for entry in document.entries for block in entry.blocks) < _THIN_PAGE_CHARS
        linked = []
        if document.feeds and depth < _MAX_DEPTH and (is_thin or self._follow_feeds):
            linked = await self.read((Source(url, source.trusted) for url in document.feeds), depth + 1)
        if not (document.is_feed or document.feeds or any(entry.blocks for entry in document.entries)):
            self.report(source.url, "it holds no text")
        return linked if linked and is_thin else [document, *linked]
