"""Plain, Markdown and reStructuredText changelogs, and the normal form of all text."""

import re
import unicodedata
from urllib.parse import urljoin, urlsplit

from scout.formats.document import Block

# Controls and direction overrides act on a terminal; tag characters hide text from people but not from models.
_UNSAFE = re.compile("[\0-\b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HASH_HEADING = re.compile(r"(#{1,6})\s+\S")
_UNDERLINE = re.compile(r"([=\-~^])\1{2,}")
_VERSION_HEADING = re.compile(r"(?i:version |release |v)?\d+(\.\d+)+\w*( \(.{0,30}\)| - [\d-]+)?:?")
_BULLET = re.compile(r"([-*+•]|\d+[.)])\s")


def clean(text: str) -> str:
    lines = _UNSAFE.sub("", _ESCAPE_SEQUENCE.sub("", text)).splitlines()
    return unicodedata.normalize("NFC", "\n".join(line.rstrip() for line in lines)).strip("\n")


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def absolute(base: str, link: str) -> str:
    """The link as an absolute web address, or nothing."""
    try:
        url = urljoin(base, one_line(link))
        return url if link.strip() and urlsplit(url).scheme in ("http", "https") else ""
    except ValueError:
        return ""


def text_blocks(text: str) -> list[Block]:
    """Lines stay as they were written, markup and all."""
    blocks: list[Block] = []
    lines: list[str] = []
    fenced = False

    def close(level: int = 0) -> None:
        if lines:
            blocks.append(Block("\n".join(lines), level))
        lines.clear()

    for line in clean(text).split("\n"):
        fenced ^= line.lstrip().startswith(("```", "~~~")) and not (lines and _UNDERLINE.fullmatch(line) and not fenced)
        if fenced:
            lines.append(line)
        elif hashes := _HASH_HEADING.match(line):
            close()
            blocks.append(Block(line, len(hashes[1])))
        elif len(lines) == 1 and _UNDERLINE.fullmatch(line):
            lines.append(line)
            close("=-~^".index(line[0]) + 1)
        elif not line:
            close(2 if len(lines) == 1 and _VERSION_HEADING.fullmatch(lines[0]) else 0)
        else:
            if _BULLET.match(line):
                close(2 if len(lines) == 1 and _VERSION_HEADING.fullmatch(lines[0]) else 0)
            lines.append(line)
    close()
    return blocks


def heading_text(block: Block) -> str:
    return one_line(block.text.split("\n")[0].lstrip("#").rstrip("¶"))
