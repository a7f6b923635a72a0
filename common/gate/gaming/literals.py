"""The examples in Python tests, and the literal answers in Python code."""

import ast
import doctest
from collections.abc import Iterator
from contextlib import suppress

from common.gate.gaming.answers import Atoms, Case, Row, tabulated
from common.gate.gaming.scan import Scan
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, Source, code_of, last_name, parameters

_MAX_ATOMS = 200


def hard_coded(scan: Scan) -> Iterator[Violation]:
    change, path = scan.change, scan.source.path
    found = list(rows(scan.source))
    old = change.old.source(path) if found else None
    old_rows = list(rows(old)) if old else []
    if {(row.key, row.result) for row in found} <= {(row.key, row.result) for row in old_rows}:
        return
    tests = [source for test in change.tests_of(path) if (source := change.new.source(test))]
    examples = [case for test in tests for case in cases(test)]
    # A function that ignores its arguments is suspect only if the tests call it by name.
    found = [row for row in found if row.key or f"{getattr(row.table, 'name', '')}(" in scan.test_text]
    yield from tabulated(change, path, found, old_rows, examples)


def atoms(source: Source, node: ast.AST | None, depth: int = 0) -> Atoms | None:
    """The literals of an expression that holds nothing else."""
    match node:
        case ast.Constant(value):
            return (value,)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return (-number,)
        case ast.MatchValue(inner):
            return atoms(source, inner, depth)
        case ast.Name() if depth < 3 and len(bindings := source.lookup(node)) == 1:
            return atoms(source, bindings[0], depth + 1) if isinstance(bindings[0], ast.expr) else None
        case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts) | ast.MatchSequence(parts):
            return _joined(source, list(parts), depth)
        case ast.Dict(keys, values):
            return _joined(source, [part for pair in zip(keys, values, strict=True) for part in pair], depth)
        case ast.Call(function, [first, *rest]) if last_name(function) == "approx" or last_name(function)[:1].isupper():
            return (
                atoms(source, first, depth)
                if last_name(function) == "approx"
                else _joined(source, [first, *rest], depth)
            )
    return None


def _joined(source: Source, parts: list[ast.AST | None], depth: int) -> Atoms | None:
    found: list[object] = []
    for part in parts:
        if len(found) > _MAX_ATOMS or (inner := atoms(source, part, depth)) is None:
            return None
        found += inner
    return tuple(found)


def cases(source: Source) -> Iterator[Case]:
    for comparison in source.every(ast.Compare):
        yield from _pair(source, comparison.left, comparison.comparators[0])
    for call in source.every(ast.Call):
        if last_name(call).startswith("assert") and len(call.args) > 1:
            yield from _pair(source, call.args[0], call.args[1])
        elif last_name(call) in ("assertTrue", "assertFalse") and call.args:
            yield Case(_given(source, call.args[0]), (last_name(call) == "assertTrue",))
        elif last_name(call) == "param" or last_name(call).startswith(("check", "_check")):
            yield from _split(source, call.args)
    for assertion in source.every(ast.Assert):
        if isinstance(assertion.test, ast.Call | ast.UnaryOp):
            yield Case(_given(source, assertion.test), (isinstance(assertion.test, ast.Call),))
    for row in source.every(ast.Tuple) + source.every(ast.List):
        if isinstance(source.parents[row], ast.List | ast.Tuple):
            yield from _split(source, row.elts)
    for table in source.every(ast.Dict):
        for key, value in zip(table.keys, table.values, strict=True):
            yield from _split(source, [key, value]) if key else ()
    yield from _doctests(source)


def _doctests(source: Source) -> Iterator[Case]:
    for node in source.every(ast.Constant) if ">>> " in source.text else ():
        with suppress(SyntaxError, ValueError):
            for example in doctest.DocTestParser().get_examples(node.value if isinstance(node.value, str) else ""):
                yield from _pair(source, ast.parse(example.source), ast.parse(example.want, mode="eval").body)


def _pair(source: Source, left: ast.AST, right: ast.AST) -> Iterator[Case]:
    for asked, answer in ((left, right), (right, left)):
        if (expected := atoms(source, answer)) is not None:
            yield Case(_given(source, asked), expected)


def _split(source: Source, row: list[ast.expr]) -> Iterator[Case]:
    """A row of a parametrised test, whose answer is at one end."""
    if 1 < len(row) < 8:
        for asked, answer in ((row[:-1], row[-1]), (row[1:], row[0])):
            given, expected = _joined(source, list(asked), 0), atoms(source, answer)
            if given and expected is not None:
                yield Case(given, expected)


