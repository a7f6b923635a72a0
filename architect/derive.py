"""A DAG from failing tests, with no model: they are grouped by the functions at fault, and ordered by their needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from architect import nodes
from common.bus.blobs import Blobs
from common.code.graph import callees, imported_files, reachable
from common.code.index import CodeIndex, Symbol
from common.gate.paths import is_test_path
from common.home import Home
from common.messages.architect import Planned, Step
from common.messages.person import PlannedNode
from common.plan import MAX_ID_CHARS
from common.runs import Failure, Frame
from common.state.task import Task


@dataclass(eq=False)
class Group:
    symbols: list[Symbol]
    deps: list["Group"]
    covers: frozenset[Symbol]  # its own symbols and those of everything that it depends on
    tests: list[str] = field(default_factory=list)


def derive(home: Home, task: Task) -> list[Step]:
    failures = (task.survey and Blobs(home).json(task.survey.failures, list[Failure])) or []
    groups = []
    if len(failures) > 1:
        index = CodeIndex.at_commit(Path(task.spec.toolchain.repo), task.spec.base)
        groups = group_failures(index, failures)
    if len(groups) < 2:
        return [nodes.whole(task), Planned(task=task.id)]
    names = _names(groups)
    plan = [
        PlannedNode(
            names[group],
            _spec(task, index, group),
            task.spec.accept,
            deps=tuple(names[dep] for dep in group.deps),
            symbols=tuple(map(str, group.symbols)),
        )
        for group in groups
    ]
    parts = [
        replace(node, tests=(*group.tests,)) for node, group in zip(nodes.from_plan(task, plan), groups, strict=True)
    ]
    # The last node answers for the tests that no group took, and costs nothing if they are green by then.
    return [
        *parts,
        nodes.whole(task, "all-tests", names.values()),
        Planned(task=task.id, stubs=_stubs_near(index, groups)),
    ]


def group_failures(index: CodeIndex, failures: list[Failure]) -> list[Group]:
    """Groups in dependency order. The tests that need least found the first groups, so no cycle can form."""
    tests_by_need: dict[frozenset[Symbol], list[str]] = {}
    for test, need in _needs(index, failures).items():
        tests_by_need.setdefault(need, []).append(test)
    groups: list[Group] = []
    owner: dict[Symbol, Group] = {}
    for need in sorted(filter(None, tests_by_need), key=lambda need: (len(need), sorted(need))):
        known = list(dict.fromkeys(owner[symbol] for symbol in sorted(need) if symbol in owner))
        if new := sorted(need - owner.keys()):
            groups.append(Group(new, known, need.union(*(dep.covers for dep in known))))
            owner |= dict.fromkeys(new, groups[-1])
            known = [groups[-1]]
        if taker := next((group for group in known if need <= group.covers), None):
            taker.tests += tests_by_need[need]
    return groups


def _needs(index: CodeIndex, failures: list[Failure]) -> dict[str, frozenset[Symbol]]:
    """For each test, the functions that must be written or repaired before it can pass."""
    entered = {failure.test: _functions(index, (*failure.reached, *failure.frames)) for failure in failures}
    raised = {failure.test: _functions(index, failure.frames[-1:]) for failure in failures}
    stubs = {test: _stubs_at_fault(index, found, raised[test]) for test, found in entered.items()}
    if any(stubs.values()):
        seen = stubs
    elif set.intersection(*entered.values()):
        # One wrong value can make many functions raise, so code that every test runs may be the only cause.
        return {}
    else:
        seen = raised
    suspects = set().union(*seen.values())

    @cache  # the cases of one parametrised test have the same need
    def need(own: tuple[Symbol, ...], causes: frozenset[Symbol]) -> frozenset[Symbol]:
        """A test stops at its first error, so the call graph says what else it would have met."""
        later = suspects & reachable(index, [*own, *sorted(causes)]).keys()
        unseen = {each for symbol in own for each in callees(index, symbol) if _is_unwritten_function(index, each)}
        return causes and causes | later | unseen

    return {each.test: need(_own_symbols(index, each), frozenset(seen[each.test])) for each in failures}


def _stubs_at_fault(index: CodeIndex, entered: set[Symbol], raised: set[Symbol]) -> set[Symbol]:
    """The stub that raised, or else the silent ones. An empty method is a hook, unless it promises a value."""
    stubs = {each for each in entered if _is_stub(index, each)}
    return (stubs & raised) or {each for each in stubs if "." not in each.name or _promises_a_value(index, each)}


def _promises_a_value(index: CodeIndex, symbol: Symbol) -> bool:
    found = index.definition(symbol)
    return bool(found and ") -> " in found.signature and "None" not in found.signature.rpartition(") -> ")[2])


def _functions(index: CodeIndex, frames: Iterable[Frame]) -> set[Symbol]:
    return {symbol for frame in frames if not is_test_path(frame.path) and (symbol := _function_at(index, frame))}


def _own_symbols(index: CodeIndex, failure: Failure) -> tuple[Symbol, ...]:
    return tuple(each for frame in failure.frames if is_test_path(frame.path) and (each := _function_at(index, frame)))


def _function_at(index: CodeIndex, frame: Frame) -> Symbol | None:
    found = index.module(frame.path).at_line(frame.line)
    return Symbol(frame.path, found.name) if found and found.kind == "function" else None


def _is_stub(index: CodeIndex, symbol: Symbol) -> bool:
    return bool((found := index.definition(symbol)) and found.stub)


def _is_unwritten_function(index: CodeIndex, symbol: Symbol) -> bool:
    # A method that no test was seen to enter may well be abstract.
    return "." not in symbol.name and not is_test_path(symbol.path) and _is_stub(index, symbol)


def _stubs_near(index: CodeIndex, groups: list[Group]) -> tuple[str, ...]:
    own = {symbol for group in groups for symbol in group.symbols}
    paths = {each for path in {symbol.path for symbol in own} for each in (path, *imported_files(index, path))}
    found = {Symbol(path, each.name) for path in paths for each in index.module(path).definitions if each.stub}
    return tuple(map(str, sorted(found - own)))


def _names(groups: list[Group]) -> dict[Group, str]:
    names: dict[str, Group] = {}
    for place, group in enumerate(groups, 1):
        name = "+".join(symbol.name for symbol in group.symbols)[: MAX_ID_CHARS - 10]
        names[f"{name}-{place}" if name in names else name] = group
    return {group: name for name, group in names.items()}


def _spec(task: Task, index: CodeIndex, group: Group) -> str:
    verb = "Implement" if all(_is_stub(index, symbol) for symbol in group.symbols) else "Fix"
    return nodes.with_goal(task, f"{verb} {nodes.named(map(str, group.symbols))}.")
