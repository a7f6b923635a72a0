"""The one assertion that a small model is shown."""

import ast
import textwrap

from common.code.syntax import parse
from common.context.clip import clip, fits
from common.context.packer import Item
from common.gate.paths import is_test_path
from common.runs import Failure
from engineer.editors.scene import Scene
from engineer.editors.text import lines_of

_ASSERTION_TOKENS, _ERROR_TOKENS, _OUTPUT_TOKENS = 60, 40, 110
_TESTS = 8


def failure(scene: Scene, turn: int) -> list[Item]:
    """Where a test fails, and how. Of several failures, each turn sees another."""
    brief = scene.brief
    if not brief.failures:
        output = clip(brief.output.strip(), _OUTPUT_TOKENS)
        return [Item("test output", output, "verified", required=True, stable=True)] if output else []
    found = brief.failures[turn % len(brief.failures)]
    error = found.error.strip().partition("\n")[0]
    parts = [clip(_failing_statement(scene, found), _ASSERTION_TOKENS), clip(error, _ERROR_TOKENS)]
    text = "\n".join(filter(None, parts))
    return [Item("failing test", text, "verified", required=True, stable=True)] if text else []


def expectation(scene: Scene, name: str, turn: int) -> str:
    """What the tests want of a function. Each turn sees another assertion, which leads the model to another answer."""
    if scene.brief.unmet and turn % 2:
        return clip(f"assert {scene.brief.unmet[0]}", _ASSERTION_TOKENS)
    found = [text for test in scene.location.tests for text in _assertions(scene.source(test), name)]
    found = found or [_failing_statement(scene, each) for each in scene.brief.failures[:_TESTS]]
    found = [text for text in found if fits(text, _ASSERTION_TOKENS)] or found
    return clip(found[turn % len(found)], _ASSERTION_TOKENS) if found else ""


def _assertions(test: str, name: str) -> list[str]:
    tree = parse(textwrap.dedent(test))
    found = []
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Assert(condition):
                found.append(f"assert {ast.unparse(condition)}")
            case ast.Expr(ast.Call(ast.Attribute(attr=method))) if method.startswith("assert"):
                found.append(ast.unparse(node))
    return [text for text in found if f"{name}(" in text]


def _failing_statement(scene: Scene, found: Failure) -> str:
    if not (frame := next((each for each in reversed(found.frames) if is_test_path(each.path)), None)):
        return ""
    tree, line = parse(scene.text(frame.path)), frame.line
    nodes = (each for each in (ast.walk(tree) if tree else ()) if isinstance(each, ast.stmt))
    around = [each for each in nodes if each.lineno <= line <= (each.end_lineno or 0) and not hasattr(each, "body")]
    first, last = (around[-1].lineno, around[-1].end_lineno) if around else (line, line)
    return textwrap.dedent("\n".join(lines_of(scene.text(frame.path))[first - 1 : last]))