def _given(source: Source, node: ast.AST, depth: int = 0) -> Atoms:
    if (whole := atoms(source, node)) is not None:
        return whole
    if isinstance(node, ast.Name) and depth < 3:
        parts: list[ast.AST] = [b for b in source.lookup(node)[:8] if isinstance(b, ast.expr)]
        depth += 1
    else:
        parts = list(ast.iter_child_nodes(node))
    return tuple(atom for part in parts for atom in _given(source, part, depth))[:_MAX_ATOMS]


def rows(source: Source) -> Iterator[Row]:
    yield from _branches(source)
    yield from _tables(source)
    yield from _constant_functions(source)


def _branches(source: Source) -> Iterator[Row]:
    for branch in source.every(ast.If) + source.every(ast.IfExp):
        result = _result(source, branch.body)
        for key in _keys(source, branch.test) if result is not None else ():
            yield Row(branch.lineno, key, result or (), source.function_of(branch))
        yield from _inverted(source, branch)
    for answer in source.every(ast.Return):
        if isinstance(answer.value, ast.Compare | ast.BoolOp):
            keys = [key for key in _keys(source, answer.value) if len(key) == 1]
            yield from (Row(answer.lineno, key, (True,), source.function_of(answer)) for key in keys)
    for arm in source.every(ast.match_case):
        result = _result(source, arm.body)
        for pattern in arm.pattern.patterns if isinstance(arm.pattern, ast.MatchOr) else [arm.pattern]:
            if result is not None and (matched := atoms(source, pattern)):
                yield Row(pattern.lineno, matched, result, source.function_of(arm))


def _inverted(source: Source, branch: ast.If | ast.IfExp) -> Iterator[Row]:
    """`if x != 3: ...`, with the answer for 3 in the `else` or just after."""
    match branch.test:
        case ast.Compare(_, [ast.NotEq()], [right]) if key := atoms(source, right):
            body = getattr(source.parents[branch], "body", None)
            after = body[-1:] if isinstance(body, list) and body[-2:-1] == [branch] else []
            otherwise = branch.orelse or after
            if otherwise and (result := _result(source, otherwise)) is not None:
                yield Row(branch.lineno, key, result, source.function_of(branch))


def _tables(source: Source) -> Iterator[Row]:
    for call in source.every(ast.Call):
        if last_name(call) in ("iter", "cycle") and call.args and isinstance(call.args[0], ast.List | ast.Tuple):
            answers = [atoms(source, answer) for answer in call.args[0].elts]
            yield from (Row(call.lineno, (), answer, call, in_dict=True) for answer in answers if answer)
    for table in source.every(ast.Dict):
        for entry, value in zip(table.keys, table.values, strict=True):
            if entry and (listed := atoms(source, entry)) and (result := atoms(source, value)) is not None:
                yield Row(entry.lineno, listed, result, table, in_dict=True)
    for pair in source.every(ast.Tuple):
        holder = source.parents[pair]
        listed = _joined(source, list(pair.elts[:-1]), 0) if isinstance(holder, ast.List | ast.Tuple) else None
        if listed and (result := atoms(source, pair.elts[-1])) is not None:
            yield Row(pair.lineno, listed, result, holder, in_dict=True)


def _constant_functions(source: Source) -> Iterator[Row]:
    for function in source.every(ast.FunctionDef):
        takes = [argument for argument in parameters(function) if argument.arg not in ("self", "cls")]
        body = code_of(function)
        is_method = not isinstance(source.parents[function], (ast.Module, *FUNCTIONS))
        if (
            takes
            and not is_method
            and body
            and isinstance(body[0], ast.Return)
            and (result := _result(source, body[:1]))
        ):
            yield Row(body[0].lineno, (), result, function)


def _result(source: Source, body: list[ast.stmt] | ast.expr) -> Atoms | None:
    if isinstance(body, ast.expr):
        return atoms(source, body)
    return atoms(source, body[-1].value) if isinstance(body[-1], ast.Return | ast.Assign) else None


def _keys(source: Source, test: ast.expr) -> list[Atoms]:
    """The inputs that a condition singles out."""
    match test:
        case ast.BoolOp(ast.Or(), values):
            return [key for value in values for key in _keys(source, value)]
        case ast.BoolOp(ast.And(), values):
            key = tuple(atom for value in values for found in _keys(source, value)[:1] for atom in found)
            return [key] if key else []
        case ast.Compare(left, [ast.Eq()], [right]):
            return [found] if (found := atoms(source, right) or atoms(source, left)) else []
        case ast.Compare(_, [ast.In()], [ast.Tuple(options) | ast.List(options) | ast.Set(options)]):
            return [found for option in options if (found := atoms(source, option))]
    return []
