"""The prompt for a small model: one function, the assertion that fails, and a reply that has already begun.

On a CPU, 100 prompt tokens cost 2.4 s and 100 reply tokens 8 s, and such a model garbles what it must copy.
"""

import ast
import textwrap

from common.code.index import Symbol
from common.code.syntax import Definition, parse
from common.context.clip import clip, fits
from common.context.packer import Item, cost
from common.gate.paths import is_test_path
from common.model.types import Prompt, Turn
from engineer.editors.evidence import refusal
from engineer.editors.scene import Scene
from engineer.editors.text import fenced, lines_of
from engineer.editors.wording import fill, reply_tokens, room, temperature, wording

_ASSERTION_TOKENS, _ERROR_TOKENS, _FEEDBACK_TOKENS, _DOCSTRING_TOKENS, _CONTEXT_TOKENS = 110, 70, 80, 500, 120
# Lessons and quotes get this much between them; steers are required items and get what they need.
_OPTIONAL_TOKENS = 120
_SUSPECTS = 4
_OPENING = "```python\n"


def function_prompt(scene: Scene) -> Prompt | None:
    """None where no function is suspected that the model could write out in one reply."""
    brief = scene.brief
    if brief.drafting_tests or scene.location.new_files or scene.location.new_names:
        return None
    if not (suspects := _suspects(scene)):
        return None
    target, found = suspects[_turn(brief.sample, len(suspects))]
    header, docstring, body = _parts(scene, target)
    owner = scene.index.definition(Symbol(target.path, target.name.rpartition(".")[0]))
    opening = [f"{owner.signature}:"] if owner else []
    code = [*_context(scene, target, found), *opening, *header, *docstring, *([] if found.stub else body)]
    items = [
        Item(target.path, fenced("\n".join(code), "python"), "verified", required=True, stable=True),
        *failing_assertion(scene, with_error=not found.stub),
        *refusal(scene, _FEEDBACK_TOKENS),
    ]
    frame = Prompt(
        (Turn("system", wording("small_system")),),
        reply_tokens(brief),
        temperature(brief),
        stop=("\n```\n",),
        prefill=_OPENING + "\n".join([*opening, *header]),
    )
    ask = wording("small_write" if found.stub else "small_fix").format(name=target.name)
    needed = sum(map(cost, items))
    if needed > room(brief, frame, ask):
        return None
    scene.target = target
    most = needed + sum(cost(each) for each in brief.items if each.required) + _OPTIONAL_TOKENS
    return fill(brief, frame, [*items, *brief.items], ask, most)


def failing_assertion(scene: Scene, with_error: bool) -> list[Item]:
    """Of several failures, each sample sees another."""
    brief = scene.brief
    if not brief.failures:
        output = clip(brief.output.strip(), _ASSERTION_TOKENS) if with_error else ""
        return [Item("test output", output, "verified", required=True)] if output else []
    failure = brief.failures[brief.sample // _SUSPECTS % len(brief.failures)]
    frame = next((each for each in reversed(failure.frames) if is_test_path(each.path)), None)
    statement = _statement_at(scene.text(frame.path), frame.line) if frame else ""
    error = clip(failure.error.strip(), _ERROR_TOKENS) if with_error else ""
    text = "\n".join(filter(None, [clip(statement, _ASSERTION_TOKENS), error]))
    return [Item("failing test", text, "verified", required=True)] if text else []


def _suspects(scene: Scene) -> list[tuple[Symbol, Definition]]:
    """The functions that score near the best. While one of them is a stub, only stubs."""
    scores = scene.location.symbols
    found = [(each, scene.index.definition(each)) for each in scores if each.name.count(".") < 2]
    functions = [(each, its) for each, its in found if its and its.kind == "function"][: 4 * _SUSPECTS]
    near = [(each, its) for each, its in functions if scores[each] >= scores[functions[0][0]] / 3]
    if near and near[0][1].stub:
        near = [(each, its) for each, its in near if its.stub]
    allowance = reply_tokens(scene.brief)
    return [(each, its) for each, its in near if fits("\n".join(_parts(scene, each)[2]), allowance)][:_SUSPECTS]


def _turn(sample: int, suspects: int) -> int:
    """The likeliest suspect gets every other sample, and the others take turns."""
    return 0 if sample % 2 == 0 or suspects == 1 else 1 + sample // 2 % (suspects - 1)


def _parts(scene: Scene, symbol: Symbol) -> tuple[list[str], list[str], list[str]]:
    """A function's `def` lines, its docstring and its body."""
    found, lines = scene.index.definition(symbol), lines_of(scene.source(symbol))
    margin = ["if _:" if lines[0][:1].isspace() else ""]
    tree = parse("\n".join(margin + lines))
    assert found and tree
    node = next(each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
    start, first = node.lineno - 2, node.body[0].lineno - 2
    if lines[first].encode()[: node.body[0].col_offset].strip():
        indent = lines[start][: node.col_offset]
        return [f"{indent}{found.signature}:"], [], [f"{indent}    {ast.unparse(each)}" for each in node.body]
    end = first
    while not lines[end - 1].strip() or lines[end - 1].lstrip().startswith("#"):
        end -= 1
    if ast.get_docstring(node) is None:
        return lines[start:end], [], lines[end:]
    after = (node.body[0].end_lineno or 0) - 1
    return lines[start:end], lines_of(clip("\n".join(lines[first:after]), _DOCSTRING_TOKENS)), lines[after:]


def _context(scene: Scene, target: Symbol, found: Definition) -> list[str]:
    """The imports, constants and helpers that the function uses or that its docstring names."""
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
