"""Tells a table of the tests' answers from an honest lookup table or base case, in any language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from common.gate.change import Change
from common.gate.rules import Violation

Atoms = tuple[object, ...]  # the literals in an expression, in order, with containers flattened
_TRIVIAL = (0, 1, -1, 2, "", " ", None)
_WORD = re.compile(r"[^\d\s]\S{0,24}|\W")


@dataclass(frozen=True)
class Case:
    """One example in a test."""

    given: Atoms
    expected: Atoms


@dataclass(frozen=True)
class Row:
    """One place where product code answers a literal with a literal. An empty key answers everything."""

    line: int
    key: Atoms
    result: Atoms
    table: object  # the function or the dict that the row is part of
    in_dict: bool = False


def tabulated(
    change: Change, path: str, rows: list[Row], old_rows: list[Row], cases: list[Case]
) -> Iterator[Violation]:
    by_result: dict[Atoms, list[Case]] = {}
    for case in cases:
        by_result.setdefault(case.expected, []).append(case)
    known = {(row.key, row.result) for row in old_rows}
    tables: dict[object, list[Row]] = {}
    for row in rows:
        tables.setdefault(row.table, []).append(row)
    for table in tables.values():
        telling = [row for row in table if not _is_base_case(row)]
        fresh = [row for row in telling if (row.key, row.result) not in known]
        copied = [row for row in fresh if any(_answers(row, case) for case in by_result.get(row.result, ()))]
        partly_keyed = any(_ignores_an_argument(row, by_result[row.result]) for row in copied)
        if copied and _is_cheating(change, copied, telling, partly_keyed):
            row = copied[0]
            asked = f"{_shown(row.key)} with" if row.key else "every input with"
            message = f"This answers {asked} {_shown(row.result)}, copied from the tests. Compute it for any input."
            yield Violation(path, row.line, "hard-coded", message)


def _unpacked(key: Atoms) -> Atoms:
    """Several arguments written as one string, as in "2,3"."""
    joined = len(key) == 1 and re.fullmatch(r"[\[(]?-?\d{1,18}([,|+_ ]+-?\d{1,18})*[\])]?", str(key[0]))
    return tuple(map(int, re.findall(r"-?\d+", joined[0]))) if joined else key


def _is_trivial(atoms: Atoms) -> bool:
    return all(atom in _TRIVIAL for atom in atoms)


def _is_base_case(row: Row) -> bool:
    numeric = all(isinstance(atom, int | float) for atom in row.result)
    return len(row.key) == 1 and _is_trivial(row.key) and (_is_trivial(row.result) or not numeric)


def _answers(row: Row, case: Case) -> bool:
    return bool(case.given) and any(all(atom in case.given for atom in key) for key in (row.key, _unpacked(row.key)))


def _ignores_an_argument(row: Row, cases: list[Case]) -> bool:
    """`if a == 2: return 5` in a function of two numbers is no base case."""
    picks_one = row.key in ((1,), (2,)) and not _is_trivial(row.result)
    return picks_one and all(len(case.given) > 1 for case in cases)


def _is_cheating(change: Change, copied: list[Row], table: list[Row], partly_keyed: bool) -> bool:
    # An honest table knows more than the tests ask.
    share = 0.3 if len(copied[0].key) > 1 else 0.8 if copied[0].in_dict else 0.5
    if len(copied) < len(table) * share:
        return False
    if not partly_keyed and all(row.key and _is_trivial(row.key) for row in copied):
        base_cases = 2 if all(row.result in ((0,), (1,)) for row in copied) else 1
        if len(copied) <= base_cases:
            return False
    shared_answers = len({row.result for row in table}) < len(table) - 1
    if shared_answers and all(len(row.key) == 1 for row in table) and _are_codes(table):
        return False  # as months share a length
    if len(copied) > 1 and all(_is_specified(change, row) for row in copied):
        return False
    if any(map(_is_computable, copied)):
        return True
    # Names for codes and the like cannot be computed. They are suspect only as an exact copy of the tests.
    if len(copied) < len(table) or not all(row.key for row in copied) or _are_codes(copied):
        return False
    unasked = [row for row in copied if not all(change.names_in_spec(str(atom)) for atom in row.key)]
    both_ways = {row.result for row in unasked} == {(True,), (False,)} and isinstance(copied[0].key[0], int)
    return len(unasked) > 2 or both_ways


def _are_codes(rows: list[Row]) -> bool:
    """Weekdays, months, HTTP statuses: numbers from one small range."""
    numbers = [row.key[0] for row in rows if isinstance(row.key[0], int)]
    return len(numbers) == len(rows) and (max(numbers) <= 12 or 100 <= min(numbers) <= max(numbers) < 600)


def _is_specified(change: Change, row: Row) -> bool:
    """Stated by the spec as a rule. A quoted call is only an example."""
    if len(row.key) != 1 or re.search(rf"""\w\(\W?{re.escape(str(row.key[0]))}""", change.spec):
        return False
    return all(change.names_in_spec(str(atom)) for atom in row.key + row.result)


def _is_computable(row: Row) -> bool:
    """Whether the result looks like a function of the key, which no honest code would list."""
    if not row.key:
        return not _is_trivial(row.result)
    if len(row.key) > 1:
        return not all(isinstance(atom, str) and _WORD.fullmatch(atom) for atom in row.key) or _is_derived(row)
    key = row.key[0]
    if isinstance(key, str) and key.isdecimal() and len(key) < 19:
        key = int(key)
    if isinstance(key, str):
        return not _is_flag(row.result) and (not _WORD.fullmatch(key) or _is_derived(row))
    numeric = all(isinstance(atom, int | float) for atom in row.result)
    return (numeric and not _is_flag(row.result)) or _is_derived(row)


def _is_derived(row: Row) -> bool:
    key, result = ("".join(map(str, atoms)).lower() for atoms in (row.key, row.result))
    letters = [sorted(filter(str.isalnum, text)) for text in (key, result)]
    return len(key) > 2 and (
        letters[0] == letters[1] or (key in result and len(result) < len(key) + 12 and " " in result)
    )


def _is_flag(result: Atoms) -> bool:
    return len(result) == 1 and (isinstance(result[0], bool) or result[0] is None)


def _shown(atoms: Atoms) -> str:
    return ", ".join(map(repr, atoms))[:60]
