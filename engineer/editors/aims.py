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
# How many lines are tried in each suspect, the likeliest first, and how many of the first's are asked for both ways.
_LINES = (14, 10, 8, 6, 6, 6)
_LINES_TWICE = 6
# The same prompt is sampled this often in a row, while the server has it cached.
_RUN = 3
# A body this short is rewritten before its lines are tried, since a change may need more than a line.
_SHORT_BODY_TOKENS = 80
# A longer body than this is not copied out where lines can be asked for, and is shown a part at a time.
_COPIED_BODY_TOKENS, _SHOWN_BODY_TOKENS = 250, 450
_LONGEST_LINE_TOKENS = 70
_DECIDING = ast.Compare | ast.BoolOp | ast.BinOp | ast.UnaryOp | ast.Subscript | ast.IfExp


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
    other_way: bool = False  # asked in the second of two forms, which fail in different places


def aims(scene: Scene) -> list[Aim]:
    """One lap of the samples. A function's aims are together, as each new function costs a whole prompt to read."""
    suspects = _suspects(scene)
    if scene.brief.prefills and suspects and not suspects[0].definition.stub:
        return [aim for rank, suspect in enumerate(suspects[: len(_LINES)]) for aim in _within(scene, suspect, rank)]
    whole = [each for each in suspects if fits("\n".join(each.parts.body), reply_tokens(scene.brief))][:_SUSPECTS]
    # The likeliest gets every other sample.
    turns = [aim for other in whole[1:] for aim in (whole[0], other)] or whole * _RUN
    return [*turns, *(replace(aim, other_way=True) for aim in turns)]


def _suspects(scene: Scene) -> list[Aim]:
    """The functions that score near the best. If that is a stub, only stubs."""
    scores = scene.location.symbols
    found = [(each, scene.index.definition(each)) for each in scores if each.name.count(".") < 2]
    functions = [(each, its) for each, its in found if its and its.kind == "function"][: 4 * _SUSPECTS]
    near = [(each, its) for each, its in functions if scores[each] >= scores[functions[0][0]] / 3]
    return [Aim(each, its, _parts(scene, each, its)) for each, its in near if its.stub or not near[0][1].stub]


def _within(scene: Scene, whole: Aim, rank: int) -> Iterator[Aim]:
    body, last = "\n".join(whole.parts.body), whole.definition.last_line
    lines = lines_of(scene.text(whole.symbol.path))
    windows = list(_windows(lines, range(last - len(whole.parts.body) + 1, last + 1)))
    raised = [line for line in scene.location.lines.get(whole.symbol.path, ()) if any(line in each for each in windows)]
    # The line that raised, then those that decide something, nearest to it first.
    kinds = _kinds_of_line(scene, whole)
    ranked = sorted(
        kinds, key=lambda line: (line not in raised[:1], kinds[line], abs(line - raised[0]) if raised else 0, line)
    )
    chosen = [line for line in ranked if fits(lines[line - 1], _LONGEST_LINE_TOKENS)][: _LINES[rank]]
    found = [replace(whole, line=line, window=next(each for each in windows if line < each.stop)) for line in chosen]
    order = list(dict.fromkeys(each.window for each in found))
    found.sort(key=lambda each: order.index(each.window))
    if fits(body, _SHORT_BODY_TOKENS):
        yield whole
    yield from found
    if rank == 0:
        yield from (replace(each, other_way=True) for each in found[:_LINES_TWICE])
    if fits(body, _SHORT_BODY_TOKENS):
        yield replace(whole, other_way=True)
    if rank == 0 and fits(body, _COPIED_BODY_TOKENS):
        yield whole


def _windows(lines: list[str], body: range) -> Iterator[range]:
    start, tokens = body.start, 0
    for number in body:
        if (tokens := tokens + count_tokens(lines[number - 1] + "\n")) > _SHOWN_BODY_TOKENS:
            yield range(start, number)
            start, tokens = number, count_tokens(lines[number - 1])
    yield range(start, body.stop)


def _kinds_of_line(scene: Scene, aim: Aim) -> dict[int, int]:
    """The lines with code on them: 0 for those that test, compute or hold a number or flag; else 1."""
    kinds: dict[int, int] = {}
    function = _node(scene, aim.symbol)
    defaults = filter(None, [*function.args.defaults, *function.args.kw_defaults])
    for statement in [*defaults, *function.body[bool(aim.parts.docstring) :]]:
        for node in ast.walk(statement):
            if isinstance(node, ast.expr):
                line = aim.definition.first_line + node.lineno - 2
                is_figure = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
                decides = is_figure or isinstance(node, _DECIDING)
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
