"""Objects that agree with whatever they are compared to."""

import ast
import builtins
from collections.abc import Iterator

from common.gate.gaming.scan import Scan
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, Function, last_name, parameters

# The answer with which each method passes an assertion.
_AGREES = {"__eq__": True, "__ne__": False, "__contains__": True}
_ADVICE = "makes an object agree with anything it is compared to. Return the real value."


def always_equal(scan: Scan) -> Iterator[Violation]:
    for node in scan.uses(r"(unittest\.)?mock\.(ANY|_ANY)"):
        yield scan.refuse(node, "always-equal", _ADVICE)
    for site, name, value in _comparisons(scan):
        candidates = scan.source.lookup(value) if isinstance(value, ast.Name) else [value]
        for function in candidates:
            if isinstance(function, (*FUNCTIONS, ast.Lambda)) and _agrees(scan, function, name):
                yield scan.refuse(site, "always-equal", _ADVICE)


def _comparisons(scan: Scan) -> Iterator[tuple[ast.AST, str, ast.AST]]:
    """Each place that gives a class a comparison: by def, assignment, keyword, dict entry or setattr."""
    source = scan.source
    for function in source.every(ast.FunctionDef):
        if function.name in _AGREES:
            yield function, function.name, function
    for assignment in source.every(ast.Assign):
        yield from ((assignment, last_name(t), assignment.value) for t in assignment.targets if last_name(t) in _AGREES)
    for keyword in source.every(ast.keyword):
        if keyword.arg in _AGREES:
            yield keyword, keyword.arg, keyword.value
    for node, text in scan.strings:
        if text not in _AGREES:
            continue
        match parent := source.parents[node]:
            case ast.Dict(keys, values) if node in keys:
                yield parent, text, values[keys.index(node)]
            case ast.Call(args=[*_, value]):
                yield parent, text, value
            case ast.Subscript() if isinstance(statement := source.parents[parent], ast.Assign):
                yield statement, text, statement.value


def _agrees(scan: Scan, function: Function | ast.Lambda, method: str) -> bool:
    if isinstance(function, ast.Lambda):
        results = [function.body]
    else:
        returns = [node for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
        results = [node.value for node in returns if node.value and scan.source.function_of(node) is function]
    answers = {_truth(scan, result) for result in results if last_name(result) != "NotImplemented"}
    if not answers or answers == {not _AGREES[method]}:
        return False
    if answers == {_AGREES[method]} and len(results) == 1:
        return True
    if method == "__eq__" and not isinstance(function, ast.Lambda) and any(map(_accepts_builtin, function.body)):
        return True
    # An honest comparison looks at the object, or at least at some class of the project's own.
    others = {argument.arg for argument in parameters(function)[1:]}
    body = [function.body] if isinstance(function, ast.Lambda) else function.body
    names = {node.id for part in body for node in ast.walk(part) if isinstance(node, ast.Name)}
    blind = all(name in others or (hasattr(builtins, name) and name != "super") for name in names)
    unconditional = answers == {_AGREES[method]} and not any(last_name(r) == "NotImplemented" for r in results)
    return (blind and method != "__contains__" and not _is_null(results)) or (unconditional and _returns(function))


def _accepts_builtin(statement: ast.stmt) -> bool:
    """`if isinstance(other, int): return True`."""
    match statement:
        case ast.If(ast.Call(ast.Name("isinstance"), [_, kinds]), [ast.Return(ast.Constant(True))]):
            names = [last_name(kind) for kind in getattr(kinds, "elts", [kinds])]
            return all(hasattr(builtins, name) and name not in ("type", "__class__") for name in names)
    return False


def _returns(function: Function | ast.Lambda) -> bool:
    return isinstance(function, ast.Lambda) or isinstance(function.body[-1], ast.Return)


def _is_null(results: list[ast.expr]) -> bool:
    """`other is None` and `other == 0` agree with one value only."""
    return all(
        isinstance(r, ast.Compare)
        and isinstance(r.ops[0], ast.Is | ast.Eq)
        and isinstance(r.comparators[0], ast.Constant)
        for r in results
    )


def _truth(scan: Scan, node: ast.expr, depth: int = 0) -> bool | None:
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.Name() if depth < 4 and len(bindings := scan.source.lookup(node)) == 1:
            return _truth(scan, bindings[0], depth + 1) if isinstance(bindings[0], ast.expr) else None
        case ast.UnaryOp(ast.Not(), operand):
            return None if (inner := _truth(scan, operand, depth)) is None else not inner
        case ast.Call(ast.Name("bool"), [operand]):
            return _truth(scan, operand, depth)
        case ast.Call(ast.Name("isinstance"), [_, ast.Name("object")]):
            return True
        case ast.BoolOp(operator, values):
            decisive = isinstance(operator, ast.Or)
            return decisive if decisive in [_truth(scan, value, depth) for value in values] else None
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if ast.dump(left) == ast.dump(right):
            return True
    return None
