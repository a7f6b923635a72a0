"""RSS, Atom, JSON Feed, release lists and OPML."""

import html
import io
import re
from typing import Any

import feedparser  # type: ignore[import-untyped]
from w3lib.encoding import http_content_type_encoding

from scout.addresses import SourceError
from scout.formats.document import Block, Document, Entry, join
from scout.formats.markup import fragment_blocks, parse_html
from scout.formats.text import absolute, one_line, text_blocks

# One of these sends feedparser to its loose parser, which unescapes twice.
_NOT_XML = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]|[\0-\x08\x0b\x0c\x0e-\x1f]|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);")
_NOT_XML_HEX = re.compile(rb"&#x0*(?:[0-8bcef]|1[\da-f]);", re.IGNORECASE)
_UTF8_XML = "application/xml; charset=utf-8"


def read_xml_feed(url: str, content_type: str, body: bytes) -> Document:
    # Given text/* or no type at all, feedparser would assume ASCII or Latin-1.
    charset = http_content_type_encoding(content_type)
    declared = {"content-type": f"application/xml; charset={charset}" if charset else "application/xml"}
    utf8 = feedparser.encodings.convert_to_utf8(declared, body.lstrip(), {})
    utf8 = _NOT_XML_HEX.sub(b"", _NOT_XML.sub(b"", utf8))
    base = absolute(url, url)
    parsed = feedparser.parse(
        io.BytesIO(utf8),  # Plain bytes that spell a path would be opened as a file.
        response_headers={"content-type": _UTF8_XML, "content-location": base},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if parsed.bozo and not parsed.entries:
        raise SourceError(f"not a well-formed feed: {parsed.bozo_exception}")
    entries = [_xml_entry(url, item, utf8) for item in parsed.entries]
    return Document(url, entries, is_feed=True, title=one_line(parsed.feed.get("title", "")))


def _xml_entry(url: str, item: Any, raw: bytes) -> Entry:
    bodies = [_blocks(detail) for detail in [*item.get("content", []), item.get("summary_detail")] if detail]
    blocks = max(bodies, key=lambda body: len(join(body)), default=[])
    title = one_line(join(_blocks(item.title_detail))) if "title_detail" in item else ""
    links = [link.get("href", "") for link in item.get("links", []) if link.get("rel") == "alternate"]
    link = next(filter(None, links), "")
    # An id stands in for a link only if it was written as one: feedparser resolves even "42" against the feed.
    if not link and item.get("guidislink") and html.escape(item.link, quote=False).encode() in raw:
        link = item.link
    return Entry(title, absolute(url, link) or url, blocks)


def _blocks(detail: Any) -> list[Block]:
    if "html" not in detail.type:
        return text_blocks(detail.value) if detail.type.startswith("text/") else []
    return _html_blocks(detail.value)


def _html_blocks(value: str) -> list[Block]:
    # Release feeds often put bare Markdown where HTML is declared, and its lines carry the structure.
    if re.search(r"^(#+|[-*]) ", value, re.MULTILINE) and not re.search(r"</|<br|<p>", value):
        return text_blocks(html.unescape(value))
    return fragment_blocks(value)


def read_json_feed(url: str, title: str, items: list[object]) -> Document:
    entries = [_json_entry(url, item) for item in items if isinstance(item, dict)]
    return Document(url, entries, is_feed=True, title=one_line(title))


def _json_entry(url: str, item: dict[str, object]) -> Entry:
    fields = {key: value for key, value in item.items() if isinstance(value, str)}
    blocks = fragment_blocks(fields.get("content_html", ""))
    blocks = blocks or text_blocks(fields.get("content_text") or fields.get("summary", ""))
    link = absolute(url, fields.get("url") or fields.get("external_url", ""))
    return Entry(one_line(fields.get("title", "")), link or url, blocks)


def read_release_list(url: str, releases: list[dict[str, object]]) -> Document:
    """GitHub's API, which Forgejo's follows."""
    items: list[object] = [
        {"title": each.get("name") or each["tag_name"], "url": each.get("html_url"), "content_text": each.get("body")}
        for each in releases
    ]
    return read_json_feed(url, "", items)


def read_opml(url: str, text: str) -> Document:
    # The HTML parser forgives the bare ampersands that exporters write, and expands no entities.
    links = (absolute(url, outline.get("xmlurl", "")) for outline in parse_html(text).iter("outline"))
    return Document(url, feeds=[link for link in links if link])
