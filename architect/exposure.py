"""Where a repository really uses a name that is going away."""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from architect.notices import Notice, is_distinctive
from common.code.index import CodeIndex
from common.code.syntax import Module, parse
from common.messages.scout import Finding

_TITLED_PACKAGE = re.compile(
    r"(?!(?:release[sd]?|version|announcing|in|for)\b)\b([a-z][\w-]+) v?\d+\.\d", re.IGNORECASE
)


class Use(NamedTuple):
    path: str
    name: str  # in full, as the imports resolve it
    pattern: str  # finds it on a line of that file, for Python and for `grep -P`


class Exposure:
    """The repository is read once, however many names a first poll asks about."""

    def __init__(self, index: CodeIndex) -> None:
        self._index = index
        self._paths_by_word: dict[str, list[str]] = defaultdict(list)
        for path, module in index.modules():
            names = _read(module) | {f"{each.module}.{each.name}" for each in module.imports}
            for word in {word for name in names for word in name.split(".")}:
                self._paths_by_word[word].append(path)

    def uses(self, notice: Notice, finding: Finding) -> Iterator[Use]:
        for path in self._paths_by_word.get(notice.name.rpartition(".")[2], ()):
            for written, full in sorted(set(_spellings(self._index.module(path), notice.name))):
                package = full.partition(".")[0]
                if not package or self._index.path_of(package, path) or not _is_about(finding, notice, package):
                    continue
                source = self._index.source(path)
                if not notice.keyword:
                    yield Use(path, full, _import_pattern(source, written, full) or _pattern(written))
                elif _passes_keyword(source, written, notice.keyword):
                    yield Use(path, f"{full}({notice.keyword}=)", rf"[(,\s]{notice.keyword}=")


def _read(module: Module) -> set[str]:
    return {*module.uses, *(used for definition in module.definitions for used in definition.uses)}


def _spellings(module: Module, name: str) -> Iterator[tuple[str, str]]:
    """Each way that the file writes the name, with the imported name that this stands for."""
    read = _read(module)
    owner, _, member = name.rpartition(".")
    for each in module.imports:
        if each.name == "*":
            if member in read and not module.named(member) and _names_it(name, f"{each.module}.{member}"):
                yield member, f"{each.module}.{member}"
            continue
        imported = each.target if each.name else each.module
        for full in _prefixes(imported):
            if _names_it(name, full):
                yield (member if each.name and full == imported else full), full
        for written in {prefix for used in read if used.startswith(f"{each.bound}.") for prefix in _prefixes(used)}:
            if _names_it(name, full := each.target + written.removeprefix(each.bound)):
                yield written, full
    # A method is called on a value of unknown type, so the file must use its class as well.
    if owner.rpartition(".")[2][:1].isupper() and any(used.endswith(f".{member}") for used in read):
        classes = {prefix for used in module.imported_names_used() for prefix in _prefixes(used)}
        yield from ((f".{member}", f"{full}.{member}") for full in classes if _names_it(owner, full))


def _prefixes(dotted: str) -> list[str]:
    parts = dotted.split(".")
    return [".".join(parts[:count]) for count in range(2, len(parts) + 1)]


def _names_it(announced: str, full: str) -> bool:
    return f".{full}".endswith(f".{announced}")


def _is_about(finding: Finding, notice: Notice, package: str) -> bool:
    """Whether the note speaks of this package. `load` is in every library."""
    if notice.name.startswith(f"{package}."):
        return True
    if finding.packages:
        return package in finding.packages
    context = f"{finding.source} {finding.uri} {finding.source_title} {finding.claim} {finding.section}"
    if package in sys.stdlib_module_names:
        return False
    if re.search(rf"(?<![a-z]){package.replace('_', '[-_]')}(?![a-z])", context, re.IGNORECASE):
        return True
    return is_distinctive(notice.name) and not _TITLED_PACKAGE.search(finding.claim)


def _pattern(written: str) -> str:
    return ("" if written.startswith(".") else r"(?<![\w.])") + re.escape(written) + r"\b"


def _import_pattern(source: bytes, written: str, full: str) -> str:
    """The import itself, if it is on one line, since a name that has only moved is still written the same."""
    pattern = rf"from {re.escape(full.rpartition('.')[0])} import .*\b{written}\b"
    return pattern if "." not in written and re.search(pattern.encode(), source) else ""


def _passes_keyword(source: bytes, written: str, keyword: str) -> bool:
    tree = parse(source)
    return any(
        isinstance(node, ast.Call)
        and any(each.arg == keyword for each in node.keywords)
        and re.search(f"{_pattern(written)}$", ast.unparse(node.func))
        for node in (ast.walk(tree) if tree else ())
    )
