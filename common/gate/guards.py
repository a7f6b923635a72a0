"""Whether code is prepared for a name to be missing."""

import ast
import re

from common.gate.source import Imported, Source, last_name

_CONDITIONAL = re.compile(
    r"(?i:version|platform|implementation|pypy|jython|windows|win32|darwin|linux|compat|available|installed|frozen)"
    r"|\b_?(PY\w*|py\d\w*|is_py\w*|(HAS|HAVE|IS)_\w+|WIN\w*|find_spec|os\.name)\b|^False$"
)


def is_guarded(source: Source, node: ast.AST, errors: set[str], *, by_branch: bool = True) -> bool:
    """Under a handler for one of `errors`, or on a branch chosen by version, platform or feature."""
    child = node
    for parent in source.ancestors(node):
        tests: list[ast.expr] = []
        match parent:
            case ast.Try(body, handlers) if child in body or child in handlers:
                if any(_names(handler.type) & errors for handler in handlers):
                    return True
            case ast.With(items) if child not in items:
                if any(_names(item.context_expr) & errors for item in items):
                    return True
            case ast.If(test) | ast.IfExp(test) if child is not test:
                tests = [test]
            case ast.BoolOp(values=values) if isinstance(child, ast.expr):
                tests = values[: values.index(child)]
        if by_branch and any(_chooses(source, test) for test in tests):
            return True
        child = parent
    return False


def _chooses(source: Source, test: ast.expr) -> bool:
    for call in ast.walk(test):
        if isinstance(call, ast.Call) and last_name(call) in ("hasattr", "getattr") and call.args:
            subject = call.args[0]
            if isinstance(subject, ast.Name) and any(isinstance(b, Imported) for b in source.lookup(subject)):
                return True
    return bool(_CONDITIONAL.search(ast.unparse(test)))


def _names(node: ast.expr | None) -> set[str]:
    return {"BaseException"} if node is None else {last_name(part) for part in ast.walk(node)}
