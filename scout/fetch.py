"""Fetching within every bound: budget, pace, size, deadline, robots.txt and redirects."""

import asyncio
import sqlite3
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
from protego import Protego

from common.settings.scout import ScoutSettings
from scout.addresses import Origin, Resolver, SourceError, origin, system_resolver, web_url
from scout.cache import Cached, ResponseCache
from scout.egress import AGENT, Egress, read_body
from scout.formats.text import absolute
from scout.hosts import Host, retry_after_s

_MAX_REDIRECTS = 5
_MAX_CONNECTIONS = 100
_ROBOTS_FRESH_S = 3600


class Fetched(NamedTuple):
    url: str
    content_type: str
    body: bytes


class Answer(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


@dataclass
class Budget:
    """What one search has left. Every request counts, redirects and robots.txt among them."""

    fetches: int
    size_bytes: int

    def spend_fetch(self) -> None:
        self.spend_bytes(0)
        if self.fetches <= 0:
            raise SourceError("the search has spent its fetches (scout.max_fetches)")
        self.fetches -= 1

    def spend_bytes(self, count: int) -> None:
        self.size_bytes -= count
        if self.size_bytes < 0:
            raise SourceError("the search has spent its bytes (scout.max_search_bytes)")


class Fetcher:
    def __init__(self, settings: ScoutSettings, db: sqlite3.Connection, resolver: Resolver = system_resolver) -> None:
        self.settings = settings
        self.budget = Budget(settings.max_fetches, settings.max_search_bytes)
        self._db = db
        self._egress = Egress(settings.proxies, resolver)
        self._cache = ResponseCache(db)
        self._connections = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._hosts: dict[str, Host] = {}
        self._robots: dict[tuple[Origin, Origin | None], asyncio.Task[Protego]] = {}

    async def get(self, address: str, trusted: Origin | None, *, robots: bool = True) -> Fetched:
        """`trusted` is the origin that the user named on the way here, the only one that may be private."""
        for _ in range(_MAX_REDIRECTS + 1):
            url = web_url(address)
            if robots and not (await self._rules(url, trusted)).can_fetch(str(url), AGENT):
                raise SourceError("disallowed by robots.txt")
            cached = self._cache.get(address)
            answer = await self._ask(url, cached.conditions() if cached else {}, trusted)
            if not (target := _redirect(address, answer)):
                return self._accept(address, answer, cached)
            address = target
        raise SourceError(f"more than {_MAX_REDIRECTS} redirects")

    def read_file(self, address: str) -> Fetched:
        """Only for a file that the user named. `get` refuses the scheme, so no link or redirect leads here."""
        path = Path(url2pathname(urlsplit(address).path))
        try:
            if not path.is_file():
                raise SourceError("no such file; a web address starts with https://")
            if path.stat().st_size > self.settings.max_response_bytes:
                raise SourceError(f"larger than the cap of {self.settings.max_response_bytes:,} bytes")
            body = path.read_bytes()
        except OSError as error:
            raise SourceError(str(error.strerror)) from error
        self.budget.spend_bytes(len(body))
        return Fetched(address, "", body)

    def _accept(self, address: str, answer: Answer, cached: Cached | None) -> Fetched:
        sent = {name.lower(): value for name, value in answer.headers.raw}
        etag, modified = sent.get(b"etag"), sent.get(b"last-modified")
        if answer.status == 304 and cached:
            self.budget.spend_bytes(len(cached.body))
            fresh = cached._replace(etag=etag or cached.etag, modified=modified or cached.modified)
        elif httpx.codes.is_success(answer.status):
            fresh = Cached(etag, modified, answer.headers.get("content-type", ""), answer.body)
        else:
            raise SourceError(_describe(answer.status))
        if cached or fresh.conditions():
            self._cache.put(address, fresh)
        return Fetched(address, fresh.content_type, fresh.body)

    async def _ask(self, url: httpx.URL, headers: dict[bytes, bytes], trusted: Origin | None) -> Answer:
        """One request in the host's turn, repeated once if the host says when to come back."""
        host = self._host(url)
        for _ in range(2):
            async with host.turn(), self._connections:
                answer = await self._exchange(url, headers, trusted)
                retry_after = answer.headers.get("retry-after") or _quota_wait(answer.headers)
                if answer.status == 429 or (answer.status in (403, 503) and retry_after):
                    host.hold(wait_s := retry_after_s(retry_after, time.time()))
                    if wait_s > self.settings.fetch_deadline_s:
                        raise SourceError(f"{_describe(answer.status)}; {host.name} is left alone for {wait_s:.0f} s")
                    continue
                if url.path != "/robots.txt":
                    host.served()
                return answer
        raise SourceError(_describe(answer.status))

    async def _exchange(self, url: httpx.URL, headers: dict[bytes, bytes], trusted: Origin | None) -> Answer:
        self.budget.spend_fetch()
        try:
            async with asyncio.timeout(self.settings.fetch_deadline_s):
                response = await self._egress.send(url, headers, trusted)
                try:
                    body = b""
                    if response.is_success:
                        body = await read_body(response, self.settings.max_response_bytes, self.budget.spend_bytes)
                    return Answer(response.status_code, response.headers, body)
                finally:
                    await response.aclose()
        except TimeoutError:
            raise SourceError(
                f"not read within {self.settings.fetch_deadline_s:g} s (scout.fetch_deadline_s)"
            ) from None
        except (httpx.HTTPError, OSError) as error:
            raise SourceError(f"cannot fetch: {str(error) or type(error).__name__}") from error

    def _host(self, url: httpx.URL) -> Host:
        name = url.netloc.decode()
        if name not in self._hosts:
            self._hosts[name] = Host(name, self._db, self.settings)
        return self._hosts[name]

    async def _rules(self, url: httpx.URL, trusted: Origin | None) -> Protego:
        key = origin(url), trusted
        if key not in self._robots:
            self._robots[key] = asyncio.create_task(self._load_rules(url, trusted))
        return await asyncio.shield(self._robots[key])

    async def _load_rules(self, url: httpx.URL, trusted: Origin | None) -> Protego:
        address = str(url.join("/robots.txt"))
        cached = self._cache.get(address, _ROBOTS_FRESH_S)
        if cached is None:
            cached = Cached(None, None, "text/plain", await self._robots_text(address, trusted))
            self._cache.put(address, cached)
        rules = Protego.parse(cached.body.decode("utf-8-sig", "replace"))
        host = self._host(url)
        host.interval_s = max(host.interval_s, min(rules.crawl_delay(AGENT) or 0, _ROBOTS_FRESH_S))
        return rules

    async def _robots_text(self, address: str, trusted: Origin | None) -> bytes:
        """RFC 9309: a missing file allows everything, and a failing server nothing."""
        for _ in range(_MAX_REDIRECTS + 1):
            answer = await self._ask(web_url(address), {}, trusted)
            if answer.status >= 500:
                raise SourceError(f"{_describe(answer.status)} for robots.txt")
            if not (target := _redirect(address, answer)):
                return answer.body
            address = target
        return b""


def _redirect(address: str, answer: Answer) -> str:
    if answer.status not in (301, 302, 303, 307, 308) or "location" not in answer.headers:
        return ""
    if target := absolute(address, answer.headers["location"]):
        return target
    raise SourceError("refused: it redirects to something that is not a web address")


def _quota_wait(headers: httpx.Headers) -> str:
    """A spent quota, as GitHub reports it, in the form of Retry-After."""
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") != "0" or not reset.isdecimal():
        return ""
    return f"{max(float(reset) - time.time(), 1):.0f}"


def _describe(status: int) -> str:
    return f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
