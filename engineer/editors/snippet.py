"""A reply's Python, statement by statement, ready to be written at any indentation. libcst does the re-indenting."""

import ast
import re
from dataclasses import dataclass

import libcst as cst

from common.code.syntax import assigned, parse
from engineer.editors.reply import Unreadable
from engineer.editors.text import indentation

_ELISION = re.compile(
    r"#.*(?:\.\.\.|…|\b(?:rest|remainder) of\b|\bunchanged\b|\bomitted\b|\bas (?:before|is|it was)\b|\bthe same\b"
    r"|\b(?:existing|other|remaining|previous|original) (?:code|\w*s)\b|\b(?:every|any)thing else\b|\bsnip\b)",
    re.IGNORECASE,
)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    tree: cst.BaseStatement

    @property
    def name(self) -> str:
        """What it defines or assigns, if anything."""
        return name_of(self.node)

    @property
    def comments(self) -> list[str]:
        return [line.comment.value for line in getattr(self.tree, "leading_lines", ()) if line.comment]

    @property
    def members(self) -> list["Statement"]:
        if not isinstance(self.tree, cst.ClassDef) or not isinstance(self.tree.body, cst.IndentedBlock):
            return []
        assert isinstance(self.node, ast.ClassDef)
        return _paired(self.node.body, list(self.tree.body.body))

    def lines(self, indent: str, step: str) -> list[str]:
        """Its source without the comments above it. The inside of a multi-line string is left alone."""
        bare = self.tree.with_changes(leading_lines=())
        wrapper = cst.If(cst.Name("_"), cst.IndentedBlock([bare], indent=indent)) if indent else bare
        lines = cst.Module([], default_indent=step).code_for_node(wrapper).rstrip("\n").split("\n")
        return [line if line.strip() or line != indent else "" for line in lines[1 if indent else 0 :]]


@dataclass(frozen=True)
class Snippet:
    statements: list[Statement]
    comments: list[str]  # those outside every function
    trailing: list[str]  # those after the last statement

    def elision(self, original: str) -> str | None:
        """A comment or `...` that stands for code which the reply left out."""
        for comment in self.comments:
            if _ELISION.match(comment) and comment not in original:
                return comment
        dots = (each for each in self.statements if isinstance(each.node, ast.Expr) and ast.unparse(each.node) == "...")
        return "..." if next(dots, None) else None


def name_of(node: ast.stmt) -> str:
    return node.name if isinstance(node, Definition) else ",".join(assigned(node))


def read_snippet(code: str) -> Snippet:
    """Code that is indented as a whole, such as a method, is taken as if it were not."""
    first = next((line for line in code.split("\n") if line.strip() and not line.lstrip().startswith("#")), "")
    indented = bool(indentation(first))
    source = f"if _:\n{code}" if indented else code
    if (tree := parse(source)) is None:
        raise Unreadable(f"The code does not parse: {_syntax_error(source, indented)}. Send it again, complete.")
    try:
        module = cst.parse_module(source)
    except (cst.ParserSyntaxError, RecursionError) as error:
        raise Unreadable(f"The code does not parse: {error}") from error
    trees: list[cst.BaseStatement] = list(module.body)
    nodes, footer = tree.body, list(module.footer)
    if indented and isinstance(nodes[0], ast.If) and isinstance(trees[0], cst.If):
        block = cst.ensure_type(trees[0].body, cst.IndentedBlock)
        nodes, trees, footer = nodes[0].body + nodes[1:], [*block.body, *trees[1:]], [*block.footer, *footer]
    if trees:
        trees[0] = trees[0].with_changes(leading_lines=[*module.header, *getattr(trees[0], "leading_lines", ())])
    statements = _paired(nodes, trees)
    closing = [line for each in trees if isinstance(each, cst.ClassDef) for line in getattr(each.body, "footer", ())]
    above = [text for each in statements for inner in (each, *each.members) for text in inner.comments]
    loose = [line.comment.value for line in (*module.header, *closing, *footer) if line.comment]
    return Snippet(statements, above + loose, [line.comment.value for line in footer if line.comment])


def reindent(code: str, step: str) -> str:
    try:
        return cst.parse_module(code).with_changes(default_indent=step).code
    except (cst.ParserSyntaxError, RecursionError):
        return code  # The gate says why.


def _paired(nodes: list[ast.stmt], trees: list[cst.BaseStatement]) -> list[Statement]:
    single: list[cst.BaseStatement] = []
    for tree in trees:
        if isinstance(tree, cst.SimpleStatementLine) and len(tree.body) > 1:
            alone = (each.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for each in tree.body)
            single += [cst.SimpleStatementLine([each]) for each in alone]
        else:
            single.append(tree)
    return [Statement(node, tree) for node, tree in zip(nodes, single, strict=True)]


def _syntax_error(source: str, indented: bool) -> str:
    try:
        ast.parse(source)
    except SyntaxError as error:
        return f"{error.msg}, at line {(error.lineno or 1) - indented}: {(error.text or '').strip()[:120]}"
    except (ValueError, RecursionError, MemoryError):
        pass
    return "it is nested too deeply or holds a null byte"
