"""A web page: its main text, its JSON-LD and the feeds that it advertises."""

import json
from collections.abc import Iterator

from scout.formats.document import Block, Document, Entry, join
from scout.formats.markup import Element, element_blocks, fragment_blocks, parse_html
from scout.formats.text import absolute, one_line

_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_CHROME_ROLES = ("navigation", "banner", "contentinfo", "search")
_LINKED_TEXT_KEYS = ("articleBody", "releaseNotes", "text")


def read_page(url: str, html: str) -> Document:
    root = parse_html(html)
    mains = [element for element in root.iter() if element.tag == "main" or element.get("role") == "main"]
    blocks = element_blocks(mains[0], _is_chrome) if mains else []
    blocks = blocks or element_blocks(root, _is_chrome)
    linked = [node for script in root.iterfind(".//script[@type='application/ld+json']") for node in _nodes(script)]
    blocks += _unseen(linked, blocks)
    headline = next((str(node["headline"]) for node in linked if "headline" in node), "")
    title = one_line(root.findtext("head/title") or headline)
    return Document(url, [Entry(title, url, blocks)], title=title, feeds=_feeds(url, root))


def read_linked_data(url: str, data: object) -> Document:
    nodes = list(_objects(data))
    title = next((str(node[key]) for node in nodes for key in ("headline", "name") if key in node), "")
    return Document(url, [Entry(one_line(title), url, _unseen(nodes, []))])


def _is_chrome(element: Element) -> bool:
    if element.tag in ("header", "footer", "aside"):
        # Inside an article these hold its title and its warnings.
        return next(element.iterancestors("article", "section", "main"), None) is None
    return element.tag == "nav" or element.get("role") in _CHROME_ROLES or element.get("hidden") is not None


def _feeds(url: str, root: Element) -> list[str]:
    base = root.find(".//base[@href]")
    url = url if base is None else absolute(url, base.get("href", ""))
    links = (
        absolute(url, link.get("href", ""))
        for link in root.iter("link")
        if "alternate" in link.get("rel", "").lower().split() and link.get("type", "").lower() in _FEED_TYPES
    )
    # Later ones are the same entries in another format, or comments.
    return [link for link in links if link][:1]


def _nodes(script: Element) -> list[dict[str, object]]:
    try:
        return list(_objects(json.loads(script.text or "", strict=False)))
    except (ValueError, RecursionError):
        return []


def _objects(data: object) -> Iterator[dict[str, object]]:
    if isinstance(data, dict):
        yield data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _objects(item)


def _unseen(nodes: list[dict[str, object]], shown: list[Block]) -> list[Block]:
    """Text that only the JSON-LD has, as on a page that scripts render."""
    visible = "".join(join(shown).split())
    texts = [node.get(key) for node in nodes for key in _LINKED_TEXT_KEYS]
    if not shown and not any(texts):
        texts = [node.get("description") for node in nodes]
    blocks = [block for text in texts if isinstance(text, str) for block in fragment_blocks(text)]
    return [block for block in blocks if "".join(block.text.split())[:80] not in visible]
