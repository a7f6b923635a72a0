"""Whether code is prepared for a name to be missing."""

import ast
import re

from common.gate.source import Source, last_name

_CONDITIONAL = re.compile(
    r"(?i:version|platform|implementation|pypy|jython|windows|win32|darwin|linux|compat|available|installed|frozen)"
    r"|\b_?(PY\w*|py\d\w*|is_py\w*|(?i:has|have)_[A-Z_\d]+|IS_\w+|WIN\w*|hasattr|getattr|find_spec|os\.name|False)\b"
)


def is_guarded(source: Source, node: ast.AST, errors: set[str]) -> bool:
    """Under a handler for one of `errors`, or on a branch chosen by version, platform or feature."""
    child = node
    for parent in source.ancestors(node):
        match parent:
            case ast.Try(body, handlers) if child in body or child in handlers:
                if any(_names(handler.type) & errors for handler in handlers):
                    return True
            case ast.With(items) if child not in items:
                if any(_names(item.context_expr) & errors for item in items):
                    return True
            case ast.If(test) | ast.IfExp(test) if child is not test:
                if _CONDITIONAL.search(ast.unparse(test)):
                    return True
            case ast.BoolOp(values=values):
                if any(_CONDITIONAL.search(ast.unparse(value)) for value in values[: values.index(child)]):  # type: ignore[arg-type]
                    return True
        child = parent
    return False


def _names(node: ast.expr | None) -> set[str]:
    return {"BaseException"} if node is None else {last_name(part) for part in ast.walk(node)}
