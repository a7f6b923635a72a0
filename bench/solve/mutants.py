"""Bugs planted in real libraries: one token changed by a seeded choice, and kept if the library's own tests notice."""

import ast
import random
import shlex
import tempfile
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

import msgspec

from bench.solve import supplies
from bench.solve.tasks import PYTEST, Task, lay_out, outcomes
from common.code.syntax import summarise
from common.gate.paths import is_test_path

# Pure Python, with tests in the source release that need only pytest and take a few seconds. No library is in both.
_LIBRARIES = {
    "tune": ("inflection==0.5.1", "parse==1.20.2", "tabulate==0.9.0", "xmltodict==0.14.2", "mistune==2.0.5"),
    "held-out": ("toolz==1.0.0", "schema==0.7.7", "sqlparse==0.5.3", "boltons==24.1.0"),
}
_EACH = 6
_SHOWN_TESTS = 3
_SUITE_S = 40
_SWAPS = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "+": "-",
    "-": "+",
    "and": "or",
    "or": "and",
}
_SWAPS |= {
    "is": "is not",
    "is not": "is",
    "in": "not in",
    "not in": "in",
    "True": "False",
    "False": "True",
    "0": "1",
    "1": "2",
}


def tasks(part: str) -> Iterator[Task]:
    return (_task(library, number) for number in range(_EACH) for library in _LIBRARIES[part])


def _task(library: str, number: int) -> Task:
    saved = supplies.folder("mutants") / f"{library}-{number}.json"
    if not saved.exists():
        # Each number draws from functions of its own, so that no two tasks are alike.
        functions = list(dict.fromkeys(function for function, _ in _sites(library)))[number::_EACH]
        sites = (site for function, site in _sites(library) if function in functions)
        found = next(filter(None, (_plant(library, number, *site) for site in sites)))
        saved.with_suffix(".part").write_bytes(msgspec.json.encode(found))
        saved.with_suffix(".part").replace(saved)
    return msgspec.json.decode(saved.read_bytes(), type=Task)


@cache
def _sites(library: str) -> list[tuple[str, tuple[str, int, int, int]]]:
    """Each token that can be swapped: its function, then its file, line and columns."""
    root = supplies.source_release(library)
    name = library.partition("==")[0]
    paths = sorted(str(each.relative_to(root)) for each in (*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")))
    sites = []
    for path in (each for each in paths if not is_test_path(each)):
        source = (root / path).read_bytes()
        lines, module = source.splitlines(), summarise(source)
        for line, start, end in sorted(_spans(ast.parse(source))):
            inside = module.at_line(line)
            if inside and inside.kind == "function" and lines[line - 1][start:end].decode().strip() in _SWAPS:
                sites.append((f"{path}::{inside.name}", (path, line, start, end)))
    random.Random(library).shuffle(sites)
    return sites


def _spans(tree: ast.Module) -> Iterator[tuple[int, int, int]]:
    for node in ast.walk(tree):
        match node:
            case ast.Constant():
                yield node.lineno, node.col_offset, node.end_col_offset or 0
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) | ast.BoolOp(_, [left, right, *_]):
                if left.end_lineno == right.lineno:
                    yield right.lineno, left.end_col_offset or 0, right.col_offset


@cache
def _passing(library: str) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as scratch:
        root = lay_out(Path(scratch, "tree"), library, {})
        first, second = outcomes(root), outcomes(root)
    return tuple(test for test in first if first[test] and second.get(test))


def _plant(library: str, number: int, path: str, line: int, start: int, end: int) -> Task | None:
    root = supplies.source_release(library)
    lines = (root / path).read_bytes().splitlines(keepends=True)
    old = lines[line - 1][start:end].decode()
    new = old.replace(old.strip(), _SWAPS[old.strip()])
    lines[line - 1] = lines[line - 1][:start] + new.encode() + lines[line - 1][end:]
    files = {path: b"".join(lines).decode()}
    with tempfile.TemporaryDirectory() as scratch:
        after = outcomes(lay_out(Path(scratch, "tree"), library, files), seconds=_SUITE_S)
    if any(test not in after for test in _passing(library)):
        return None  # It hangs, or breaks an import.
    failing = list(dict.fromkeys(_function(test) for test in _passing(library) if not after[test]))
    # A test function with a case that failed before could never be made green.
    healthy = set(_passing(library))
    unfit = {_function(test) for test in after if test not in healthy}
    failing = [test for test in failing if test not in unfit and is_test_path(test.partition("::")[0])]
    if not (shown := failing[::2][:_SHOWN_TESTS]):
        return None
    others = sorted({_function(test) for test in healthy} - set(failing))
    files |= _without(root, {*failing[1::2], *others[::3]})
    function = summarise(files[path]).at_line(line)
    assert function
    task = Task(
        name=f"{library.partition('==')[0]}/{number}",
        goal=f"Fix the bug in the library that makes {shown[0]} fail.",
        accept=f"{PYTEST} {shlex.join(shown)}",
        library=library,
        files=files,
        pristine={},
        test_file=shown[0].partition("::")[0],
        path=path,
        function=function.name,
        must_pass=_passing(library),
    )
    return task if _is_fair(task) else None


def _is_fair(task: Task) -> bool:
    """With tests withheld, the acceptance is still red, and undoing the mutation still makes it green."""
    fixed = {path: text for path, text in task.files.items() if path != task.path}
    with tempfile.TemporaryDirectory() as scratch:
        red = outcomes(lay_out(Path(scratch, "red"), task.library, task.files), task.accept)
        green = outcomes(lay_out(Path(scratch, "green"), task.library, fixed), task.accept)
    return bool(green) and all(green.values()) and not all(red.values())


def _function(test: str) -> str:
    return test.partition("[")[0]


def _without(root: Path, tests: set[str]) -> dict[str, str]:
    """The test files, with these test functions cut out. A class is never left empty."""
    files = {}
    for path in {test.partition("::")[0] for test in tests if is_test_path(test.partition("::")[0])}:
        source = (root / path).read_bytes()
        lines, definitions = source.splitlines(keepends=True), summarise(source).definitions
        firsts = {after.name for before, after in pairwise(definitions) if before.kind == "class"}
        for each in reversed(definitions):
            if f"{path}::{each.name.replace('.', '::')}" in tests and not ("." in each.name and each.name in firsts):
                del lines[each.first_line - 1 : each.last_line]
        files[path] = b"".join(lines).decode()
    return files
