"""tree-sitter parsers for languages other than Python. Each grammar comes in its own wheel."""

import importlib
import posixpath
from collections.abc import Iterator
from functools import cache, lru_cache

from tree_sitter import Language, Node, Parser

JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
GRAMMARS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), "javascript.language"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript.language_typescript"),
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".hpp"), "c.language"),
    **dict.fromkeys((".sh", ".bash"), "bash.language"),
    **dict.fromkeys((".yml", ".yaml"), "yaml.language"),
    ".tsx": "typescript.language_tsx",
    ".go": "go.language",
    ".rs": "rust.language",
    ".java": "java.language",
    ".rb": "ruby.language",
    ".toml": "toml.language",
}


@cache
def _parser(grammar: str) -> Parser:
    package, function = grammar.split(".")
    return Parser(Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)()))


@lru_cache(maxsize=16)
def parse(path: str, text: str) -> Node | None:
    grammar = GRAMMARS.get(posixpath.splitext(path)[1])
    return _parser(grammar).parse(text.encode()).root_node if grammar else None


def walk(node: Node) -> Iterator[Node]:
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.children))


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1
