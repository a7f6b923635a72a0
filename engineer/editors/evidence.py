"""The items of a general prompt: the failure, the tests, and the suspected files, whole or in excerpts."""

import posixpath
import re
from collections.abc import Iterator

from common.code.outline import outline_file
from common.context.clip import clip, fits
from common.context.packer import Item, cost
from engineer.editors.scene import Scene
from engineer.editors.text import fenced, lines_of

# Shares of the room. What one part leaves goes to the files.
_FAILURE_SHARE, _TESTS_SHARE, _ITEMS_SHARE, _FIRST_FILE_SHARE = 0.15, 0.2, 0.4, 0.8
_MOST_FAILURE_TOKENS = 3000
_FAILURES, _FILES, _EXCERPTS = 3, 10, 8
_WHOLE_FILES = 3
# Every token is paid for, and the model can ask to read more.
_UNLIKELY_FILE_TOKENS = 800
_LINES_AROUND = 12
_LEAST_EXCERPT_TOKENS = 60
_LANGUAGES = {".py": "python", ".js": "javascript", ".mjs": "javascript", ".ts": "typescript", ".rs": "rust"}


def gather(scene: Scene, room: int) -> list[Item]:
    brief = scene.brief
    notes = [*_failure(scene, min(int(room * _FAILURE_SHARE), _MOST_FAILURE_TOKENS)), *refusal(scene, room // 5)]
    tests = list(_tests(scene, int(room * _TESTS_SHARE)))
    room -= sum(map(cost, [*notes, *tests])) + min(sum(map(cost, brief.items)), int(room * _ITEMS_SHARE))
    files: list[Item] = []
    paths = scene.location.files[:_FILES]
    for rank, path in enumerate(paths):
        share = room if len(paths) == 1 else int(room * (_FIRST_FILE_SHARE if rank == 0 else 0.5))
        if rank >= scene.location.likely:
            share = min(share, _UNLIKELY_FILE_TOKENS)
        elif rank < _WHOLE_FILES and fits(scene.text(path), room):
            share = room
        shown = list(_file(scene, path, share, relevance=2 / (2 + rank), required=rank == 0))
        room -= sum(map(cost, shown))
        files += shown
    return [*tests, *files, *notes[:1], *brief.items, *notes[1:]]


def refusal(scene: Scene, tokens: int) -> list[Item]:
    feedback = clip(scene.brief.feedback, tokens)
    return [Item("your last edit was not accepted", feedback, "verified", required=True)] if feedback else []


def _failure(scene: Scene, tokens: int) -> Iterator[Item]:
    brief = scene.brief
    shown = brief.failures[:_FAILURES]
    reports = [f"FAILED {each.test}\n{clip(each.text or each.error, tokens // len(shown))}" for each in shown]
    if more := [each.test for each in brief.failures[_FAILURES:]]:
        reports.append(clip(f"{len(more)} more fail: {', '.join(more)}", tokens // 8))
    text = "\n".join(reports) if any(each.text or each.error for each in shown) else brief.output
    yield Item(f"$ {brief.acceptance_cmd}", clip(text.strip(), tokens), "verified", required=True)


def _tests(scene: Scene, tokens: int) -> Iterator[Item]:
    paths = [
        path for path in dict.fromkeys(each.path for each in scene.location.tests) if path not in scene.location.files
    ]
    for path in paths[:_FAILURES]:
        note = " (editable)" if scene.brief.editable(path) else " (frozen)"
        yield from _file(scene, path, tokens // min(len(paths), _FAILURES), relevance=0.9, note=note)


def _whole(scene: Scene, path: str, relevance: float = 1, required: bool = False, note: str = "") -> Item:
    text = fenced(scene.text(path), language(path))
    return Item(path + note, text, "verified", relevance, required=required, stable=True)


def _file(
    scene: Scene, path: str, tokens: int, relevance: float, required: bool = False, note: str = ""
) -> Iterator[Item]:
    if not scene.text(path) and scene.index.source(path):
        return
    whole = _whole(scene, path, relevance, required, note)
    if fits(whole.text, tokens) and cost(whole) <= tokens:
        yield whole
        return
    lines = lines_of(scene.text(path))
    taken: dict[range, Item] = {}
    for span, centre in _spans(scene, path, lines):
        if tokens < _LEAST_EXCERPT_TOKENS or len(taken) == _EXCERPTS:
            break
        if any(span.start < other.stop and other.start < span.stop for other in taken):
            continue
        while True:
            label = f"{path}:{span.start + 1}-{span.stop} (an excerpt{_inside(scene, path, span)}){note}"
            text = fenced(clip("\n".join(lines[span.start : span.stop]), tokens * 2), language(path))
            item = Item(label, text, "verified", relevance, required=required and not taken, stable=True)
            if cost(item) <= tokens or len(span) <= 1 or taken:
                break
            reach = (len(span) - 1) // 3  # so that it shrinks even from three lines
            span = range(max(span.start, centre - reach), min(span.stop, centre + reach + 1))
        if cost(item) <= tokens or item.required:
            taken[span] = item
            tokens -= cost(item)
    yield from (taken[span] for span in sorted(taken, key=lambda span: span.start))
    if (
        required
        and path.endswith(".py")
        and fits(listing := outline_file(scene.index, path, line_numbers=True), tokens)
    ):
        yield Item(f"outline of {path}", listing, "verified", relevance / 2, stable=True)


def _spans(scene: Scene, path: str, lines: list[str]) -> Iterator[tuple[range, int]]:
    """The parts of a file that matter most, each with the line to keep if it must shrink. Lines count from 0."""
    pointed = [line - 1 for line in scene.location.lines.get(path, ()) if 0 < line <= len(lines)]
    module = scene.index.module(path)
    found = [module.named(each.name) for each in (*scene.location.tests, *scene.location.symbols) if each.path == path]
    spans = [range(each.first_line - 1, each.last_line) for each in found if each]
    if module.definitions and (spans or path in scene.location.files[:1]):
        spans.insert(1, range(min(module.definitions[0].first_line - 1, 3 * _LINES_AROUND)))
    for span in filter(None, spans):
        yield span, next((line for line in pointed if line in span), span.start)
    for line in pointed if any(found) else [*pointed, *_mentions(scene, lines), 0]:
        yield range(max(line - _LINES_AROUND // 3, 0), min(line + _LINES_AROUND, len(lines))), line


def _mentions(scene: Scene, lines: list[str]) -> list[int]:
    """Lines with words of the spec or the tests that are rare in the file, the rarest first."""
    places: dict[str, list[int]] = {}
    for at, line in enumerate(lines):
        for word in scene.words.intersection(re.findall(r"[^\W\d]\w{2,}", line)):
            places.setdefault(word, []).append(at)
    spoken = set(re.findall(r"\w+", scene.brief.spec))
    rarest = sorted(places, key=lambda word: (word not in spoken, len(places[word]), word))
    return [at for word in rarest if len(places[word]) <= _EXCERPTS for at in places[word]]


def _inside(scene: Scene, path: str, span: range) -> str:
    found = scene.index.module(path).at_line(span.start + 1)
    return f" of {found.name}" if found and span.start else ""


def language(path: str) -> str:
    suffix = posixpath.splitext(path)[1]
    return _LANGUAGES.get(suffix, suffix[1:] if suffix[1:].isalnum() else "")
