"""What a response is. The body decides, since servers label feeds and pages at random."""

import json
import re

from w3lib.encoding import html_to_unicode

from scout.addresses import SourceError
from scout.formats.document import Document, Entry
from scout.formats.feed import read_json_feed, read_opml, read_release_list, read_xml_feed
from scout.formats.page import read_linked_data, read_page
from scout.formats.text import heading_text, text_blocks

_ROOT_TAG = re.compile(r"(?:\s++|<\?.*?>|<!--.*?-->|<!(?!--)[^>]*+>|\]>)*+<(?:[\w-]+:)?([\w-]+)", re.DOTALL)
_MARKDOWN_NAME = re.compile(r"\.(md|markdown|rst|txt)([?#]|$)", re.IGNORECASE)


def read_document(url: str, content_type: str, body: bytes) -> Document:
    text = html_to_unicode(content_type, body)[1]
    root = match[1].lower() if (match := _ROOT_TAG.match(text)) else ""
    if root in ("rss", "feed", "rdf"):
        return read_xml_feed(url, content_type, body)
    if root == "opml":
        return read_opml(url, text)
    if text.startswith("%PDF-") or text[:1024].count("\0") > 2:
        raise SourceError("not a feed, a page or text")
    if (text.lstrip().startswith("{") or "json" in content_type) and (document := _read_json(url, text, content_type)):
        return document
    is_markdown = _MARKDOWN_NAME.search(url) or content_type.startswith(("text/plain", "text/markdown"))
    if root in ("html", "head", "body") or (not is_markdown and (root or ("html" in content_type and "</" in text))):
        return read_page(url, text)
    blocks = text_blocks(text)
    title = heading_text(blocks[0]) if blocks and blocks[0].level else ""
    return Document(url, [Entry(title, url, blocks)], title=title)


def _read_json(url: str, text: str, content_type: str) -> Document | None:
    try:
        data = json.loads(text, strict=False)
    except ValueError as error:
        if "json" in content_type or "jsonfeed.org" in text[:200]:
            raise SourceError(f"not valid JSON: {error}") from error
        return None
    if isinstance(data, list) and all(isinstance(each, dict) and "tag_name" in each for each in data):
        return read_release_list(url, data)
    if isinstance(data, dict) and "@context" in data:
        return read_linked_data(url, data)
    if isinstance(data, dict) and "version" in data and isinstance(data.get("items"), list):
        return read_json_feed(url, str(data.get("title", "")), data["items"])
    return None
