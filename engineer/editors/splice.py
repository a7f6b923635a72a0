"""Put a reply's definitions into a Python file. Every other line of the file stays as it is."""

import ast
import difflib
import re
from collections.abc import Iterable

from common.code.syntax import Function, first_line, is_stub, parse, statements
from engineer.editors.reply import Unreadable
from engineer.editors.snippet import Definition, Statement, name_of
from engineer.editors.text import indentation, lines_of

Scope = ast.Module | ast.ClassDef
_ROLE = re.compile(r"\.(setter|deleter|register)\b|\b(overload)\b")


def splice(text: str, placed: Iterable[tuple[str, Statement]], keep_docstrings: bool = False) -> str:
    """Each statement goes into the class named beside it, or the module, over its namesake or as a new one.

    A definition that comes without the old docstring or decorators keeps them.
    """
    file = _File(text, keep_docstrings)
    pending = list(placed)
    for at, (owner, statement) in enumerate(pending):
        file.put(owner, statement, [each.name for other, each in pending[at + 1 :] if other == owner])
    return file.text


def remove(text: str, name: str) -> str:
    file = _File(text, keep_docstrings=False)
    owner, _, last = name.rpartition(".")
    found = [node for node in statements(file.scope(owner).body) if name_of(node) == last]
    if not found:
        raise Unreadable(f"There is no definition of {name} to delete.")
    for node in reversed(found):
        start, end = first_line(node) - 1, _last_line(node)
        while end < len(file.lines) and not file.lines[end].strip():
            end += 1
        if end == len(file.lines) or len(indentation(file.lines[end])) < node.col_offset:
            end = _last_line(node)
            while start and not file.lines[start - 1].strip():
                start -= 1
        del file.lines[start:end]
    return file.text


def indent_step(text: str) -> str:
    found = re.search(r"^(?:async def|def|class|if|for|try|with)\b.*:\n+([ \t]+)\S", text, re.MULTILINE)
    return found[1] if found else "    "


