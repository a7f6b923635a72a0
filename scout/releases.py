"""Where a repository's dependencies announce their releases."""

import asyncio
import json
import random
import re
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from common.errors import SetupError
from common.manifests import declared, import_names, installed
from scout.addresses import SourceError
from scout.crawl import Crawl, Source, named
from scout.formats.document import Document

_NOTES_LABEL = re.compile(r"change|release|history|news|what.?s.?new", re.IGNORECASE)
_FORGE = re.compile(r"https?://(?:www\.)?(github\.com|gitlab\.com|codeberg\.org)/(?!sponsors/)([\w.-]+/[\w.-]+)(/.*)?")
_RELEASE_FEEDS = {"github.com": "releases.atom", "gitlab.com": "-/releases.atom", "codeberg.org": "releases"}


def release_sources(project_urls: Iterable[tuple[str, str]]) -> list[str]:
    """A package's changelog, and the release feed of its repository."""
    notes, feeds = [], []
    for label, url in project_urls:
        url = url.strip().partition("#")[0]
        if forge := _FORGE.fullmatch(url):
            host, project, rest = forge[1], forge[2].removesuffix(".git"), forge[3] or ""
            feeds.append(f"https://{host}/{project}/{_RELEASE_FEEDS[host]}")
            if _NOTES_LABEL.search(label) and "/blob/" in rest:
                notes.append(_raw_file(host, project, rest))
        elif _NOTES_LABEL.search(label):
            notes.append(url)
    return notes[:1] + feeds[:1]


def _raw_file(host: str, project: str, blob_path: str) -> str:
    if host == "github.com":
        return f"https://raw.githubusercontent.com/{project}{blob_path.removeprefix('/blob')}"
    return f"https://{host}/{project}{blob_path.replace('/blob/', '/raw/', 1)}"


async def read_releases(
    crawl: Crawl, repo: Path, virtual_env: str, index: str
) -> list[tuple[tuple[str, ...], list[Document]]]:
    """Each dependency's import names, with its release notes."""
    trusted = named(index).trusted

    async def read(name: str) -> tuple[tuple[str, ...], list[Document]]:
        distribution = installed(name, repo, virtual_env)
        try:
            urls = _installed_urls(distribution) if distribution else await _indexed_urls(crawl, index, name)
            if not (sources := release_sources(urls)):
                raise SourceError(
                    "its metadata names no changelog or repository; add its feed with `quartet watch add`"
                )
        except SourceError as error:
            crawl.report(name, str(error))
            sources = []
        # A package's author wrote these addresses, so they are links and not the user's word.
        return import_names(name, distribution), await crawl.read(Source(url, trusted) for url in sources)

    try:
        names = list({dependency.name for dependency in declared(repo)})
    except SetupError as error:
        crawl.report(str(repo), error.message)
        return []
    # Where a budget or a host's quota runs out, it should not be the same packages that miss every poll.
    random.shuffle(names)
    return sorted(await asyncio.gather(*map(read, names)), key=lambda pair: pair[0])


def _installed_urls(distribution: Distribution) -> list[tuple[str, str]]:
    lines = [line.partition(",") for line in distribution.metadata.get_all("Project-URL", [])]
    homes = distribution.metadata.get_all("Home-page", [])
    return [(label, url) for label, _, url in lines] + [("Homepage", url) for url in homes]


async def _indexed_urls(crawl: Crawl, index: str, name: str) -> list[tuple[str, str]]:
    # An index's robots.txt keeps crawlers off its API; this is a client of that API.
    fetched = await crawl.fetch(named(f"{index.rstrip('/')}/pypi/{name}/json"), robots=False)
    try:
        info = json.loads(fetched.body)["info"]
        urls = {**(info.get("project_urls") or {}), "Home": info.get("home_page")}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SourceError("the package index sent no metadata") from error
    return [(label, url) for label, url in urls.items() if isinstance(url, str)]
