"""Files as a model sees them, and back: lines that did not change keep their very bytes."""

import codecs
import difflib
import io
import re
import tokenize

from engineer.editors.reply import Unreadable


def decode(path: str, content: bytes) -> str:
    """The text with plain newlines and no byte order mark."""
    text = content.removeprefix(codecs.BOM_UTF8).decode(_encoding(path, content), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encode(path: str, text: str, original: bytes) -> bytes:
    """The new text in the original's encoding, byte order mark and line endings."""
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    raw = original.removeprefix(mark).splitlines(keepends=True)
    old, new = lines_of(decode(path, original)), lines_of(text.removeprefix("\ufeff"))
    ending = b"\r\n" if original.count(b"\r\n") * 2 > original.count(b"\n") else b"\n"
    # The new text's own coding line decides, so that changing that line converts the file.
    encoding = _encoding(path, text.encode(errors="replace"))
    same = _same_lines(old, new) if encoding == _encoding(path, original) and len(raw) == len(old) else {}
    try:
        lines = [raw[same[at]] if at in same else line.encode(encoding) + ending for at, line in enumerate(new)]
    except UnicodeEncodeError as error:
        character = ascii(error.object[error.start])
        raise Unreadable(f"{path} is saved as {encoding}, which cannot hold {character}. Use an escape.") from error
    lines = [line if line.endswith((b"\n", b"\r")) else line + ending for line in lines]
    if lines and raw and not original.endswith((b"\n", b"\r")):
        lines[-1] = lines[-1].rstrip(b"\r\n")
    return mark + b"".join(lines)


def lines_of(text: str) -> list[str]:
    """As Python and git count them: `str.splitlines` would also break at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"^\s?(`{3,})", text, re.MULTILINE))])
    body = text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def _encoding(path: str, content: bytes) -> str:
    if path.endswith((".py", ".pyi")):
        try:
            return tokenize.detect_encoding(io.BytesIO(content).readline)[0].removesuffix("-sig")
        except SyntaxError:
            pass  # The gate reports a bad coding line.
    return "utf-8"


def _same_lines(old: list[str], new: list[str]) -> dict[int, int]:
    """For each new line that is an old one, its old place. The ends are matched first, as difflib is quadratic."""
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    middle = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    runs = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    runs += [(head + run.a, head + run.b, run.size) for run in middle.get_matching_blocks()]
    return {there + step: here + step for here, there, size in runs for step in range(size)}
