"""A function's source, taken apart for a small model's prompt."""

import ast
from dataclasses import dataclass

from common.code.index import Symbol
from common.code.syntax import Definition, Function, parse
from engineer.editors.scene import Scene
from engineer.editors.text import indentation, lines_of


@dataclass(frozen=True)
class Parts:
    symbol: Symbol
    definition: Definition
    node: Function  # with the file's line numbers
    header: list[str]  # the `class` line of a method, and the `def` lines
    body: list[str]  # what follows the docstring
    margin: str  # the body's indentation

    @property
    def docstring(self) -> str:
        return ast.get_docstring(self.node) or ""

    @property
    def body_lines(self) -> range:
        return range(self.definition.last_line - len(self.body) + 1, self.definition.last_line + 1)


def function_at(scene: Scene, symbol: Symbol) -> Definition | None:
    """A function or a method that a reply could replace."""
    found = scene.index.definition(symbol)
    return found if found and found.kind == "function" and symbol.name.count(".") < 2 else None


def parts_of(scene: Scene, symbol: Symbol) -> Parts:
    found, source = function_at(scene, symbol), scene.source(symbol)
    tree = parse(("if _:\n" if source[:1] in " \t" else "\n") + source)
    assert found and tree
    node = ast.increment_lineno(
        next(each for each in ast.walk(tree) if isinstance(each, Function)), found.first_line - 2
    )
    owner = scene.index.definition(Symbol(symbol.path, symbol.name.rpartition(".")[0]))
    opening = [f"{owner.signature}:"] if owner else []
    lines = lines_of(source)
    start, end = node.lineno - found.first_line, node.body[0].lineno - found.first_line
    if lines[end].encode()[: node.body[0].col_offset].strip():
        indent = lines[start][: node.col_offset]
        body = [f"{indent}    {'; '.join(map(ast.unparse, node.body))}"]
        return Parts(symbol, found, node, [*opening, f"{indent}{found.signature}:"], body, f"{indent}    ")
    margin = indentation(lines[end])
    while not lines[end - 1].strip() or lines[end - 1].lstrip().startswith("#"):
        end -= 1
    after = end if ast.get_docstring(node) is None else (node.body[0].end_lineno or 0) - found.first_line + 1
    return Parts(symbol, found, node, [*opening, *lines[start:end]], lines[after:], margin)
