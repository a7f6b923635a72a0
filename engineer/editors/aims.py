"""What each sample of a small model is aimed at: a function to write, or one line of it to correct.

Such a model cannot find a fault, and takes half a minute to copy a function out. It can correct a line that is pointed
out, in two seconds. So the samples walk through the suspects' lines, and the tests say which one it was.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from common.code.index import Symbol
from common.code.syntax import Definition, Function, parse
from common.context.clip import fits
from common.model.tokens import count_tokens
from engineer.editors.scene import Scene
from engineer.editors.text import lines_of
from engineer.editors.wording import reply_tokens

_SUSPECTS = 4
_LINES_EACH = 12
# A body this short is rewritten as often as its lines are tried, since a change may need more than a line.
_SHORT_BODY_TOKENS = 80
# A longer body than this is not copied out where lines can be asked for, and is shown a part at a time.
_COPIED_BODY_TOKENS, _SHOWN_BODY_TOKENS = 250, 450
_LONGEST_LINE_TOKENS = 70


@dataclass(frozen=True)
class Parts:
    header: list[str]  # the `class` line of a method, and the `def` lines
    docstring: list[str]
    body: list[str]


@dataclass(frozen=True)
class Aim:
    symbol: Symbol
    definition: Definition
    parts: Parts
    line: int = 0  # 0 for the whole function
    window: range = range(0)  # the lines of the body to show with it


def aims(scene: Scene) -> list[Aim]:
    """One lap of the samples. A function's aims are together, as each new function costs a whole prompt to read."""
    suspects = _suspects(scene)
    if scene.brief.prefills and suspects and not suspects[0].definition.stub:
        return [aim for suspect in suspects[:_SUSPECTS] for aim in _within(scene, suspect)]
    whole = [each for each in suspects if fits("\n".join(each.parts.body), reply_tokens(scene.brief))][:_SUSPECTS]
    # The likeliest gets every other sample.
    return [aim for other in whole[1:] for aim in (whole[0], other)] or whole


def _suspects(scene: Scene) -> list[Aim]:
    """The functions that score near the best. If that is a stub, only stubs."""
    scores = scene.location.symbols
    found = [(each, scene.index.definition(each)) for each in scores if each.name.count(".") < 2]
    functions = [(each, its) for each, its in found if its and its.kind == "function"][: 4 * _SUSPECTS]
    near = [(each, its) for each, its in functions if scores[each] >= scores[functions[0][0]] / 3]
    return [Aim(each, its, _parts(scene, each, its)) for each, its in near if its.stub or not near[0][1].stub]


def _within(scene: Scene, whole: Aim) -> Iterator[Aim]:
    body, last = "\n".join(whole.parts.body), whole.definition.last_line
    lines = lines_of(scene.text(whole.symbol.path))
    windows = list(_windows(lines, range(last - len(whole.parts.body) + 1, last + 1)))
    raised = [line for line in scene.location.lines.get(whole.symbol.path, ()) if any(line in each for each in windows)]
    # The line that raised, then those that decide something, nearest to it first.
    kinds = _kinds_of_line(scene, whole)
    ranked = sorted(
        kinds, key=lambda line: (line not in raised[:1], kinds[line], abs(line - raised[0]) if raised else 0, line)
    )
    chosen = [line for line in ranked if fits(lines[line - 1], _LONGEST_LINE_TOKENS)][:_LINES_EACH]
    found = [replace(whole, line=line, window=window) for line in chosen for window in windows if line in window]
    order = list(dict.fromkeys(each.window for each in found))
    short = fits(body, _SHORT_BODY_TOKENS)
    for aim in sorted(found, key=lambda each: order.index(each.window)):
        yield from (whole, aim) if short else (aim,)
    if fits(body, _COPIED_BODY_TOKENS) and not (short and found):
        yield whole


def _windows(lines: list[str], body: range) -> Iterator[range]:
    start, tokens = body.start, 0
    for number in body:
        if (tokens := tokens + count_tokens(lines[number - 1] + "\n")) > _SHOWN_BODY_TOKENS:
            yield range(start, number)
            start, tokens = number, count_tokens(lines[number - 1])
    yield range(start, body.stop)


def _kinds_of_line(scene: Scene, aim: Aim) -> dict[int, int]:
    """The lines with code on them: 0 for those that test or compute, 1 for those that only call or move values."""
    kinds: dict[int, int] = {}
    for statement in _node(scene, aim.symbol).body[bool(aim.parts.docstring) :]:
        for node in ast.walk(statement):
            if isinstance(node, ast.expr):
                line = aim.definition.first_line + node.lineno - 2
                decides = isinstance(
                    node, ast.Compare | ast.BoolOp | ast.BinOp | ast.UnaryOp | ast.Subscript | ast.IfExp
                )
                kinds[line] = min(kinds.get(line, 1), int(not decides))
    return kinds


def _node(scene: Scene, symbol: Symbol) -> Function:
    """The function alone, its first line numbered 2."""
    source = scene.source(symbol)
    tree = parse(("if _:\n" if source[:1] in " \t" else "\n") + source)
    assert tree
    return next(each for each in ast.walk(tree) if isinstance(each, Function))


def _parts(scene: Scene, symbol: Symbol, found: Definition) -> Parts:
    lines, node = lines_of(scene.source(symbol)), _node(scene, symbol)
    owner = scene.index.definition(Symbol(symbol.path, symbol.name.rpartition(".")[0]))
    opening = [f"{owner.signature}:"] if owner else []
    start, first = node.lineno - 2, node.body[0].lineno - 2
    if lines[first].encode()[: node.body[0].col_offset].strip():
        indent = lines[start][: node.col_offset]
        return Parts(
            [*opening, f"{indent}{found.signature}:"], [], [f"{indent}    {'; '.join(map(ast.unparse, node.body))}"]
        )
    end = first
    while not lines[end - 1].strip() or lines[end - 1].lstrip().startswith("#"):
        end -= 1
    after = end if ast.get_docstring(node) is None else (node.body[0].end_lineno or 0) - 1
    return Parts([*opening, *lines[start:end]], lines[first:after], lines[after:])
