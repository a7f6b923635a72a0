"""One HTTP exchange, direct or through the operator's proxies, with no cookies and no credentials."""

import itertools
import urllib.request
import zlib
from collections.abc import Callable, Sequence

import httpx

from common.errors import SetupError
from scout.addresses import Origin, Resolver, SourceError, checked_addresses, is_trusted

AGENT = "quartet-scout"
_HEADERS = {b"User-Agent": AGENT.encode(), b"Accept": b"*/*", b"Accept-Encoding": b"gzip"}
_CONNECT_TIMEOUT_S = 5.0
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Egress:
    def __init__(self, proxies: Sequence[str], resolver: Resolver) -> None:
        self._resolver = resolver
        self._proxies = list(proxies)
        self._environment = urllib.request.getproxies()
        self._turns = itertools.count()
        self._tls = httpx.create_ssl_context()
        self._transports: dict[str | None, httpx.AsyncHTTPTransport] = {}
        for proxy in proxies:
            self._transport(proxy)

    async def send(self, url: httpx.URL, headers: dict[bytes, bytes], trusted: Origin | None) -> httpx.Response:
        """The next route is tried only when one cannot be reached, never after an answer."""
        *others, last = await self._routes(url, trusted)
        headers = {b"Host": url.netloc, **_HEADERS, **headers}
        extensions = {"timeout": {"connect": _CONNECT_TIMEOUT_S}}

        async def over(proxy: str | None, target: httpx.URL) -> httpx.Response:
            name = {} if proxy else {"sni_hostname": url.raw_host.decode()}
            request = httpx.Request("GET", target, headers=headers, extensions={**extensions, **name})
            return await self._transport(proxy).handle_async_request(request)

        for route in others:
            try:
                return await over(*route)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await over(*last)

    async def _routes(self, url: httpx.URL, trusted: Origin | None) -> list[tuple[str | None, httpx.URL]]:
        proxies = self._proxies_for(url)
        if proxies and is_trusted(url, trusted):
            return [(proxy, url) for proxy in proxies]
        addresses = await checked_addresses(url, trusted, self._resolver)
        if proxies:
            return [(proxy, url) for proxy in proxies]
        # Dialling the very address that was checked leaves no room for a second, different DNS answer.
        return [(None, url.copy_with(host=address)) for address in addresses]

    def _proxies_for(self, url: httpx.URL) -> list[str]:
        if urllib.request.proxy_bypass(url.netloc.decode()):
            return []
        if self._proxies:
            first = next(self._turns) % len(self._proxies)
            return self._proxies[first:] + self._proxies[:first]
        proxy = self._environment.get(url.scheme) or self._environment.get("all")
        return [proxy if "://" in proxy else f"http://{proxy}"] if proxy else []

    def _transport(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        if proxy not in self._transports:
            # The pool is keyed by address, so a kept connection could carry another name's request.
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            try:
                self._transports[proxy] = httpx.AsyncHTTPTransport(verify=self._tls, proxy=proxy, limits=limits)
            except (ValueError, httpx.InvalidURL):
                raise SetupError(
                    "a proxy address is not valid", "Write each as http://HOST:PORT or socks5://HOST:PORT."
                ) from None
        return self._transports[proxy]


async def read_body(response: httpx.Response, max_bytes: int, spend: Callable[[int], None]) -> bytes:
    """Inflates no more than the cap allows; httpx would inflate each chunk whole."""
    coding = response.headers.get("content-encoding", "").lower()
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if coding in ("gzip", "x-gzip", "deflate") else None
    if coding in ("br", "zstd"):
        raise SourceError(f"the server sent {coding}, which was not asked for")
    body = bytearray()
    async for raw in response.aiter_raw():
        try:
            chunk = inflater.decompress(raw, max_bytes + 1 - len(body)) if inflater else raw
        except zlib.error as error:
            raise SourceError(f"the compressed body is damaged: {error}") from error
        body += chunk
        spend(len(chunk))
        if max(len(body), response.num_bytes_downloaded) > max_bytes:
            raise SourceError(f"larger than the cap of {max_bytes:,} bytes (scout.max_response_bytes)")
    if inflater and body and not inflater.eof:
        raise SourceError("the compressed body is cut short")
    return bytes(body)
