"""Tries the examples of docstrings once the tests are over, in the modules that the tests loaded."""

from __future__ import annotations

import ast
import math
import reprlib
import sys
from typing import Any


def try_all(report: Any) -> None:
    # Not `getattr`: a module's own `__getattr__` may do anything.
    scopes = [vars(each) for each in list(sys.modules.values()) if hasattr(each, "__dict__")]
    by_path = {report.relative(scope["__file__"]): scope for scope in scopes if isinstance(scope.get("__file__"), str)}
    for path, call, value in report.orders["examples"]:
        if path in by_path:
            claim = f"{call} == {value}"
            report.write(event="example", test=claim, error="never returns")
            report.write(event="example", test=claim, error=_fault(call, ast.literal_eval(value), by_path[path]))


def _fault(call: str, wanted: Any, scope: dict[str, Any]) -> str:
    try:
        got = eval(call, scope)
        agrees = got == wanted or (isinstance(got, float) and isinstance(wanted, float) and math.isclose(got, wanted))
        return "" if agrees else f"returns {reprlib.repr(got)}"
    except Exception as error:
        return f"raises {type(error).__name__}"
