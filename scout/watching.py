"""One poll of a watch: read its sources, and send on what has not been seen."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.bus.client import Bus
from common.home import Home
from common.ids import derived_id, new_id
from common.messages.scout import Finding, NewsFound
from common.settings.scout import ScoutSettings
from common.watches import Poll, Watch, Watches
from scout import store
from scout.crawl import Crawl, named
from scout.dedup.index import DuplicateIndex
from scout.embeddings import Embedder
from scout.fetch import Fetcher
from scout.findings import group, to_findings
from scout.formats.document import Document
from scout.passages import passages
from scout.releases import read_releases

ByPackages = list[tuple[tuple[str, ...], list[Document]]]


def poll(home: Home, settings: ScoutSettings, watch: Watch) -> None:
    with news(home, settings, watch) as findings:
        if findings:
            with Bus(home, "scout") as bus:
                for finding in findings:
                    bus.post(
                        finding, key=derived_id(watch.id, finding.claim, finding.section, finding.uri, finding.sha256)
                    )
                bus.publish(NewsFound(watch=watch.id, poll=new_id()))


@contextmanager
def news(home: Home, settings: ScoutSettings, watch: Watch) -> Iterator[list[Finding]]:
    """New Findings. They count as seen only once the block ends, so a crash repeats them and loses none."""
    watches = Watches(home)
    read, errors = asyncio.run(_read(home, settings, watch))
    findings = []
    with closing(store.connect(watches.seen_path(watch))) as seen, seen:
        with closing(Embedder(settings, errors.append)) as embedder:
            index = DuplicateIndex(seen, embedder.alike)
            for packages, documents in read:
                # Content decides what is new. Ids are not looked at: feeds reuse them and rewrite them.
                groups = group(
                    (each for document in documents for each in passages(document)), index, " ".join(packages)
                )
                found = to_findings(groups, documents, Blobs(home))
                findings += [replace(finding, watch=watch.id, packages=packages) for finding in found]
        yield findings
    urls = tuple(document.url for _, documents in read for document in documents if document.entries)
    watches.record(watch, Poll(time.time(), urls, tuple(errors)))


async def _read(home: Home, settings: ScoutSettings, watch: Watch) -> tuple[ByPackages, list[str]]:
    with closing(store.shared(home)) as db:
        crawl = Crawl(Fetcher(settings, db), follow_feeds=bool(watch.sources))
        if watch.sources or not watch.template:
            return [((), await crawl.read(map(named, watch.sources)))], crawl.errors
        tools = watch.template.toolchain
        return await read_releases(crawl, Path(tools.repo), tools.virtual_env, settings.python_index), crawl.errors
