"""The functions, classes and methods of a file, in any language that the gate parses."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from common.gate import grammars
from common.gate.source import DEFINITIONS, Source, statements
from common.gate.tree import PYTHON, Files

CODE = (*PYTHON, *grammars.JAVASCRIPT, ".go", ".rs", ".java", ".rb")
_KINDS = ("function", "method", "class", "struct", "enum", "trait", "interface", "module", "type_spec")
_CONTAINERS = ("export_statement", "lexical_declaration", "variable_declaration", "type_declaration", "impl_item")
_BODIES = ("class_body", "declaration_list", "body_statement")


@dataclass(frozen=True)
class Definition:
    owner: str  # the enclosing class, or ""
    name: str
    first: int
    last: int

    @property
    def label(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


@dataclass(frozen=True)
class Outline:
    definitions: list[Definition]
    labels: set[str]  # also what an import or an assignment binds


def outline(files: Files, path: str) -> Outline | None:
    """None unless this is code that parses. A missing file is empty."""
    if not path.endswith(CODE):
        return None
    if files.data(path) is None:
        return Outline([], set())
    if path.endswith(PYTHON):
        source = files.source(path)
        found = Outline([], set())
        if source:
            _add_python(found, source, source.tree, "")
        return found if source else None
    root = grammars.parse(path, files.text(path) + "\n")
    if root is None or root.has_error:
        return None
    definitions = list(_declared(root, ""))
    return Outline(definitions, {definition.label for definition in definitions})


def _add_python(found: Outline, source: Source, scope: ast.AST, owner: str) -> None:
    found.labels.update(f"{owner}.{name}" if owner else name for name in source.bindings(scope))
    for node in statements(scope):
        if isinstance(node, DEFINITIONS):
            first = min(part.lineno for part in (node, *node.decorator_list))
            found.definitions.append(definition := Definition(owner, node.name, first, node.end_lineno or first))
            if isinstance(node, ast.ClassDef):
                _add_python(found, source, node, definition.label)


def _declared(parent: Node, owner: str) -> Iterator[Definition]:
    for node in parent.named_children:
        name = node.child_by_field_name("name")
        value = node.child_by_field_name("value") if node.type == "variable_declarator" else None
        if name and any(kind in (value or node).type for kind in _KINDS):
            definition = Definition(owner, grammars.text_of(name), grammars.line_of(node), node.end_point[0] + 1)
            yield definition
            if (body := node.child_by_field_name("body")) and body.type in _BODIES and "method" not in node.type:
                yield from _declared(body, definition.label)
        elif node.type in _CONTAINERS or node.type in _BODIES:
            yield from _declared(node, owner)
