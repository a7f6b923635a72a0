"""HTML as blocks of text."""

import re
from collections.abc import Callable

from lxml import etree
from lxml.html import defs

from scout.addresses import SourceError
from scout.formats.document import Block
from scout.formats.text import clean, one_line

Element = etree._Element

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BREAKS = frozenset(
    {"address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dl", "dt", "figcaption"}
    | {"figure", "footer", "header", "hr", "li", "main", "nav", "ol", "p", "pre", "section", "summary", "table"}
    | {"tr", "ul", *_HEADINGS}
)
_INVISIBLE = frozenset({"head", "script", "style", "template", "noscript", "svg", "iframe", "select"})
_OFTEN_UNCLOSED = _BREAKS | defs.empty_tags | {"td", "th", "a", "b", "i", "em", "strong", "span", "font", "code", "wbr"}
_OPENING = re.compile(r"<([A-Za-z][\w:.-]*+)(?=([^<>]*+))")
_CLOSING = re.compile(r"</([\w:.-]+)")


def parse_html(html: str) -> Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(clean(html).encode(), parser)
    if any("depth" in problem.message for problem in parser.error_log):
        raise SourceError("its elements are nested too deeply to be read in full")
    return etree.Element("html") if root is None else root


def fragment_blocks(html: str) -> list[Block]:
    """A feed's title or body. Authors rarely escape twice, so the `<T>` of `Vec<T>` arrives looking like a tag."""
    if "<" not in html and "&" not in html:
        return [Block(text)] if (text := one_line(html)) else []
    closed = {name.lower() for name in _CLOSING.findall(html)}

    def escape_unless_tag(match: re.Match[str]) -> str:
        name, rest = match[1], match[2]
        type_parameter = len(name) == 1 and name.isupper() and html[match.start() - 1 : match.start()].isalnum()
        is_tag = name.lower() in closed or name.lower() in _OFTEN_UNCLOSED or rest.endswith("/") or '="' in rest
        return match[0] if is_tag and not (type_parameter and f"</{name}>" not in html) else f"&lt;{name}"

    return element_blocks(parse_html(f"<body>{_OPENING.sub(escape_unless_tag, html)}"))


def element_blocks(root: Element, skip: Callable[[Element], bool] = lambda _: False) -> list[Block]:
    blocks: list[Block] = []
    pieces: list[str] = []
    preformatted = level = 0

    def close() -> None:
        raw = "".join(pieces)
        pieces.clear()
        if raw.strip() and (text := clean(raw) if preformatted else one_line(raw)):
            blocks.append(Block(text, level))

    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = str(element.tag)
        if tag in _BREAKS:
            close()
        preformatted += (tag == "pre") * (1 if event == "start" else -1)
        if tag in _HEADINGS:
            level = _HEADINGS[tag] if event == "start" else 0
        if event == "end":
            pieces.append(" " * (tag in ("td", "th")) + ((element is not root and element.tail) or ""))
        elif tag in _INVISIBLE or skip(element):
            walk.skip_subtree()
        else:
            pieces.append(element.text or "")
    close()
    return blocks
