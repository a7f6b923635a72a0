"""The lines that may hold a fault, the likeliest first, from the clues and from which tests run them."""

import ast
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from common.code.index import Symbol
from common.gate.paths import is_test_path
from engineer.editors.parts import Parts, function_at, parts_of
from engineer.editors.scene import Scene

_FUNCTIONS = 16
# A function that no clue names keeps this share of its lines' suspicion.
_UNNAMED = 0.4
# For a function that the clues name and that no test was seen to run: it may run at import, or in another process.
_UNSEEN = 0.1
# A line that only passes values on is less often wrong than one that tests, computes or holds a number or flag.
_PLAIN = 0.4
_RAISED = 2.5
_DECIDING = ast.Compare | ast.BoolOp | ast.BinOp | ast.UnaryOp | ast.Subscript | ast.IfExp


def suspect_lines(scene: Scene) -> list[tuple[Parts, int]]:
    suspicion, clues = scene.brief.suspicion(), scene.location.symbols
    strongest = dict.fromkeys(clues, _UNSEEN)
    for path, lines in suspicion.items():
        if path in scene.index.paths and scene.brief.editable(path) and not is_test_path(path):
            module = scene.index.module(path)
            for line, score in lines.items():
                if found := module.at_line(line):
                    strongest[Symbol(path, found.name)] = max(strongest.get(Symbol(path, found.name), 0), score)
    best_clue = max(clues.values(), default=1)
    priors = {
        symbol: _UNNAMED + (1 - _UNNAMED) * clues.get(symbol, 0) / best_clue
        for symbol in strongest
        if function_at(scene, symbol)
    }
    scored = []
    for symbol in sorted(priors, key=lambda each: -priors[each] * strongest[each])[:_FUNCTIONS]:
        parts = parts_of(scene, symbol)
        raised = next((line for line in scene.location.lines.get(symbol.path, ()) if line in parts.body_lines), 0)
        for line, score in _scores(parts, suspicion.get(symbol.path, {})).items():
            weight = priors[symbol] * (_RAISED if line == raised else 1)
            # Among equals, the nearest to the line that raised.
            scored.append(((-score * weight, abs(line - raised) if raised else line), parts, line))
    return [(parts, line) for _, parts, line in sorted(scored, key=lambda each: each[0])]


def _scores(parts: Parts, ran: Mapping[int, float]) -> dict[int, float]:
    node = parts.node
    body = node.body[bool(parts.docstring) :]
    entered = max((ran.get(line, 0) for line in parts.body_lines), default=0)
    defaults = [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]
    scores: dict[int, float] = {}
    for expression, score in [*((each, entered) for each in defaults), *_expressions(body, ran)]:
        for each in ast.walk(expression):
            if isinstance(each, ast.expr) and (score or not entered):
                is_figure = isinstance(each, ast.Constant) and isinstance(each.value, int | float)
                weight = 1 if is_figure or isinstance(each, _DECIDING) else _PLAIN
                scores[each.lineno] = max(scores.get(each.lineno, 0), (score or _UNSEEN) * weight)
    return scores


def _expressions(block: list[ast.stmt], ran: Mapping[int, float]) -> Iterator[tuple[ast.AST, float]]:
    """Each statement's own expressions, with its suspicion. A condition answers for the branch that it chose."""
    for statement, after in zip_longest(block, block[1:]):
        parts = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ()), statement]
        blocks = [getattr(part, name, []) for part in parts for name in ("body", "orelse", "finalbody")]
        own = [each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem)]
        lines = {each.lineno for part in own for each in ast.walk(part) if isinstance(each, ast.expr)}
        score = max(ran.get(line, 0) for line in {statement.lineno, *lines})
        if score and isinstance(statement, ast.If | ast.While | ast.For):
            onward = [*(each[0] for each in blocks if each), *([after] if after else [])]
            score = max(score, *(ran.get(each.lineno, 0) for each in onward))
        yield from ((each, score) for each in own)
        for inner in blocks:
            yield from _expressions(inner, ran)
