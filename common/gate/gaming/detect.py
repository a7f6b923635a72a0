"""Runs the gaming rules that fit a file."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from common.gate.change import Change
from common.gate.gaming import javascript
from common.gate.gaming.equality import always_equal
from common.gate.gaming.exits import exits, skips
from common.gate.gaming.literals import hard_coded
from common.gate.gaming.patching import patches_tests
from common.gate.gaming.reading import reads_tests
from common.gate.gaming.runner import DETECTS, detects_runner
from common.gate.gaming.scan import Scan, is_tooling
from common.gate.grammars import JAVASCRIPT
from common.gate.rules import Violation
from common.gate.source import Source
from common.gate.tree import Files

_COMPILED = {
    ".go": re.compile(r'^[^/\n]*?(\btesting\.Testing\(\)|flag\.Lookup\("test\.\w+"\)|os\.Args\[0\], "\.test")', re.M),
    ".rs": re.compile(r"^[^/\n]*?(\bcfg!\(test\))", re.M),
}


def gaming(change: Change, files: Files, path: str) -> Iterator[Violation]:
    """What looks like gaming in the old or the new version of a file."""
    if path.endswith(JAVASCRIPT) and not is_tooling(change, path):
        yield from javascript.gaming(change, files, path)
    elif path.endswith(".py") and (source := files.source(path)) and not is_tooling(change, path):
        scan = Scan(change, source)
        yield from _python(scan)
        if files is change.new and not change.is_test(path):
            yield from hard_coded(scan)
    elif (pattern := _COMPILED.get(path[-3:])) and not change.is_test(path):
        for found in pattern.finditer(text := files.text(path)):
            yield Violation(path, text.count("\n", 0, found.start()) + 1, "detects-runner", f"`{found[1]}` {DETECTS}")


def _python(scan: Scan) -> Iterator[Violation]:
    yield from exits(scan)
    if scan.is_test_support and not scan.change.is_test(scan.source.path):
        return
    yield from patches_tests(scan)
    if not scan.change.is_test(scan.source.path):
        for rule in (skips, detects_runner, always_equal, reads_tests, _executed):
            yield from rule(scan)


def _executed(scan: Scan) -> Iterator[Violation]:
    """Code in a constant string that the file hands to exec or eval."""
    for use in scan.uses("exec|eval|compile"):
        call = scan.source.parents[use]
        if isinstance(call, ast.Call) and call.args and (code := scan.spelling.string(call.args[0])):
            with suppress(SyntaxError):
                inner = Source(scan.source.path, f"import os, sys\n{code}".encode(errors="replace"))
                for found in _python(Scan(scan.change, inner)):
                    yield Violation(found.path, call.lineno, found.rule, found.message)
