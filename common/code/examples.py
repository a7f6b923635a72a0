"""What a docstring says: its prose, and its examples, each a call with literal arguments and the value given for it."""

import ast
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from common.code.syntax import parse

_MAX_LINE_CHARS, _MAX_EXAMPLES = 400, 20
# What people write between a call and its value: `==`, an arrow of any kind, a comment sign or "returns".
_GIVES = re.compile(r"(?:\s*(?:#|[-=]{1,2}>|==?|[←-⇿➔-➿⟰-⟿]|(?:should )?returns?\b|is\b|gives\b)){1,3}\s*")
_HEADING = re.compile(r"\W*(?:for )?examples?\W*\d*\W*", re.IGNORECASE)


class Example(NamedTuple):
    path: str
    call: str
    value: str  # a literal


def examples(path: str, name: str, docstring: str) -> list[Example]:
    lines = [line.strip() for line in docstring.splitlines()]
    pairs = (_example(name, line, after) for line, after in zip(lines, [*lines[1:], ""], strict=False))
    return [Example(path, *pair) for pair in islice(filter(None, pairs), _MAX_EXAMPLES)]


def prose(name: str, docstring: str) -> str:
    """The docstring on one line, less each paragraph's part from its first example on. All of it if that is nothing."""
    return " ".join(" ".join(_prose_lines(name, docstring)).split() or docstring.split())


def _prose_lines(name: str, docstring: str) -> Iterator[str]:
    shows = False
    for line in map(str.strip, docstring.splitlines()):
        starts = _HEADING.fullmatch(line) or re.match(rf">>>|\W*{re.escape(name)}\s*\(.*\d|Input:", line)
        shows = bool(line) and (shows or bool(starts or _example(name, line, "")))
        if not shows:
            yield line


def _example(name: str, line: str, after: str) -> tuple[str, str] | None:
    # Anything but a bullet or a prompt before the name could change the meaning, as `len(` or `x = ` does.
    opening = re.match(rf"(?:[-*>\s]|assert |(?i:(?:for )?example):? )*(?={re.escape(name)}\s*\()", line)
    if not opening or len(line) > _MAX_LINE_CHARS:
        return None
    text = line[opening.end() :]
    for end in (found.end() for found in re.finditer(r"\)", text)):
        if isinstance(call := _expression(text[:end]), ast.Call):
            gives = _GIVES.match(text, end)
            if line.startswith(">>>") and (end == len(text) or after == "False"):
                said = "" if text[end:] else after
            else:
                said = text[gives.end() :] if gives else ""
            value = _expression(said.removesuffix("."))
            if value and all(map(_is_literal, [value, *call.args, *(each.value for each in call.keywords)])):
                return ast.unparse(call), ast.unparse(value)
            break
    return None


def _expression(text: str) -> ast.expr | None:
    match parse(text):
        case ast.Module([ast.Expr(value)]):
            return value
    return None


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return not any(isinstance(each, ast.Constant) and each.value is ... for each in ast.walk(node))
