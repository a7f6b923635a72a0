"""A brief with what can be worked out from it, shared by the prompt and the reading of its reply."""

import re
from functools import cached_property

from common.code.index import CodeIndex, Symbol
from common.model.types import Prompt
from engineer.editors.interface import Brief
from engineer.editors.text import decode, lines_of
from engineer.localise import localise


class Scene:
    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.index = CodeIndex.of_folder(brief.root, brief.blobs)
        self.location = localise(brief, self.index)
        self.prompt = Prompt((), 0)
        self.target: Symbol | None = None  # the one function that a small model is asked for
        self.line = 0  # the one line of it that is asked for, if not all
        self.whole_files = False  # the prompt asked for whole files
        self._texts: dict[str, str] = {}

    def text(self, path: str) -> str:
        """A tracked file; empty if it is binary, a link or very large."""
        if path not in self._texts:
            content = self.index.source(path)
            self._texts[path] = "" if b"\0" in content else decode(path, content)
        return self._texts[path]

    def source(self, symbol: Symbol) -> str:
        found = self.index.definition(symbol)
        return "\n".join(lines_of(self.text(symbol.path))[found.first_line - 1 : found.last_line]) if found else ""

    def was_shown(self, text: str) -> bool:
        return any(text.strip("\n") in turn.content for turn in self.prompt.turns)

    @cached_property
    def words(self) -> set[str]:
        """Every word of the spec and the failing tests."""
        tests = (self.text(test.path) for test in self.location.tests)
        return set(re.findall(r"\w+", "\n".join([self.brief.spec, *tests])))

    @cached_property
    def default_file(self) -> str:
        """Where Python with no path and no namesake belongs; empty if nothing says."""
        where = self.location
        first = [self.target.path] if self.target else []
        choices = [*first, *where.new_files, *(each.path for each in where.new_names), *where.files]
        return next((path for path in choices if path.endswith(".py") and self.brief.editable(path)), "")

    @property
    def is_python(self) -> bool:
        where = self.location
        leads = [*where.new_files, *(where.files if where.sure else ()), *(test.path for test in where.tests)]
        return leads[0].endswith((".py", ".pyi")) if leads else bool(self.index.python_paths)
