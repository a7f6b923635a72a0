"""Cut a model's reply into blocks and directives, however it was laid out. Nothing here looks at a file."""

import re
from dataclasses import dataclass, field
from typing import Literal

_FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
_SEARCH, _REPLACE = re.compile(r"\s*<{5,9} SEARCH>?\s*"), re.compile(r"\s*>{5,9} REPLACE\s*")
_DIRECTIVE = re.compile(
    r"[\s*#>-]*(search|read|run|apply|blocked|(?:the )?test[ _](?:is )?wrong|delete|rename)\**\s*:\**\s*(.*)",
    re.IGNORECASE,
)
_DIFF_PREAMBLE = ("diff --git ", "index ", "new file mode", "deleted file mode", "similarity index", "rename ")
_DIFF_LANGUAGES = ("diff", "udiff", "patch")


class Unreadable(Exception):
    """The reply holds no edit that applies. The text is for the model."""


@dataclass(frozen=True)
class Block:
    kind: Literal["code", "replace", "diff"]
    text: str  # for a diff, its hunks without the two lines of paths
    heading: str = ""  # the line above it; for a diff, the new path
    info: str = ""  # what follows the opening fence; for a diff, the old path
    closed: bool = True


@dataclass(frozen=True)
class Directive:
    verb: str  # search, read, run, apply, blocked, test_wrong, delete or rename
    argument: str
    shouted: bool  # in capitals, as the instructions spell it, and so not likely to be prose


@dataclass
class Parts:
    blocks: list[Block] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)


def split(reply: str) -> Parts:
    reply = re.sub(r"\A\s*<think>.*?</think>", "", reply.replace("\r\n", "\n"), flags=re.DOTALL)
    parts = Parts()
    _scan(reply.split("\n"), parts, heading="")
    return parts


def _scan(lines: list[str], parts: Parts, heading: str) -> None:
    at = 0
    while at < len(lines):
        line, end = lines[at], at + 1
        if _SEARCH.fullmatch(line):
            end = _end_of_replace(lines, at)
            parts.blocks.append(Block("replace", _joined(lines[at:end]), heading))
            heading = ""
        elif _starts_diff(lines, at):
            end = _end_of_diff(lines, at + 2)
            hunks = _joined(lines[at + 2 : end]).rstrip("\n") + "\n"
            parts.blocks.append(Block("diff", hunks, *_diff_paths(line, lines[at + 1])))
        elif fence := _FENCE.fullmatch(line):
            end = _fenced(lines, at, fence, parts, heading)
            heading = ""
        elif line.startswith("rename from ") and "".join(lines[end : end + 1]).startswith("rename to "):
            parts.directives.append(Directive("rename", f"{line[12:]} -> {lines[end][10:]}", shouted=True))
        elif line.strip():
            heading = line.strip()
            parts.directives += filter(None, [_directive(line)])
        at = end


def _fenced(lines: list[str], start: int, opening: re.Match[str], parts: Parts, heading: str) -> int:
    """Take the block that opens at `start`, and return the number of the line after it."""
    indent, marker, info = opening[1], opening[2], opening[3].strip()
    at, depth = start + 1, 1
    while at < len(lines):
        if _SEARCH.fullmatch(lines[at]):
            at = _end_of_replace(lines, at)
            continue
        # A fence that is indented further is inside a docstring; one with a language opens a block inside Markdown.
        if (fence := _FENCE.fullmatch(lines[at])) and fence[2].startswith(marker) and len(fence[1]) <= len(indent):
            depth += 1 if fence[3].strip() else -1
            if not depth:
                break
        at += 1
    body = [line.removeprefix(indent) for line in lines[start + 1 : at]]
    filled = [line for line in body if line.strip()] or [""]
    is_diff = filled[0].startswith(_DIFF_PREAMBLE[0]) or _starts_diff(filled, 0)
    if any(map(_SEARCH.fullmatch, filled[:2])):
        _scan(body, parts, info if "." in info else heading)
    elif is_diff and depth:
        parts.blocks.append(Block("diff", "", closed=False))
    elif is_diff or all((found := _directive(line)) and found.shouted for line in filled):
        _scan(body, parts, "")
    elif filled[0].startswith("@@") or (info in _DIFF_LANGUAGES and not heading.endswith(_DIFF_LANGUAGES)):
        parts.blocks.append(Block("diff", _joined(body), heading, heading, closed=not depth))
    elif body != [""] or not depth:
        parts.blocks.append(Block("code", _joined(body), heading, info, closed=not depth))
    return at + 1


def _directive(line: str) -> Directive | None:
    if not (found := _DIRECTIVE.fullmatch(line)):
        return None
    argument = found[2].strip()
    if len(argument) > 1 and argument[0] == argument[-1] == "`":
        argument = argument.strip("`")
    return Directive("test_wrong" if "wrong" in found[1].lower() else found[1].lower(), argument, found[1].isupper())


def _end_of_replace(lines: list[str], start: int) -> int:
    for at in range(start, len(lines)):
        if _REPLACE.fullmatch(lines[at]):
            return at + 1
    raise Unreadable("A SEARCH block has no closing `>>>>>>> REPLACE` line. Send it again, complete.")


def _starts_diff(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _end_of_diff(lines: list[str], at: int) -> int:
    while at < len(lines) and lines[at][:1] in " +-@\\" and not _starts_diff(lines, at):
        at += 1
    return at


def _diff_paths(minus: str, plus: str) -> tuple[str, str]:
    """The new path and the old, without git's prefixes or diff's timestamps; empty for /dev/null."""
    old, new = (line[4:].partition("\t")[0].strip().strip('"') for line in (minus, plus))
    old, new = ("" if path == "/dev/null" else path for path in (old, new))
    if old[:2] in ("a/", "") and new[:2] in ("b/", ""):
        return new[2:], old[2:]
    return new, old


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
