"""Decide what a block of Python in a reply is: a whole file, or definitions, and then whose, and which to keep."""

import ast
import difflib
import re
from collections import defaultdict

from common.code.index import Symbol
from common.code.syntax import Function, is_stub, parse, statements, summarise
from common.gate.paths import is_test_path
from engineer.editors.reply import Unreadable
from engineer.editors.scene import Scene
from engineer.editors.snippet import Definition, Snippet, Statement, name_of

Placed = list[tuple[str, Statement]]  # each statement with the class that it belongs in, if any
_REMOVES = re.compile(r"\b(?:renam|remov|delet|drop|mov|replac|inlin|merg|split|extract)", re.IGNORECASE)
_RENAMED_LIKENESS = 0.8


def dropped(old: str, new: str, spec: str) -> set[str]:
    """The definitions that `new` would lose as the whole file, but for those renamed or that the spec takes away."""
    before, after = _definitions(old), _definitions(new)
    added = [_body(node) for name, node in after.items() if name not in before]
    used = set(re.findall(r"\w+", new))
    asked = set(re.findall(r"\w+", spec)) - used if _REMOVES.search(spec) else set()
    return {
        name
        for name, node in before.items()
        if name not in after
        and not asked.intersection(name.split("."))
        and (node.name in used or not any(_likeness(_body(node), body) > _RENAMED_LIKENESS for body in added))
    }


def is_whole_file(old: str, new: str, spec: str) -> bool:
    """Under a bare path, whether the block is the file or only the parts that change."""
    before, after = parse(old), parse(new)
    if before is None:
        return True
    if after is None:
        return not new.lstrip("\n")[:1].isspace()
    if not dropped(old, new, spec):
        # What a block takes for granted, such as imports and constants, is meant to go only if it copied the rest out.
        lost = _bound(old) - _bound(new)
        repeats = {ast.dump(each) for each in before.body} & {ast.dump(each) for each in after.body}
        as_full = set(map(type, before.body)) <= set(map(type, after.body)) and not lost & _variables(old)
        return not lost & _names(after) and (bool(repeats) or as_full)
    # A reply that copies out what it does not change means to be the whole file, and what it drops must be judged.
    was, now = _definitions(old), _definitions(new)
    copied = any(ast.dump(was[name]) == ast.dump(now[name]) for name in was.keys() & now.keys())
    return copied or (bool(ast.get_docstring(before)) and ast.get_docstring(before) == ast.get_docstring(after))


def place_in(scene: Scene, path: str, text: str, snippet: Snippet, owner: str = "") -> Placed:
    """The statements of a block that was headed by its file. Examples and echoed tests are left out."""
    known = [Symbol(path, each.name) for each in summarise(text).definitions]
    placed = []
    for each in snippet.statements:
        if not (_is_example(each.node) or (_is_test(each) and not is_test_path(path) and each.name not in text)):
            home = _home(scene, each, known)
            method = isinstance(each.node, Function) and (_is_method(each.node) or not home or "." in home.name)
            placed.append((owner if owner and method else home.name.rpartition(".")[0] if home else "", each))
            if not home and not owner and isinstance(each.node, Function) and _is_method(each.node):
                placed[-1] = _class_for(scene, path, each, placed), each
    return placed


def place_anywhere(scene: Scene, snippet: Snippet) -> dict[str, Placed]:
    """The statements of a block with no path, by file. What replaces nothing follows the first thing that does."""
    code = [each for each in snippet.statements if not _is_example(each.node) and not _is_test(each)]
    homes = _homes(scene, code)
    if not homes and not any(isinstance(each.node, Definition) for each in code):
        return {}
    path = next((home.path for home in homes.values()), scene.default_file)
    if not path:
        raise Unreadable("Put the path of the file on the line above each block.")
    found: defaultdict[str, Placed] = defaultdict(list)
    for each in _needed(scene, code, homes, path):
        home = homes.get(each.name)
        owner = home.name.rpartition(".")[0] if home else ""
        if not home and isinstance(each.node, Function) and _is_method(each.node):
            owner = next((other.name.rpartition(".")[0] for other in homes.values() if other.path == path), "")
            owner = owner or _class_for(scene, path, each, [])
        found[home.path if home else path].append((owner, each))
    imports = [each for each in code if isinstance(each.node, ast.Import | ast.ImportFrom)]
    return {path: [*_imports_for(scene, path, imports, placed), *placed] for path, placed in found.items()}


def _homes(scene: Scene, code: list[Statement]) -> dict[str, Symbol]:
    """The existing definition that each name stands for."""
    index, target = scene.index, scene.target
    paths = [path for path in scene.location.files if scene.brief.editable(path)]
    if target and any(each.name in target.name.split(".") for each in code):
        # A small model saw one function. Its helpers must not overwrite namesakes that it never saw.
        own = [Symbol(target.path, each.name) for each in index.module(target.path).definitions]
        near = [each for each in own if each in scene.location.symbols or each.name == target.name.partition(".")[0]]
        return {each.name: home for each in code if (home := _home(scene, each, [target, *near]))}
    known = [Symbol(path, each.name) for path in paths for each in index.module(path).definitions]
    defined = [each for each in code if isinstance(each.node, Definition)]
    wanted = {each.name for each in scene.location.new_names}
    if defined and not scene.location.new_files and not any(_home(scene, each, known) for each in defined):
        sources = [path for path in index.python_paths if not is_test_path(path) and scene.brief.editable(path)]
        known = index.find({each.name for each in defined} - wanted, sources)
        for each in defined:
            if len(owners := {other.path for other in known if other.name.rpartition(".")[2] == each.name}) > 1:
                raise Unreadable(f"{each.name} is in {', '.join(sorted(owners)[:5])}. Put the path above the block.")
    homes: dict[str, Symbol] = {}
    for each in sorted(code, key=lambda each: not isinstance(each.node, Definition)):
        choices = known if each in defined or not homes else [one for one in known if one.path in _paths(homes)]
        if each.name not in wanted and (home := _home(scene, each, choices)):
            homes[each.name] = home
    return homes


def _paths(homes: dict[str, Symbol]) -> set[str]:
    return {home.path for home in homes.values()}


def _home(scene: Scene, statement: Statement, known: list[Symbol]) -> Symbol | None:
    node = statement.node
    same = [each for each in known if each.name.rpartition(".")[2] == statement.name]
    if isinstance(node, Function) and _is_method(node):
        same = [each for each in same if "." in each.name] or same
    else:
        # Only a static method can pass for a function.
        static = [each for each in same if not _takes_self(scene, each)] if isinstance(node, Definition) else []
        same = [each for each in same if "." not in each.name] or static
    if len(same) < 2:
        return same[0] if same else None
    scores = scene.location.symbols
    return max(
        same, key=lambda each: (each == scene.target, round(_resemblance(scene, each, node), 1), scores.get(each, 0))
    )


def _takes_self(scene: Scene, symbol: Symbol) -> bool:
    found = scene.index.definition(symbol)
    return bool(found and re.search(r"\((?:self|cls)\b", found.signature))


def _resemblance(scene: Scene, symbol: Symbol, node: ast.stmt) -> float:
    """Between namesakes: the one that the failure points at, or else the one that reads most alike."""
    found = scene.index.definition(symbol)
    likeness = _likeness(re.findall(r"\w+", scene.source(symbol)), re.findall(r"\w+", ast.unparse(node)))
    return (1 if found and found.stub else likeness) + (symbol in scene.location.symbols)


def _class_for(scene: Scene, path: str, method: Statement, beside: Placed) -> str:
    """The class of a new method: that of the methods beside it, the suspected one, or the only one."""
    classes = [each.name for each in scene.index.module(path).definitions if each.kind == "class"]
    suspected = [each.name.partition(".")[0] for each in scene.location.symbols if each.path == path]
    choices = [owner for owner, _ in beside] + suspected + (classes if len(classes) == 1 else [])
    if not (owner := next((each for each in choices if each in classes), "")):
        raise Unreadable(f"Put the method {method.name} under the `class` line that it belongs to.")
    return owner


def _needed(scene: Scene, code: list[Statement], homes: dict[str, Symbol], path: str) -> list[Statement]:
    """What replaces something or is asked for, and all that this uses in turn."""
    small, asked = scene.target is not None, scene.words
    defined = {each.name for each in code if each.name}
    existing = {each.name for each in scene.index.module(path).definitions}
    functions = {each.name for each in code if isinstance(each.node, Definition)}

    def is_wanted(each: Statement) -> bool:
        if isinstance(each.node, Definition):
            return each.name in homes or not (small and homes)
        if each.name:
            return each.name in homes or (not small and each.name in asked and not _names(each.node) & functions)
        return not small and not isinstance(each.node, ast.Import | ast.ImportFrom) and not _names(each.node) & defined

    kept = [each for each in code if is_wanted(each)]
    while True:
        used = {name for each in kept for name in _names(each.node, attributes=True)} - existing
        if not (more := [each for each in code if each not in kept and used.intersection(each.name.split(","))]):
            break
        kept += more
    solved = {each.name for each in kept if isinstance(each.node, Function) and not is_stub(each.node)}
    return [each for each in code if each in kept and not (each.name in solved and _is_bare_stub(each.node))]


def _is_bare_stub(node: ast.stmt) -> bool:
    """As a model echoes the question before its answer. An overload has a decorator."""
    return isinstance(node, Function) and is_stub(node) and not node.decorator_list


def _imports_for(scene: Scene, path: str, imports: list[Statement], placed: Placed) -> Placed:
    used = {name for _, each in placed for name in _names(each.node)} | {"*", "annotations"}
    kept = []
    for each in imports:
        entries = summarise(ast.unparse(each.node)).imports
        if scene.index.path_of(entries[0].module, path) != path and any(entry.bound in used for entry in entries):
            kept.append(("", each))
    return kept


def _is_method(node: Function) -> bool:
    return [each.arg for each in (*node.args.posonlyargs, *node.args.args)][:1] in (["self"], ["cls"])


def _is_test(statement: Statement) -> bool:
    node = statement.node
    if isinstance(node, ast.ClassDef):
        return any(name_of(each).startswith("test") for each in node.body) and "Test" in ast.unparse(node)
    return isinstance(node, Function) and node.name.startswith("test_") and "assert" in ast.unparse(node)


def _is_example(node: ast.stmt) -> bool:
    if isinstance(node, Definition):
        return False
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant | ast.Name)
    is_main = isinstance(node, ast.If) and "__name__" in _names(node.test)
    return is_text or is_main or "print" in _names(node) or any(isinstance(each, ast.Assert) for each in ast.walk(node))


def _names(node: ast.AST, attributes: bool = False) -> set[str]:
    """The names that it reads and does not bind for itself."""
    nodes = list(ast.walk(node))
    read = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
    if isinstance(node, Function):
        own = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        shared = {name for each in nodes if isinstance(each, ast.Global) for name in each.names}
        read -= (own - shared) | {each.arg for each in nodes if isinstance(each, ast.arg)}
    return read | {each.attr for each in nodes if attributes and isinstance(each, ast.Attribute)}


def _bound(text: str) -> set[str]:
    return {each.bound for each in summarise(text).imports} | _variables(text)


def _variables(text: str) -> set[str]:
    return {each.name for each in summarise(text).definitions if each.kind == "variable"}


def _definitions(text: str) -> dict[str, Definition]:
    tree = parse(text)
    found = {each.name: each for each in statements(tree.body if tree else []) if isinstance(each, Definition)}
    classes = [each for each in found.values() if isinstance(each, ast.ClassDef)]
    return found | {
        f"{one.name}.{each.name}": each for one in classes for each in one.body if isinstance(each, Definition)
    }


def _body(node: Definition) -> list[str]:
    return re.findall(r"\w+|\S", "\n".join(map(ast.unparse, node.body)))


def _likeness(one: list[str], other: list[str]) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()
