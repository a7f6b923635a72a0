"""Where a change probably belongs, from what the failing tests reported and what the spec names. No model is asked."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from common.code.graph import imported_files, reachable
from common.code.index import CodeIndex, Symbol
from common.gate.paths import is_test_path
from common.runs import Frame
from engineer.editors.interface import Brief

# What each clue is worth. A person's or a plan's word outweighs a traceback, and that outweighs mere nearness.
_PLANNED, _STUB, _NAMED, _RAISED, _REACHED, _CALLED, _IMPORTED = 12.0, 6.0, 4.0, 5.0, 2.0, 1.5, 0.5
_TOOLING, _IDLE_STUB = 0.25, 0.1
# Bounds that keep the cost the same in a large repository and under a large failure.
_FAILURES, _TESTS, _CANDIDATES, _OUTPUT_CHARS, _FEW_FILES = 20, 5, 60, 100_000, 12

_WORD = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_CODE_WORD = re.compile(r"`([\w.]+)|\b(\w+)\(|\b([^\W_]+_\w+|[A-Za-z][a-z]+[A-Z]\w*)")
_PATH = re.compile(r"([\w./@+-]+)(?::(\d+)|\", line (\d+)|\((\d+),)?")
_RELATIVE_IMPORT = re.compile(r"""["'](\.{1,2}/[^"'\n]+)["']""")
_TEST_AFFIX = re.compile(r"^tests?[_-]|[._-](?:tests?|spec)$|Tests?$")
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_NO_NAME = re.compile(r"cannot import name '(\w+)' from '([\w.]+)'|module '([\w.]+)' has no attribute '(\w+)'")
_NO_MEMBER = re.compile(r"'(\w+)' (?:object )?has no attribute '\w+'")


@dataclass(frozen=True)
class Location:
    """Each list starts with the likeliest."""

    files: tuple[str, ...]  # editable files that exist
    likely: int  # how many of them score near the first
    symbols: dict[Symbol, float]  # their definitions, with scores
    lines: dict[str, list[int]]  # lines that the output points at, in any file
    tests: tuple[Symbol, ...]  # the failing tests, or their files
    new_files: tuple[str, ...]  # files that are asked for and do not exist
    new_names: tuple[Symbol, ...]  # names that a test wants from a module that lacks them
    sure: bool  # false where nothing but the size of the repository suggested the files


def localise(brief: Brief, index: CodeIndex) -> Location:
    clues = _Clues(brief, index)
    clues.from_plan()
    clues.from_failures()
    clues.from_functions_entered()
    clues.from_paths()
    clues.from_tests()
    clues.from_missing_names()
    clues.from_spec()
    clues.from_stubs()
    return clues.location()


class _Clues:
    def __init__(self, brief: Brief, index: CodeIndex) -> None:
        self.brief, self.index = brief, index
        self.failures = brief.failures[:_FAILURES]
        half = _OUTPUT_CHARS // 2
        ends = [brief.output[:half], brief.output[half:][-half:]]
        self.output = "\n".join([*(each.error for each in self.failures), *ends])
        self.scores: defaultdict[Symbol, float] = defaultdict(float)  # a file's own score is under an empty name
        self.lines: defaultdict[str, list[int]] = defaultdict(list)
        self.tests: list[Symbol] = []
        planned = [*brief.files, *(Symbol.parse(each).path for each in brief.symbols)]
        self.new_files = [path for path in planned if path not in index.paths and not set(path) & set("*?")]
        self.new_names: list[Symbol] = []

    def from_plan(self) -> None:
        for path in self.brief.files:
            self.scores[Symbol(path, "")] += _PLANNED
        for symbol in map(Symbol.parse, self.brief.symbols):
            self.scores[symbol] += _PLANNED

    def from_failures(self) -> None:
        for failure in self.failures:
            path, *names = failure.test.partition("[")[0].split("::")
            if path in self.index.paths:
                self.tests.append(Symbol(path, ".".join(names)))
            inward = [frame for frame in failure.frames if frame.path in self.index.paths]
            for frame in reversed(inward):
                self.lines[frame.path].append(frame.line)
            self.tests += [self._around(frame) for frame in inward if is_test_path(frame.path)]
            for depth, frame in enumerate([each for each in reversed(inward) if self._open(each.path)][:_CANDIDATES]):
                self.scores[self._around(frame)] += _RAISED / (1 + depth) / len(self.failures)

    def from_functions_entered(self) -> None:
        reach = Counter(frame for each in self.failures for frame in reversed(each.reached) if self._open(frame.path))
        entered: dict[Symbol, float] = {}
        # What every failing test enters comes first; among those, what was entered last, nearest to the failure.
        for rank, (frame, count) in enumerate(reach.most_common(_CANDIDATES)):
            if found := self.index.module(frame.path).at_line(frame.line):
                # More code has more room for a fault: a wrapper that only passes a call on has little.
                size = min(0.5 + len(found.uses) / 16, 1.5)
                share = count / len(self.failures) * (1 - rank / _CANDIDATES / 2)
                # Its lambdas and comprehensions are entered too, and are no further evidence.
                symbol = Symbol(frame.path, found.name)
                entered[symbol] = max(entered.get(symbol, 0), _REACHED * share * size)
        for symbol, score in entered.items():
            self.scores[symbol] += score

    def from_paths(self) -> None:
        said = [self.brief.spec, self.brief.feedback, *(item.label for item in self.brief.items)]
        said += [item.text[:_OUTPUT_CHARS] for item in self.brief.items if item.required]
        has_tests = bool(self.tests)
        for text, weight in (("\n".join(said), _NAMED), (self.output, _CALLED), (self.brief.acceptance_cmd, _CALLED)):
            named: dict[str, None] = {}
            for word, *numbers in dict.fromkeys(_PATH.findall(text)):
                if path := self._tracked(word.rstrip(".")):
                    named[path] = None
                    self.lines[path] += [int(number) for number in numbers if 0 < len(number) < 9]
            named |= dict.fromkeys(path for path in self.index.paths if " " in path and path in text)
            for path in named:
                self.scores[Symbol(path, "")] += weight
                if is_test_path(path) and not has_tests and all(test.path != path for test in self.tests):
                    self.tests.append(Symbol(path, ""))

    def from_tests(self) -> None:
        tests = list(dict.fromkeys(self.tests))[:_TESTS]
        starts = [each for test in tests for each in self._definitions_of(test)][:_CANDIDATES]
        for symbol, distance in reachable(self.index, starts, limit=_CANDIDATES).items():
            self.scores[symbol] += _CALLED / max(distance, 1)
        for path in dict.fromkeys(test.path for test in tests):
            for each in [*imported_files(self.index, path), *self._relative_imports(path)]:
                self.scores[Symbol(each, "")] += _IMPORTED
            subject = _TEST_AFFIX.sub("", _stem(path))
            for each in self._by_stem.get(subject, [])[:_TESTS]:
                self.scores[Symbol(each, "")] += _CALLED
        # `test_parse_empty` is likelier to be about `parse` than about anything else that it runs.
        titles = "_".join(f"_{test.name.lower().replace('.', '_')}_" for test in tests)
        for symbol in self.scores:
            if symbol.name and f"_{symbol.name.rpartition('.')[2].strip('_').lower()}_" in titles:
                self.scores[symbol] += _CALLED

    def from_missing_names(self) -> None:
        importer = self.tests[0].path if self.tests else ""
        for module in dict.fromkeys(_NO_MODULE.findall(self.output)):
            if not self.index.path_of(module, importer):
                self.new_files.append(self._home_for(module, importer))
        for name, module, other_module, other_name in dict.fromkeys(_NO_NAME.findall(self.output)):
            if path := self.index.path_of(module or other_module, importer):
                self.scores[Symbol(path, "")] += _STUB
                self.new_names.append(Symbol(path, name or other_name))
        for symbol in self.index.find(_NO_MEMBER.findall(self.output), self._files()):
            self.scores[symbol] += _RAISED

    def from_spec(self) -> None:
        words = {part for word in _WORD.findall(self.brief.spec) for part in (word, *word.split("."))}
        code = {"".join(groups).rstrip(".").rpartition(".")[2] for groups in _CODE_WORD.findall(self.brief.spec)}
        near = [
            Symbol(path, each.name)
            for path in self._files()
            for each in self.index.module(path).definitions
            if each.name.rpartition(".")[2] in words
        ]
        unplaced = code - {each.name.rpartition(".")[2] for each in near} - {_stem(path) for path in self._files()}
        far = self.index.find(sorted(filter(None, unplaced))[:_CANDIDATES], filter(self._open, self.index.python_paths))
        for symbol in [*near, *far[:_CANDIDATES]]:
            # A plain word such as "add" may be only English.
            exact = symbol.name.rpartition(".")[2] in code or ("." in symbol.name and symbol.name in words)
            self.scores[symbol] += _NAMED if exact else _CALLED
        if code and re.search(r"\b(?:renam|mov|remov|delet|replac|signature)", self.brief.spec, re.IGNORECASE):
            mention = b"|".join(re.escape(word.encode()) for word in code if word)
            users = self.index.modules(filter(self._open, self.index.python_paths), mention)
            for _, (path, _) in zip(range(_CANDIDATES), users, strict=False):
                self.scores[Symbol(path, "")] += _REACHED

    def from_stubs(self) -> None:
        """A stub counts where something points at it; abstract methods and hooks are stubs that are meant to stay."""
        traced = any(each.reached for each in self.failures)
        entered = {self._around(frame) for frame in self._entered_frames()}
        asked = {*re.findall(r"\w+", self.brief.spec), *(each.rpartition("::")[2] for each in self.brief.symbols)}
        for symbol in list(self.scores):
            if symbol.name and self._open(symbol.path) and (found := self.index.definition(symbol)) and found.stub:
                if not traced or symbol in entered or {symbol.name, symbol.name.rpartition(".")[2]} & asked:
                    self.scores[symbol] += _STUB
                else:
                    self.scores[symbol] *= _IDLE_STUB

    def _entered_frames(self) -> set[Frame]:
        return {frame for each in self.failures for frame in (*each.frames, *each.reached) if self._open(frame.path)}

    def location(self) -> Location:
        scores = self._files()
        files = list(scores)
        sure = bool(files or self.new_files)
        if not files and len(everything := sorted(filter(self._open, self.index.paths))) <= _FEW_FILES:
            files = [path for path in everything if not posixpath.basename(path).startswith(".")]
        ranked = sorted(self.scores.items(), key=lambda pair: -pair[1])
        return Location(
            tuple(files),
            sum(score >= scores[files[0]] / 3 for score in scores.values()) or len(files),
            {each: score for each, score in ranked if each.path in files and self.index.definition(each)},
            dict(self.lines),
            tuple(dict.fromkeys(self.tests))[:_TESTS],
            tuple(path for path in dict.fromkeys(self.new_files) if self.brief.editable(path)),
            tuple(self.new_names),
            sure,
        )

    def _open(self, path: str) -> bool:
        """Whether the change may belong in this file. Tests may be editable, but only a plan makes them suspects."""
        wanted = path in self.brief.files or self.brief.drafting_tests or not is_test_path(path)
        return path in self.index.paths and wanted and (self.brief.drafting_tests or self.brief.editable(path))

    def _files(self) -> dict[str, float]:
        best: defaultdict[str, float] = defaultdict(float)
        for symbol, score in self.scores.items():
            if self._open(symbol.path):
                own = self.scores.get(Symbol(symbol.path, ""), 0) if symbol.name else 0
                # Every test passes through a package's own test tools, such as django/test.
                weight = _TOOLING if re.search("/test(?:ing)?/", symbol.path) else 1
                best[symbol.path] = max(best[symbol.path], (score + own) * weight)
        return dict(sorted(best.items(), key=lambda pair: (-pair[1], pair[0]))[:_CANDIDATES])

    def _around(self, frame: Frame) -> Symbol:
        found = self.index.module(frame.path).at_line(frame.line)
        return Symbol(frame.path, found.name if found else "")

    def _definitions_of(self, test: Symbol) -> list[Symbol]:
        if self.index.definition(test):
            return [test]
        everything = [Symbol(test.path, each.name) for each in self.index.module(test.path).definitions]
        return [Symbol(test.path, ""), *everything]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.index.paths):
            found[_stem(path)].append(path)
        return found

    def _tracked(self, word: str) -> str | None:
        """The file that a word names, whether it gives more of the path (an absolute one) or less (a base name)."""
        if "." not in word and "/" not in word:
            return word if word in self.index.paths and word[:1].isupper() else None
        namesakes = self._by_stem.get(_stem(word), [])
        if longer := [path for path in namesakes if f"/{word}".endswith(f"/{path}")]:
            return max(longer, key=len)
        shorter = [path for path in namesakes if path.endswith(f"/{word}")]
        return shorter[0] if len(shorter) == 1 else None

    def _relative_imports(self, path: str) -> Iterable[str]:
        """Quoted relative paths, as JavaScript, TypeScript, Ruby, C and shell scripts load them."""
        suffix = posixpath.splitext(path)[1]
        for name in _RELATIVE_IMPORT.findall(self.index.source(path).decode(errors="replace")):
            base = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            bare = posixpath.splitext(base)[0]
            choices = (base, base + suffix, bare + suffix, f"{base}.js", f"{base}/index{suffix}")
            if found := next((each for each in choices if each in self.index.paths), None):
                yield found
            elif _stem(base) in self.output and not base.startswith(".."):
                self.new_files.append(base if base != bare else base + suffix)

    def _home_for(self, module: str, importer: str) -> str:
        """Where a module that is imported and missing should be created."""
        wanted = [each.module for each in self.index.module(importer).imports if each.module.startswith(f"{module}.")]
        parent, _, name = module.rpartition(".")
        tail = (name + wanted[0][len(module) :] if wanted else name).replace(".", "/") + ".py"
        if parent and (package := self.index.path_of(parent, importer)):
            return posixpath.join(posixpath.dirname(package), tail)
        root = "src" if any(path.startswith("src/") for path in self.index.python_paths) else ""
        return posixpath.join(root, parent.replace(".", "/"), tail)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
