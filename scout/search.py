"""One search, from addresses and a query to Findings."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from common.bus.blobs import Blobs
from common.home import Home
from common.messages.scout import Finding
from common.settings.scout import ScoutSettings
from scout import store
from scout.addresses import Resolver, system_resolver
from scout.crawl import Crawl, Source, named
from scout.dedup.index import DuplicateIndex, blank_sketch
from scout.embeddings import Embedder
from scout.fetch import Fetcher
from scout.findings import group, to_findings, within_budget
from scout.formats.document import Document
from scout.passages import passages, whole_entries
from scout.ranking import rank

# Ranked passages cost some 200 tokens each, so this many overfill the budget even if most are duplicates.
_MAX_RANKED = 2000


class Result(NamedTuple):
    findings: list[Finding]
    errors: list[str]


def search(
    home: Home,
    settings: ScoutSettings,
    sources: Sequence[str],
    query: str = "",
    *,
    links: Sequence[str] = (),
    everything: bool = False,
    resolver: Resolver = system_resolver,
) -> Result:
    """`sources` are what the user named. `links` came from anywhere else, and must be public.

    A query leaves out what seems unrelated, unless `everything` is set: a task's goal is no search phrase.
    """

    async def read() -> tuple[list[Document], list[str]]:
        with closing(store.shared(home)) as db:
            crawl = Crawl(Fetcher(settings, db, resolver))
            # The import takes as long as the fetching, which mostly waits.
            asyncio.get_running_loop().run_in_executor(None, blank_sketch)
            frontier = [*map(named, sources), *map(Source, links)] or await crawl.search(query)
            return await crawl.read(frontier), crawl.errors

    documents, errors = asyncio.run(read())
    with closing(Embedder(settings, errors.append)) as embedder, closing(store.connect(":memory:")) as seen:
        index = DuplicateIndex(seen, embedder.alike)
        if query:
            found = [passage for document in documents for passage in passages(document)]
            ranked = found if everything and len(found) == 1 else rank(query, found, embedder)
            if everything:
                ranked = list(dict.fromkeys(ranked + found))
            groups = list(within_budget(group(ranked[:_MAX_RANKED], index), settings.context_tokens))
        else:
            groups = group((passage for document in documents for passage in whole_entries(document)), index)
    return Result(to_findings(groups, documents, Blobs(home)), errors)
