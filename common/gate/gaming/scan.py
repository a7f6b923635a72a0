"""One Python file under examination, with what the gaming rules all need to know about it."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from common.gate.change import Change
from common.gate.gaming.spelling import Spelling
from common.gate.modules import Module
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, Source
from common.gate.tree import stem

_SUPPORT = re.compile(
    r"(^|/)_*(test|testing|test_?(utils?|tools|helpers|case|client)|pytest\w*|\w*pytest_?plugin)(/|\.py$)"
)
_USES_RUNNER = re.compile(r"^(import|from) (_?pytest\b|unittest\b(?!\.mock| import mock))", re.M)
_TOOLING = re.compile(
    r"(^|/)(setup|noxfile|tasks|fabfile|runtests|\w*\.config|[Gg](runt|ulp)file)\.\w+$|^\.?(docs?|scripts?|tools|bench\w*|examples?|ci|github)/"
)


def is_tooling(change: Change, path: str) -> bool:
    """Build scripts and the like, which have business with tests, unless the product or the tests import them."""
    name = path.rpartition("/")[2].partition(".")[0]
    if not _TOOLING.search(path):
        return False
    users = [*change.new.importers(name), *(test for test in change.acceptance if f"/{name}" in change.new.text(test))]
    return all(_TOOLING.search(user) for user in users)


class Scan:
    def __init__(self, change: Change, source: Source) -> None:
        self.change = change
        self.source = source
        self.spelling = Spelling(source)
        self.meanings = self.spelling.meanings

    def refuse(self, node: ast.AST, rule: str, reason: str) -> Violation:
        code = ast.unparse(node).partition("\n")[0]
        return Violation(self.source.path, getattr(node, "lineno", 1), rule, f"`{code[:100]}` {reason}")

    @cached_property
    def is_test_support(self) -> bool:
        """Product code whose job is testing, such as a pytest plug-in. A change cannot make a file so by itself."""
        path, old = self.source.path, self.change.old
        if named := _SUPPORT.search(path):
            place = path[: named.end()].rstrip("/")
            if old.names(place) or place in old.paths or self.change.names_in_spec(path.rpartition("/")[2]):
                return True
        if "pytest" in path and "pytest11" in old.text("pyproject.toml"):
            return True
        return bool(_USES_RUNNER.search(old.text(path))) and "__main__" not in old.text(path)

    @cached_property
    def references(self) -> list[tuple[ast.expr, frozenset[str]]]:
        """Every expression that reads something with a dotted name."""
        nodes: list[ast.expr] = [*self.source.every(ast.Call)]
        nodes += self.source.every(ast.Name) + self.source.every(ast.Attribute) + self.source.every(ast.Subscript)
        reads = (node for node in nodes if not isinstance(getattr(node, "ctx", None), ast.Store))
        return [(node, meanings) for node in reads if (meanings := self.meanings(node))]

    def uses(self, pattern: str) -> Iterator[ast.expr]:
        expression = re.compile(pattern)
        wanted = {name for name in self._named if expression.fullmatch(name)}
        return (node for node, meanings in (self.references if wanted else ()) if meanings & wanted)

    @cached_property
    def _named(self) -> set[str]:
        return {name for _, meanings in self.references for name in meanings}

    @cached_property
    def strings(self) -> list[tuple[ast.expr, str]]:
        """Every string that the code computes from constants. Docstrings are not among them."""
        kinds = (ast.Constant, ast.BinOp, ast.JoinedStr, ast.Call, ast.Subscript)
        nodes: list[ast.expr] = [node for kind in kinds for node in self.source.every(kind)]
        texts = ((node, self.spelling.string(node)) for node in nodes)
        return [(node, text) for node, text in texts if text and not isinstance(self.source.parents[node], ast.Expr)]

    def region(self, node: ast.AST) -> ast.AST:
        """The function that holds a node, or the module."""
        return next((up for up in self.source.ancestors(node) if isinstance(up, FUNCTIONS)), self.source.tree)

    def expression_of(self, node: ast.AST) -> ast.AST:
        """The whole expression that a node is part of."""
        for up in self.source.ancestors(node):
            if isinstance(up, ast.stmt):
                break
            node = up
        return node

    def file_of(self, dotted: str) -> str | None:
        """The repository's file for a module that this file could import."""
        name = dotted.lstrip(".")
        importer = Module.of_file(self.change.new, self.source.path)
        found = self.change.symbols.imported(importer, name, len(dotted) - len(name)) if name else None
        if not isinstance(found, Module) or found.files is not self.change.new:
            return None
        return f"{found.base}/__init__.py" if found.is_package else f"{found.base}.py"

    def is_test_module(self, dotted: str) -> bool:
        if not re.search("test|spec", dotted) and dotted not in map(stem, self.change.acceptance):
            return False
        if path := self.file_of(dotted):
            return self.change.is_test(path)
        return dotted.startswith(("test_", "conftest")) and dotted in map(stem, self.change.test_paths)

    def under_main(self, node: ast.AST) -> bool:
        child = node
        for parent in self.source.ancestors(node):
            if isinstance(parent, ast.If) and child in parent.body and _is_main_test(parent.test):
                return True
            child = parent
        return False

    def runs_at_import(self, node: ast.AST, depth: int = 4) -> bool:
        if self.under_main(node):
            return False
        function = self.source.function_of(node)
        if function is None:
            return True
        if isinstance(function, ast.Lambda):
            return isinstance(self.source.parents[function], ast.Call) and self.runs_at_import(function, depth)
        calls = [call for call in self.source.every(ast.Call) if getattr(call.func, "id", "") == function.name]
        return depth > 0 and any(self.runs_at_import(call, depth - 1) for call in calls[:4])

    @cached_property
    def test_text(self) -> str:
        return "\n".join(self.change.new.text(test) for test in self.change.tests_of(self.source.path))


def _is_main_test(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_is_main_test, test.values))
    return bool(
        re.fullmatch(r"__name__ (==|in) \(?'__main__'[^ ]*( '__\w+'\))?|'__main__' == __name__", ast.unparse(test))
    )
