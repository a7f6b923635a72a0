"""What each sample of a small model is aimed at: a function to write, or one line of it to correct.

Such a model cannot find a fault, and takes half a minute to copy a function out. It can correct a line that is pointed
out, in a second or two. So the samples walk through the suspect lines, and the tests say which one it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from common.context.clip import fits
from engineer.editors.parts import Parts, function_at, parts_of
from engineer.editors.scene import Scene
from engineer.editors.suspects import suspect_lines
from engineer.editors.text import lines_of
from engineer.editors.wording import reply_tokens

# `write` hides the old body, which the model would mostly copy, and `complete` also leaves out the assertion.
Form = Literal["write", "complete", "fix", "line", "diff"]

_SUSPECTS, _LINES = 4, 50
_STUB_FORMS: tuple[Form, ...] = ("write",) * 6 + ("complete",) * 2
# Each further try at a line, with about the chance that it is the one to put a wrong line right. They come in pairs,
# as the second of a pair is cached.
_LINE_TRIES: tuple[tuple[Form, float], ...] = (
    ("line", 0.44), ("diff", 0.09), ("diff", 0.09), ("line", 0.06), ("line", 0.06),
    ("diff", 0.03), ("diff", 0.03), ("line", 0.02), ("line", 0.02),
)  # fmt: skip
# A change may need more than a line, so short functions are also rewritten, and longer ones now and then.
_WHOLE_TRIES: tuple[tuple[Form, float], ...] = (("fix", 0.3), ("write", 0.1), ("fix", 0.05), ("write", 0.03))
_SHORT_BODY_TOKENS, _COPIED_BODY_TOKENS, _LONG_BODY_WORTH = 80, 250, 0.2
# A longer body is shown a part at a time.
_SHOWN_BODY_TOKENS, _SHOWN_PART_TOKENS, _LINES_BEFORE, _LONGEST_LINE_TOKENS = 130, 90, 5, 70
# Among this many aims in a row, those that show the same code go together, so that the server has it cached.
_RUN = 6


@dataclass(frozen=True)
class Aim:
    parts: Parts
    form: Form
    greedy: bool = False  # the first try at anything is the model's best guess
    line: int = 0  # 0 for the whole function


def aims(scene: Scene) -> list[Aim]:
    """One lap of the samples."""
    suspects = _suspects(scene)
    stub = bool(suspects) and suspects[0].definition.stub
    if scene.brief.prefills and not stub and (found := _repairs(scene)):
        return found
    whole = [each for each in suspects if fits("\n".join(each.body), reply_tokens(scene.brief))]
    # The likeliest gets every other sample.
    turns = [parts for other in whole[1:] for parts in (whole[0], other)] or whole
    forms = ("fix", "write") if not stub else _STUB_FORMS if scene.brief.prefills else ("write",)
    return [Aim(parts, form) for form in forms for parts in turns]


def window(aim: Aim) -> list[str]:
    """The lines of the body to show with the one that is aimed at. More of them would help little, and cost much."""
    body = aim.parts.body
    if fits("\n".join(body), _SHOWN_BODY_TOKENS):
        return body
    at = aim.line - aim.parts.body_lines.start
    parts = (body[max(at - before, 0) : max(at + 1 + before // 2, 0)] for before in range(_LINES_BEFORE, -1, -1))
    return next((part for part in parts if fits("\n".join(part), _SHOWN_PART_TOKENS)), [])


def _suspects(scene: Scene) -> list[Parts]:
    """The functions that score near the best. If that is a stub, only stubs."""
    scores = scene.location.symbols
    functions = [(each, its) for each in scores if (its := function_at(scene, each))]
    near = [(each, its) for each, its in functions if scores[each] >= scores[functions[0][0]] / 3]
    alike = [each for each, its in near if its.stub or not near[0][1].stub]
    return [parts_of(scene, each) for each in alike[:_SUSPECTS]]


def _repairs(scene: Scene) -> list[Aim]:
    """In the order of their chance: that of the try, by that of the place, which falls with its rank."""
    lines = [
        (parts, line)
        for parts, line in suspect_lines(scene)[:_LINES]
        if fits(lines_of(scene.text(parts.symbol.path))[line - 1], _LONGEST_LINE_TOKENS)
    ]
    worth = [
        (chance / (rank + 2), Aim(parts, form, not turn, line))
        for rank, (parts, line) in enumerate(lines)
        for turn, (form, chance) in enumerate(_LINE_TRIES)
    ]
    for rank, parts in enumerate(list({parts.symbol: parts for parts, _ in lines}.values())[:_SUSPECTS]):
        if fits(body := "\n".join(parts.body), _COPIED_BODY_TOKENS):
            share = (1 if fits(body, _SHORT_BODY_TOKENS) else _LONG_BODY_WORTH) / (2 * rank + 2)
            worth += [(chance * share, Aim(parts, form, not turn)) for turn, (form, chance) in enumerate(_WHOLE_TRIES)]
    ordered = [aim for _, aim in sorted(worth, key=lambda each: -each[0])]
    return [aim for start in range(0, len(ordered), _RUN) for aim in _grouped(ordered[start : start + _RUN])]


def _grouped(run: list[Aim]) -> Iterator[Aim]:
    groups: dict[tuple[object, ...], list[Aim]] = {}
    for aim in run:
        groups.setdefault((aim.parts.symbol, *(window(aim) if aim.line else ())), []).append(aim)
    return (aim for group in groups.values() for aim in group)
