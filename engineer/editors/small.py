"""The prompt for a small model: one function, the assertion that fails, and a reply that has already begun.

On a CPU, 100 prompt tokens cost 2.4 s and 100 reply tokens 8 s, and such a model garbles what it must copy.
"""

import ast
import textwrap

from msgspec.structs import replace

from common.code.index import Symbol
from common.code.syntax import parse
from common.context.clip import clip, fits
from common.context.packer import Item, cost
from common.gate.paths import is_test_path
from common.model.types import Prompt, Turn
from engineer.editors.aims import Aim, aims
from engineer.editors.evidence import refusal
from engineer.editors.scene import Scene
from engineer.editors.text import fenced, lines_of
from engineer.editors.wording import fill, reply_tokens, room, temperature, wording

_ASSERTION_TOKENS, _ERROR_TOKENS, _FEEDBACK_TOKENS, _DOCSTRING_TOKENS, _CONTEXT_TOKENS = 110, 70, 80, 500, 120
# Lessons and quotes get this much between them; steers are required items and get what they need.
_OPTIONAL_TOKENS = 120
_LINE_REPLY_TOKENS = 96
# Asked for only code, the model is brief, or else caught in a loop.
_TERSE_REPLY_TOKENS = 320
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
    frame, shown, ask = _for_line(scene, aim, lap) if aim.line else _for_function(scene, aim)
    items = [
        *([Item(aim.symbol.path, fenced(shown, "python"), "verified", required=True, stable=True)] if shown else []),
        *_failing_assertion(scene, lap, with_error=not aim.definition.stub),
        *([] if aim.line else refusal(scene, _FEEDBACK_TOKENS)),
    ]
    needed = sum(map(cost, items))
    if needed > room(brief, frame, ask):
        return None
    scene.target, scene.line = aim.symbol, aim.line
    most = needed + sum(cost(each) for each in brief.items if each.required) + _OPTIONAL_TOKENS
    return fill(brief, frame, [*items, *brief.items], ask, most)


def _for_function(scene: Scene, aim: Aim) -> tuple[Prompt, str, str]:
    """The prompt's frame, the code to show, and what is asked."""
    brief, parts, stub = scene.brief, aim.parts, aim.definition.stub
    # Shown a wrong body, the model mostly copies it. The other way is to hide it.
    afresh = stub or aim.other_way
    code = "\n".join([*_context(scene, aim), *parts.header, *_docstring(aim), *([] if afresh else parts.body)])
    stop = (_CLOSING, *_EXAMPLES) if brief.prefills else (_CLOSING,)
    frame = Prompt(_system(), reply_tokens(brief), temperature(brief), stop, _OPENING + "\n".join(parts.header))
    if stub and aim.other_way and brief.prefills:
        # As plain completion it writes longer, plainer code, and has no docstring to copy.
        begun = "\n".join([*parts.header, *_docstring(aim)])
        return replace(frame, prefill=_OPENING + begun), "\n".join(_context(scene, aim)), ""
    if stub and not aim.other_way:
        frame = replace(frame, reply_tokens=min(frame.reply_tokens, _TERSE_REPLY_TOKENS))
    return frame, code, wording("small_write" if afresh else "small_fix").format(name=aim.symbol.name)


def _for_line(scene: Scene, aim: Aim, lap: int) -> tuple[Prompt, str, str]:
    """Only the prefill differs from one line of a function to the next, so the server has the rest in its cache."""
    parts, lines = aim.parts, lines_of(scene.text(aim.symbol.path))
    body = lines[aim.window.start - 1 : aim.window.stop - 1]
    code = [*_context(scene, aim), *parts.header, *_docstring(aim), *body]
    line = lines[aim.line - 1].strip()
    prefill = f"```diff\n-{line}\n+" if aim.other_way else wording("small_line").format(line=line) + "\n"
    # Each line's first try is the model's best guess.
    frame = Prompt(_system(), _LINE_REPLY_TOKENS, temperature(scene.brief) if lap else 0.0, ("\n",), prefill)
    return frame, "\n".join(code), wording("small_find").format(name=aim.symbol.name)


def _system() -> tuple[Turn, ...]:
    return (Turn("system", wording("small_system")),)


def _docstring(aim: Aim) -> list[str]:
    """A stub's is all that there is to go on. Beside a body, its gist will do."""
    return lines_of(clip("\n".join(aim.parts.docstring), _DOCSTRING_TOKENS if aim.definition.stub else _CONTEXT_TOKENS))


def _failing_assertion(scene: Scene, lap: int, with_error: bool) -> list[Item]:
    """Of several failures, each lap of the samples sees another."""
    brief = scene.brief
    if not brief.failures:
        output = clip(brief.output.strip(), _ASSERTION_TOKENS) if with_error else ""
        return [Item("test output", output, "verified", required=True)] if output else []
    failure = brief.failures[lap % len(brief.failures)]
    frame = next((each for each in reversed(failure.frames) if is_test_path(each.path)), None)
    statement = _statement_at(scene.text(frame.path), frame.line) if frame else ""
    error = clip(failure.error.strip(), _ERROR_TOKENS) if with_error else ""
    text = "\n".join(filter(None, [clip(statement, _ASSERTION_TOKENS), error]))
    return [Item("failing test", text, "verified", required=True)] if text else []


def _context(scene: Scene, aim: Aim) -> list[str]:
    """The imports, constants and helpers that the function uses or that its docstring names."""
    target, found = aim.symbol, aim.definition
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


def _statement_at(text: str, line: int) -> str:
    tree, lines = parse(text), lines_of(text)
    nodes = (each for each in (ast.walk(tree) if tree else ()) if isinstance(each, ast.stmt))
    around = [each for each in nodes if each.lineno <= line <= (each.end_lineno or 0) and not hasattr(each, "body")]
    first, last = (around[-1].lineno, around[-1].end_lineno) if around else (line, line)
    return textwrap.dedent("\n".join(lines[first - 1 : last]))
