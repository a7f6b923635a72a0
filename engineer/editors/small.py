"""The prompt for a small model: one function, one assertion, and a reply that has already begun.

Such a model does worse with every line that it need not read, and garbles what it must copy. On a CPU it also pays for
each: 100 prompt tokens take a second or two, and 100 reply tokens several times that.
"""

import re

from common.code.examples import prose
from common.code.index import Symbol
from common.context.clip import clip, fits
from common.context.packer import Item, cost
from common.model.types import Prompt
from engineer.editors.aims import Aim, aims, window
from engineer.editors.assertions import expectation, failure
from engineer.editors.evidence import refusal
from engineer.editors.parts import Parts
from engineer.editors.scene import Scene
from engineer.editors.text import fenced, lines_of
from engineer.editors.wording import fill, reply_tokens, room, temperature, wording

_FEEDBACK_TOKENS, _CONTEXT_TOKENS = 80, 120
# A docstring is all that there is to go on where the body is hidden. Beside a body, its gist will do.
_DOCSTRING_TOKENS, _GIST_TOKENS = 500, 30
# Lessons and quotes get this much between them; steers are required items and get what they need.
_OPTIONAL_TOKENS = 120
_LINE_REPLY_TOKENS = 96
# A function that is written afresh is brief, or else caught in a loop. Every other lap allows a long one.
_TERSE_REPLY_TOKENS = 280
# The same assertion is shown this often in a row, while the server has it cached.
_RUN = 2
_OPENING, _CLOSING = "```python\n", "\n```\n"
# Once the function is over, such a model goes on to example calls.
_EXAMPLES = ("\n#", "\nprint(", "\nassert ", "\nif __name__")


def function_prompt(scene: Scene) -> Prompt | None:
    """None where no function is suspected that the model could mend in one reply."""
    brief = scene.brief
    if brief.drafting_tests or scene.location.new_files or scene.location.new_names or not (plan := aims(scene)):
        return None
    lap, turn = divmod(brief.sample, len(plan))
    aim = plan[turn]
    frame, shown, ask = (_for_line if aim.line else _for_fix if aim.form == "fix" else _for_writing)(scene, aim, lap)
    items = [
        *([] if aim.form in ("write", "complete") else failure(scene, lap)),
        *([Item(aim.parts.symbol.path, shown, "verified", required=True)] if shown else []),
        *([] if aim.line else refusal(scene, _FEEDBACK_TOKENS)),
    ]
    needed = sum(map(cost, items))
    if needed > room(brief, frame, ask):
        return None
    scene.target, scene.line = aim.parts.symbol, aim.line
    most = needed + sum(cost(each) for each in brief.items if each.required) + _OPTIONAL_TOKENS
    return fill(brief, frame, [*items, *brief.items], ask, most)


def _for_writing(scene: Scene, aim: Aim, lap: int) -> tuple[Prompt, str, str]:
    """The prompt's frame, what to show, and what is asked. The model does better on prose than on code to complete."""
    brief, parts = scene.brief, aim.parts
    said = clip(prose(parts.node.name, parts.docstring), _DOCSTRING_TOKENS)
    code = [*_context(scene, parts), *([] if brief.prefills else parts.header)]
    shown = [fenced("\n".join(code).strip("\n"), "python")] if code else []
    if aim.form == "write":
        shown += filter(None, [said, expectation(scene, parts.node.name, brief.sample // _RUN)])
    # With no docstring in place it would copy one out. The real one is kept whatever the reply holds.
    begun = _opening(parts, said if aim.form == "complete" else said and wording("small_docstring"))
    most = reply_tokens(brief) if lap % 2 else min(reply_tokens(brief), _TERSE_REPLY_TOKENS)
    ask = "" if brief.prefills else wording("small_write").format(name=parts.symbol.name)
    return _frame(scene, aim, lap, most, begun), "\n".join(shown), ask


def _for_fix(scene: Scene, aim: Aim, lap: int) -> tuple[Prompt, str, str]:
    parts = aim.parts
    frame = _frame(scene, aim, lap, reply_tokens(scene.brief), _opening(parts, ""))
    return frame, _code(_context(scene, parts), parts, parts.body), wording("small_fix").format(name=parts.symbol.name)


def _for_line(scene: Scene, aim: Aim, lap: int) -> tuple[Prompt, str, str]:
    line = lines_of(scene.text(aim.parts.symbol.path))[aim.line - 1].strip()
    prefill = f"```diff\n-{line}\n+" if aim.form == "diff" else wording("small_line").format(line=line) + "\n"
    frame = Prompt((), _LINE_REPLY_TOKENS, _warmth(scene, aim, lap), ("\n",), prefill)
    return frame, _code([], aim.parts, window(aim)), wording("small_find")


def _frame(scene: Scene, aim: Aim, lap: int, most_tokens: int, begun: list[str]) -> Prompt:
    stop = (_CLOSING, *_EXAMPLES) if scene.brief.prefills else (_CLOSING,)
    return Prompt((), most_tokens, _warmth(scene, aim, lap), stop, _OPENING + "\n".join(begun))


def _warmth(scene: Scene, aim: Aim, lap: int) -> float | None:
    return 0.0 if aim.greedy and not lap else temperature(scene.brief)


def _opening(parts: Parts, docstring: str) -> list[str]:
    quoted = re.sub(r'\\|"(?=""|$)', r"\\\g<0>", docstring)
    return [*parts.header, *([f'{parts.margin}"""{quoted}"""'] if docstring else [])]


def _code(context: list[str], parts: Parts, body: list[str]) -> str:
    gist = clip(prose(parts.node.name, parts.docstring.partition("\n\n")[0]), _GIST_TOKENS)
    return fenced("\n".join([*context, *_opening(parts, gist), *body]), "python")


def _context(scene: Scene, parts: Parts) -> list[str]:
    """The imports, constants and helpers that the function uses or that its docstring names."""
    target, found = parts.symbol, parts.definition
    module, source = scene.index.module(target.path), scene.source(target)
    used = {name.partition(".")[0] for name in found.uses}
    lines = [
        (f"from {each.module} import {each.name}" if each.name else f"import {each.module}")
        + (f" as {each.alias}" if each.alias else "")
        for each in module.imports
        if each.bound in used and not found.first_line <= each.line <= found.last_line
    ]
    for each in module.definitions:
        if each.name != target.name.partition(".")[0] and (each.name in used or (found.stub and each.name in source)):
            whole = scene.source(Symbol(target.path, each.name))
            shown = whole if each.kind == "variable" or fits(whole, _CONTEXT_TOKENS) else f"{each.signature}: ..."
            if (found.stub or each.kind == "variable") and fits("\n".join([*lines, shown]), _CONTEXT_TOKENS):
                lines.append(shown)
    return [*lines, ""] if lines else []
