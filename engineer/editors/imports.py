"""Imports from the standard library that a small model takes for granted. Its reply begins below where they belong."""

import ast
import importlib
import sys
from functools import cache

from pyflakes import messages  # type: ignore[import-untyped]
from pyflakes.checker import Checker  # type: ignore[import-untyped]

from common.code.syntax import parse
from engineer.editors.snippet import read_snippet
from engineer.editors.splice import splice

# Where a bare name is looked for. The first module that has it wins.
_MODULES = ("collections", "functools", "itertools", "typing", "fractions", "decimal", "heapq", "copy", "math")


def with_imports(old: str, new: str) -> str:
    """The new text of a file, with an import for each standard name that it newly uses and does not define."""
    if not (tree := parse(new)) or not (missing := _undefined(tree)):
        return new
    missing -= _undefined(parse(old) or ast.Module([], []))
    dotted = {
        each.value.id for each in ast.walk(tree) if isinstance(each, ast.Attribute) and isinstance(each.value, ast.Name)
    }
    lines = [
        f"import {name}" if is_module else f"from {_homes()[name]} import {name}"
        for name in sorted(missing)
        if (is_module := name in dotted and name in sys.stdlib_module_names) or name in _homes()
    ]
    return splice(new, [("", each) for each in read_snippet("\n".join(lines)).statements]) if lines else new


def _undefined(tree: ast.Module) -> set[str]:
    try:
        reports = Checker(tree, withDoctest=False).messages
    except RecursionError:
        return set()
    return {each.message_args[0] for each in reports if isinstance(each, messages.UndefinedName)}


@cache
def _homes() -> dict[str, str]:
    modules = [importlib.import_module(name) for name in reversed(_MODULES)]
    # A name as short as `e` or `pi` is likelier to be a slip than an import.
    return {
        name: module.__name__ for module in modules for name in getattr(module, "__all__", dir(module)) if len(name) > 2
    }
