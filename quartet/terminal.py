"""Output. Text from models, tests and feeds passes through here, and so cannot drive the terminal."""

import os
import re
import sys
from typing import TextIO

# Escape sequences whole; then any other control character but tab and newline, and the marks that reorder text.
_UNSAFE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
# JSON escapes the ASCII controls itself, and leaves these raw.
_RAW_IN_JSON = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}

# A line is plain text, or pieces that are each plain or (text, style).
Piece = str | tuple[str, str]
Line = str | list[Piece]


def plain(text: str) -> str:
    return _UNSAFE.sub("", text)


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(plain(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def render(line: Line, colour: bool = False) -> str:
    pieces = [(piece, "") if isinstance(piece, str) else piece for piece in ([line] if isinstance(line, str) else line)]
    return "".join(
        f"\x1b[{_STYLES[style]}m{plain(text)}\x1b[0m" if colour and style else plain(text) for text, style in pieces
    )


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def show(*lines: Line) -> None:
    """Data, on stdout."""
    _write(sys.stdout, lines)


def note(*lines: Line) -> None:
    """Progress, on stderr."""
    _write(sys.stderr, lines)


def _write(stream: TextIO, lines: tuple[Line, ...]) -> None:
    colour = has_colour(stream)
    stream.write("".join(render(line, colour) + "\n" for line in lines))
    stream.flush()


def show_json(*values: object) -> None:
    """Each value as one line of JSON on stdout. It may hold msgspec Structs."""
    import msgspec

    text = msgspec.json.Encoder().encode_lines(values).decode()
    sys.stdout.write(_RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text))
    sys.stdout.flush()


def complain(message: str, hint: str = "") -> None:
    note([("error:", "red"), " ", message], [("hint:", "cyan"), " ", hint or "run it again with --verbose for more"])


def table(rows: list[list[Piece]], indent: str = "") -> list[Line]:
    """Rows as lines with aligned columns."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    lines: list[Line] = []
    for row in cells:
        last = max((at for at, (text, _) in enumerate(row) if text), default=0)
        padded = [(text.ljust(widths[at] + 2), style) for at, (text, style) in enumerate(row[:last])]
        lines.append([indent, *padded, row[last]])
    return lines
