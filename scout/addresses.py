"""Which addresses the Scout may dial."""

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable

import httpx

Resolver = Callable[[str], Awaitable[list[str]]]
Origin = tuple[str, str, int | None]

_NAT64 = "64:ff9b::/96"


class SourceError(Exception):
    """One source cannot be read. The others go on."""


def web_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        host = url.host
    except (httpx.InvalidURL, UnicodeError) as error:
        raise SourceError(f"not a valid address: {error}") from error
    if url.scheme not in ("http", "https") or not host:
        raise SourceError("only http and https addresses are fetched")
    if url.userinfo:
        raise SourceError("the address holds credentials, and the Scout sends none")
    if not 0 <= (url.port or 0) <= 65535:
        raise SourceError("not a valid address: the port is out of range")
    return url


def origin(url: httpx.URL) -> Origin:
    return url.scheme, url.host, url.port


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in ipaddress.ip_network(_NAT64) else None
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def checked_addresses(url: httpx.URL, trusted: Origin | None, resolver: Resolver) -> list[str]:
    """The addresses to dial. They may be private only on the origin that the user named."""
    try:
        addresses = await resolver(url.raw_host.decode())
    except (OSError, UnicodeError) as error:
        raise SourceError(f"cannot resolve {url.host}: {error}") from error
    if not is_trusted(url, trusted) and not all(map(is_public, addresses)):
        raise SourceError(f"refused: {url.netloc.decode()} is a private address that you did not name")
    return addresses


def is_trusted(url: httpx.URL, trusted: Origin | None) -> bool:
    # An intranet site that moves from http to https is still the site that the user named.
    upgraded = trusted == ("http", url.host, None) and url.port is None
    return upgraded or origin(url) == trusted
