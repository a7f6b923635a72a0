"""A proposed change, as the rules see it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from common.gate.modules import Environment, Finder
from common.gate.paths import is_test_path
from common.gate.symbols import Symbols
from common.gate.tree import Tree, stem

_MAX_NEARBY_TESTS = 8


class Change:
    def __init__(
        self, old: Tree, new: Tree, paths: Collection[str], spec: str, tests: Sequence[str], site: Environment | None
    ) -> None:
        self.old = old
        self.new = new
        self.paths = sorted(paths)
        self.spec = spec
        self.acceptance = [test.partition("::")[0] for test in tests]
        self.symbols = Symbols(Finder(new, site))
        self._site = site
        self._added: dict[str, frozenset[int]] = {}
        self._lost: dict[tuple[str, bool], frozenset[str]] = {}
        self._tests: dict[str, list[str]] = {}

    @cached_property
    def old_symbols(self) -> Symbols:
        return Symbols(Finder(self.old, self._site))

    def added_lines(self, path: str) -> frozenset[int]:
        """Lines whose text is more frequent than it was: a linear stand-in for a diff that never misses new text."""
        if path not in self._added:
            lines = stripped_lines(self.new.text(path))
            fresh = Counter(lines) - Counter(stripped_lines(self.old.text(path)))
            self._added[path] = frozenset(number for number, line in enumerate(lines, 1) if line in fresh)
        return self._added[path]

    @cached_property
    def gained_text(self) -> frozenset[str]:
        """Every line that some file gained. Lost code that is in here has moved."""
        lines = {path: stripped_lines(self.new.text(path)) for path in self.paths}
        return frozenset(lines[path][number - 1] for path in self.paths for number in self.added_lines(path))

    def lost_text(self, path: str, *, moved: bool = False) -> frozenset[str]:
        """The lines that a file lost and no other gained or, with `moved`, those that another did gain."""
        if (path, moved) not in self._lost:
            old, new = (Counter(stripped_lines(tree.text(path))) for tree in (self.old, self.new))
            self._lost[path, moved] = frozenset(line for line in old - new if (line in self.gained_text) == moved)
        return self._lost[path, moved]

    def names_in_spec(self, word: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.spec))

    def is_test(self, path: str) -> bool:
        # A file with doctests is both the acceptance and the product.
        return is_test_path(path) or (path in self.acceptance and ">>> " not in self.old.text(path))

    @cached_property
    def test_paths(self) -> list[str]:
        return sorted(path for path in self.new.paths if self.is_test(path))

    def tests_of(self, path: str) -> list[str]:
        """The acceptance's files or, where none are known, the tests that name this module."""
        if self.acceptance:
            return self.acceptance
        if path not in self._tests:
            name = stem(path)
            suffixes = (".py",) if path.endswith(".py") else ("js", "jsx", "ts", "tsx")
            words = {name, path.removeprefix("src/").partition("/")[0]}
            found = [
                test
                for test in self.test_paths
                if test.endswith(suffixes) and any(word in self.new.text(test) for word in words)
            ]
            found.sort(key=lambda test: (name not in stem(test), name not in self.new.text(test)))
            self._tests[path] = found[:_MAX_NEARBY_TESTS]
        return self._tests[path]


def stripped_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")]
