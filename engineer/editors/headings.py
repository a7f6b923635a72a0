"""Which file a block is for. Prose above a fence is not a file name."""

import posixpath
import re
from dataclasses import dataclass

from engineer.editors.reply import Block
from engineer.editors.scene import Scene

_LABEL = re.compile(r"(?:(update|edit)|(?:new |create )?(?:file(?: ?name)?|path))\s*:\**\s*", re.IGNORECASE)
_PATH = re.compile(r"[\w.~/@+-][\w./@+\[\]$-]*")
_EXTENSION = re.compile(r".*\.[A-Za-z]\w{0,11}")
_COMMENT = re.compile(r"(?:#|//|--) *(.+)")
_BARE_NAME = re.compile(
    r"[A-Z]\w+(?<!Pro)file|makefile|justfile|LICEN[CS]E|README|CHANGELOG|NOTICE|VERSION|BUILD|CODEOWNERS"
)
_NOT_FILES = ("sh", "bash", "shell", "console", "text", "output")


@dataclass(frozen=True)
class Heading:
    path: str  # empty if the block names none
    code: str  # without a first line that only gave the path
    partial: bool = False  # said to be only the definitions that change
    owner: str = ""  # the class, where the heading was `path::Class.method`
    firm: bool = False  # a path on its own, not one picked out of a sentence


def heading_of(scene: Scene, block: Block) -> Heading:
    if block.kind == "diff" and _is_path(scene, block.heading, spaces=True) and not block.heading.endswith(":"):
        return Heading(block.heading, block.text, firm=True)
    first, _, rest = block.text.partition("\n")
    comment = _COMMENT.fullmatch(first) if block.kind == "code" else None
    in_fence = re.sub(r"^\w+[ :]+(?:\w+=)?", "", block.info) if block.kind == "code" else ""
    for line, code in ((block.heading, block.text), (in_fence, block.text), (comment[1] if comment else "", rest)):
        if found := _alone(scene, line, code):
            kept = (
                code is rest and scene.text(found.path).startswith(first) if scene.brief.editable(found.path) else False
            )
            return Heading(found.path, block.text, firm=True) if kept else found
    return Heading(_in_sentence(scene, block), block.text)


def _alone(scene: Scene, line: str, code: str) -> Heading | None:
    text = re.sub(r"^(?:#+|[-*>]|\d+\.) +|^\[verified\] ", "", line).strip("* ")
    if label := _LABEL.match(text):
        text = text[label.end() :]
    text = re.sub(r" \([\w ,-]+\)$", "", text.rstrip(":")).strip("*`'\" ").rstrip(":")
    path, _, name = text.partition("::")
    if not _is_path(scene, path, spaces=bool(label)):
        return None
    return Heading(path, code, bool(name or (label and label[1])), name.rpartition(".")[0], firm=True)


def _is_path(scene: Scene, text: str, spaces: bool) -> bool:
    if text in scene.brief.blobs or text in scene.location.new_files or _BARE_NAME.fullmatch(text):
        return True
    if len(text.encode(errors="replace")) > 250 or text.endswith((".", "/")):
        return False
    if " " in text:
        folder = posixpath.dirname(text)
        spaces = spaces or (bool(folder) and any(path.startswith(f"{folder}/") for path in scene.brief.blobs))
        return spaces and bool(_EXTENSION.fullmatch(text)) and bool(_PATH.fullmatch(text.replace(" ", "_")))
    owner = text.partition(".")[0]
    if "/" not in text and any(each.name in (text, owner) and owner[0].isupper() for each in scene.location.symbols):
        return False  # `Cart.total`
    return bool(_PATH.fullmatch(text)) and ("/" in text or bool(_EXTENSION.fullmatch(text)))


def _in_sentence(scene: Scene, block: Block) -> str:
    """The file in "Here is the new `calc.py`:", if it is one that may be edited and the block is in its language."""
    sentence = block.heading.rstrip(":. ")
    last = re.search(r"`([^`]+)`\**$|(\S+)$", sentence)
    if not last or block.info in _NOT_FILES:
        return ""
    path = last[1] or last[2].strip("*")
    creates = (
        last[1] and re.search(r"\b(?:creat|new file|add a)", sentence, re.IGNORECASE) and _is_path(scene, path, False)
    )
    known = path in scene.brief.blobs or path in scene.location.new_files
    fits = path.endswith(".py") == block.info.startswith("py") or not block.info
    return path if (known or creates) and fits and scene.brief.editable(path) else ""