class _File:
    def __init__(self, text: str, keep_docstrings: bool) -> None:
        self.lines = lines_of(text)
        self.step = indent_step(text)
        self.keep_docstrings = keep_docstrings
        self._parsed: tuple[str, ast.Module | None] = ("\0", None)

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def scope(self, owner: str) -> Scope:
        if self._parsed[0] != (text := self.text):
            self._parsed = text, parse(text)
        scope: Scope | None = self._parsed[1]
        if scope is None:
            raise Unreadable("The file does not parse, so it has no functions to replace. Use SEARCH/REPLACE blocks.")
        for name in filter(None, owner.split(".")):
            classes = (each for each in statements(scope.body) if isinstance(each, ast.ClassDef))
            if (scope := next((each for each in classes if each.name == name), None)) is None:
                raise Unreadable(f"There is no class {owner} in that file.")
        return scope

    def put(self, owner: str, new: Statement, later: list[str]) -> None:
        scope = self.scope(owner)
        if isinstance(new.node, ast.Import | ast.ImportFrom) and isinstance(scope, ast.Module):
            self._import(scope, new.node)
        elif (old := _namesake(scope, new)) is None:
            self._add(scope, new, later)
        elif isinstance(old, ast.ClassDef) and isinstance(new.node, ast.ClassDef):
            self._merge_class(f"{owner}.{old.name}", old, new)
        elif ast.dump(old) != ast.dump(new.node) or not self.keep_docstrings:
            self._replace(old, new)

    def _merge_class(self, name: str, old: ast.ClassDef, new: Statement) -> None:
        """Members that the reply leaves out stay."""
        assert isinstance(new.node, ast.ClassDef)
        if not new.members or old.body[0].lineno == old.lineno:
            raise Unreadable(f"Write the members of class {old.name} on lines of their own, or send the whole file.")
        bare = not (new.node.bases or new.node.keywords)
        if (not bare and _bases(old) != _bases(new.node)) or new.node.decorator_list:
            lines = new.lines(indentation(self.lines[old.lineno - 1]), self.step)
            keyword = next(at for at, line in enumerate(lines) if line.lstrip().startswith("class "))
            if not bare:
                end = _header_end(self.lines, old.lineno - 1)
                self.lines[old.lineno - 1 : end] = lines[keyword : _header_end(lines, keyword)]
            if keyword:
                self.lines[first_line(old) - 1 : old.lineno - 1] = lines[:keyword]
        members = [each for each in new.members if each.name]
        for at, member in enumerate(members):
            self.put(name, member, [each.name for each in members[at + 1 :]])

    def _replace(self, old: ast.stmt, new: Statement) -> None:
        start = first_line(old) - 1
        indent = indentation(self.lines[start])
        lines = new.lines(indent, self.step)
        if isinstance(old, Function) and isinstance(new.node, Function):
            if is_stub(new.node) and not is_stub(old):
                raise Unreadable(
                    f"The new {old.name} has no body. Write it in full, or leave it out if it is unchanged."
                )
            lines = self._with_docstring(old, lines, indent)
            if not new.node.decorator_list:
                start = old.lineno - 1
        elif old.col_offset != len(indent) or self._after(old).startswith(";"):
            raise Unreadable(f"{new.name} shares its line with other code. Use a SEARCH/REPLACE block.")
        if (comment := self._after(old)) and not isinstance(old, Definition) and "#" not in lines[-1]:
            lines[-1] += f"  {comment}"
        self.lines[start : _last_line(old)] = lines

    def _after(self, node: ast.stmt) -> str:
        return self.lines[_last_line(node) - 1].encode()[node.end_col_offset :].decode(errors="replace").strip()

    def _with_docstring(self, old: Function, lines: list[str], indent: str) -> list[str]:
        before = ast.get_docstring(old)
        tree = parse("\n".join(["if _:" if indent else "", *lines]))
        if before is None or tree is None or not _starts_its_line(self.lines, old.body[0], 1):
            return lines
        new = next(each for each in statements(tree.body) if isinstance(each, Function))
        if not _starts_its_line(lines, first := new.body[0], 2):
            return lines
        docstring = self.lines[old.body[0].lineno - 1 : _last_line(old.body[0])]
        docstring[0] = indentation(lines[first.lineno - 2]) + docstring[0].lstrip()
        if (after := ast.get_docstring(new)) is None:
            at = first_line(first) - 2
            while not lines[at - 1].strip() or lines[at - 1].lstrip().startswith("#"):
                at -= 1
            return lines[:at] + docstring + lines[at:]
        if self.keep_docstrings or after.split() == before.split():
            return lines[: first.lineno - 2] + docstring + lines[_last_line(first) - 1 :]
        return lines

    def _add(self, scope: Scope, new: Statement, later: list[str]) -> None:
        body = scope.body
        if not new.name and any(ast.dump(each) == ast.dump(new.node) for each in body):
            return
        indent = indentation(self.lines[body[0].lineno - 1]) if isinstance(scope, ast.ClassDef) else ""
        lines = [indent + comment for comment in new.comments] + new.lines(indent, self.step)
        needs = {each.id for each in ast.walk(new.node) if isinstance(each, ast.Name)}
        guards = [at for at, each in enumerate(body) if isinstance(each, ast.If) and "__name__" in ast.dump(each.test)]
        end = min([len(body), *guards])
        if isinstance(new.node, Definition):
            # Before the definition that follows it in the reply, which may need it as a base or a decorator.
            place = min([end, *(at for at, each in enumerate(body) if name_of(each) in filter(None, later))])
            needs = _needed_at_once(new.node)
        elif new.name or isinstance(new.node, ast.Try | ast.If):
            place = min([end, *(at for at, each in enumerate(body) if isinstance(each, Definition))])
        else:
            place = end
        place = max([place, *(at + 1 for at, each in enumerate(body) if name_of(each) in needs)])
        beside = body[place - 1] if place else None
        gap = [""] * (1 if indent else 2)
        if beside is None:
            at = self._above(first_line(body[0]) - 1) if body else len(self.lines)
            self.lines[at:at] = lines + (gap if body else [])
        else:
            apart = isinstance(new.node, Definition) or isinstance(beside, Definition)
            before = gap if apart else [] if name_of(beside) else [""]
            self.lines[_last_line(beside) : _last_line(beside)] = before + lines

    def _above(self, at: int) -> int:
        """Above the comments that belong to the line, but below a shebang and a coding line."""
        while (
            at and self.lines[at - 1].lstrip().startswith("#") and not re.match(r"#!|#.*coding[:=]", self.lines[at - 1])
        ):
            at -= 1
        return at

    def _import(self, module: ast.Module, new: ast.Import | ast.ImportFrom) -> None:
        present = {key for each in statements(module.body) for key in _imported(each)}
        if not (names := [alias for alias, key in zip(new.names, _imported(new), strict=True) if key not in present]):
            return
        wanted = ast.Import(names) if isinstance(new, ast.Import) else ast.ImportFrom(new.module, names, new.level)
        last = module.body[0] if ast.get_docstring(module) is not None else None
        if getattr(new, "module", "") != "__future__":
            for node in module.body:
                if isinstance(node, Definition):
                    break
                last = node if _imported(node) else last
        if last:
            self.lines[_last_line(last) : _last_line(last)] = ([] if _imported(last) else [""]) + [ast.unparse(wanted)]
        else:
            at = self._above(first_line(module.body[0]) - 1) if module.body else len(self.lines)
            gap = 0 if not module.body else 2 if isinstance(module.body[0], Definition) else 1
            self.lines[at:at] = [ast.unparse(wanted), *[""] * gap]


def _namesake(scope: Scope, new: Statement) -> ast.stmt | None:
    """The old statement that a new one stands for. Overloads and `if` branches repeat a name, so the likest wins."""
    same = [each for each in statements(scope.body) if new.name and name_of(each) == new.name]
    alike = [each for each in same if _role(each) == _role(new.node)]
    if len(alike) < 2:
        return alike[0] if alike else None
    wanted = ast.unparse(new.node).split()
    return max(
        reversed(alike), key=lambda each: difflib.SequenceMatcher(None, ast.unparse(each).split(), wanted).ratio()
    )


def _role(node: ast.stmt) -> str:
    decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
    return next((found[2] or found.string for found in map(_ROLE.search, decorators) if found), "")


def _needed_at_once(node: Definition) -> set[str]:
    """The names that must exist when the definition itself runs."""
    parts = (
        [node] if isinstance(node, ast.ClassDef) else [*node.decorator_list, node.args, *filter(None, [node.returns])]
    )
    return {each.id for part in parts for each in ast.walk(part) if isinstance(each, ast.Name)} | {node.name}


def _imported(node: ast.stmt) -> list[tuple[object, ...]]:
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    return [(getattr(node, "level", 0), getattr(node, "module", ""), each.name, each.asname) for each in node.names]


def _bases(node: ast.ClassDef) -> list[str]:
    return [ast.dump(each) for each in (*node.bases, *node.keywords)]


def _header_end(lines: list[str], start: int) -> int:
    return 1 + next(at for at in range(start, len(lines)) if lines[at].partition("#")[0].rstrip().endswith(":"))


def _starts_its_line(lines: list[str], node: ast.stmt, first_number: int) -> bool:
    return node.col_offset == len(indentation(lines[node.lineno - first_number]))


def _last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno
