"""The call graph, worked out on demand from names and imports. It is a guide: Python decides at run time."""

from collections import deque
from collections.abc import Iterable

from common.code.index import CodeIndex, Symbol

# Re-exports and base classes may form a cycle.
_MAX_HOPS = 8
# A method name with more owners than this nearby says nothing about which one is called.
_MAX_NAMESAKES = 3


def resolve(index: CodeIndex, path: str, dotted: str, hops: int = _MAX_HOPS) -> Symbol | None:
    """The definition or module that a dotted name stands for at the top level of a file.

    Where the last parts are unknown it gives the nearest definition: `Config.missing` is `Config`.
    """
    if not dotted:
        return Symbol(path, "")
    module = index.module(path)
    head, dot, rest = dotted.partition(".")
    if not hops:
        return None
    if found := module.named(head):
        inner = _member(index, Symbol(path, head), rest, hops) if rest and found.kind == "class" else None
        return inner or Symbol(path, head)
    targets = [each.target + dot + rest for each in module.imports if each.bound == head]
    targets += [each.target[:-1] + dotted for each in module.imports if each.name == "*"]
    return next(filter(None, (_imported(index, path, target, hops - 1) for target in targets)), None)


def callees(index: CodeIndex, symbol: Symbol) -> list[Symbol]:
    """The repository's definitions that this one calls or reads, in the order written."""
    definition = index.definition(symbol)
    if symbol.name and definition is None:
        return []
    owner = Symbol(symbol.path, symbol.name.rpartition(".")[0])
    found: list[Symbol | None] = []
    unknown = []
    for name in definition.uses if definition else index.module(symbol.path).uses:
        head, _, rest = name.partition(".")
        if head in ("self", "cls") and owner.name:
            target = _member(index, owner, rest, _MAX_HOPS)
        else:
            target = resolve(index, symbol.path, name) if head else None
        found.append(target)
        if target and (called := index.definition(target)) and called.kind == "class":
            found.append(_member(index, target, "__init__", _MAX_HOPS))
        last = name.rpartition(".")[2]
        if rest and definition and name in definition.calls and not (target and target.name.endswith(last)):
            unknown.append(last)
    found += _methods_nearby(index, symbol.path, unknown, {each.path for each in found if each})
    return [each for each in dict.fromkeys(found) if each and each.name and each != symbol]


def reachable(index: CodeIndex, starts: Iterable[Symbol], depth: int = 4, limit: int = 200) -> dict[Symbol, int]:
    """Each definition within `depth` calls of the starts, with its distance, nearest first."""
    distances = dict.fromkeys(starts, 0)
    limit += len(distances)
    pending = deque(distances)
    while pending and len(distances) < limit:
        symbol = pending.popleft()
        if distances[symbol] < depth:
            for callee in callees(index, symbol):
                if callee not in distances:
                    distances[callee] = distances[symbol] + 1
                    pending.append(callee)
    return distances


def imported_files(index: CodeIndex, path: str) -> list[str]:
    """The repository's files that one file imports, following re-exports to where each name is defined."""
    found = []
    for each in index.module(path).imports:
        if each.name not in ("", "*") and (symbol := _imported(index, path, each.target, _MAX_HOPS)):
            found.append(symbol.path)
        elif file := index.path_of(each.module, path):
            found.append(file)
    return [each for each in dict.fromkeys(found) if each != path]


def _imported(index: CodeIndex, importer: str, target: str, hops: int) -> Symbol | None:
    bare = target.lstrip(".")
    dots, parts = target[: len(target) - len(bare)], bare.split(".")
    for size in range(len(parts), -1 if dots else 0, -1):
        if path := index.path_of(dots + ".".join(parts[:size]), importer):
            return resolve(index, path, ".".join(parts[size:]), hops)
    return None


def _member(index: CodeIndex, owner: Symbol, dotted: str, hops: int) -> Symbol | None:
    name = dotted.partition(".")[0]
    if index.definition(member := Symbol(owner.path, f"{owner.name}.{name}")):
        return member
    if hops <= 0 or (definition := index.definition(owner)) is None or definition.kind != "class":
        return None
    bases = filter(None, map(str.strip, definition.signature.partition("(")[2].rstrip(")").split(",")))
    found = (resolve(index, owner.path, base.partition("[")[0], hops - 1) for base in bases)
    return next(filter(None, (_member(index, base, name, hops - 1) for base in found if base and base != owner)), None)


def _methods_nearby(index: CodeIndex, path: str, names: list[str], others: set[str]) -> list[Symbol]:
    """With no types to go on, `thing.run()` may be any `run` method of a file that is in play."""
    if not names:
        return []
    paths = dict.fromkeys([path, *sorted(others), *imported_files(index, path)])
    methods = [Symbol(each, found.name) for each in paths for found in index.module(each).definitions]
    groups = ([each for each in methods if each.name.endswith(f".{name}")] for name in dict.fromkeys(names))
    return [each for group in groups if len(group) <= _MAX_NAMESAKES for each in group]
