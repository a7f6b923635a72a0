"""Definitions that a change removes while they are still used, or for no reason that it shows."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from common.gate import grammars
from common.gate.api import ApiCheck
from common.gate.change import Change, stripped_lines
from common.gate.gaming.scan import is_tooling
from common.gate.names import undefined_names
from common.gate.outline import CODE, Definition, Outline, outline
from common.gate.rules import Violation
from common.gate.symbols import Symbols
from common.gate.tree import IMPORT_OF, PYTHON, stem

_WORD = re.compile(r"\w+")
_CLEAN_UP = re.compile(r"\b(remov|delet|drop|clean|prun)\w*\b[^.\n]{0,40}\b(dead|unused|deprecated|obsolete)\b", re.I)
_MAX_LISTED = 6


class Removals:
    def __init__(self, change: Change) -> None:
        self.change = change
        self._outlines: dict[str, tuple[Outline, Outline]] = {}
        for path in change.paths:
            if (old := outline(change.old, path)) and (new := outline(change.new, path)):
                self._outlines[path] = old, new
        self.gone = {path: _gone(old, new) for path, (old, new) in self._outlines.items()}

    def definitions_before(self, path: str) -> list[Definition]:
        return self._outlines[path][0].definitions if path in self._outlines else []

    def still_used(self) -> Iterator[Violation]:
        for path, (old, new) in self._outlines.items():
            if not path.endswith(PYTHON):
                yield from self._still_named(path)
                continue
            deleted = self.change.new.data(path) is None
            users: dict[str, set[str]] = {}
            for label in sorted({stem(path)} if deleted else old.labels - new.labels - {"*"}):
                for user in self._possible_users(path, label):
                    users.setdefault(user, set()).add(label.rpartition(".")[2])
            for user, used in users.items():
                yield from self._broken_uses(path, user, used)

    def _possible_users(self, path: str, label: str) -> Iterator[str]:
        """A search by text, so that few files need parsing."""
        owner, _, name = label.rpartition(".")
        module, word = re.escape(stem(path)), re.escape(name)
        if owner:
            sign = re.escape(owner.rpartition(".")[2])
        elif name == stem(path) or any(gone.name == name for gone in self.gone[path]):
            homes = "|".join(map(re.escape, [*path.split("/")[:-1], stem(path)]))
            sign = rf"{IMPORT_OF}{word}\b|\b({homes})(\.{word}\b| as | import \*)"
        else:
            sign = rf"\b{module}(\.{word}\b| as | import (\*|([^\n(]*|\([^)]*)\b{word}\b))"
        for user in self.change.new.search(name, r"\.WORD\b" if owner else r"WORD\b"):
            if re.search(sign, self.change.new.text(user), re.M):
                yield user

    def _broken_uses(self, path: str, user: str, names: set[str]) -> Iterator[Violation]:
        now = self._faults(self.change.symbols, user, names)
        known = {fault.cause for fault in self._faults(self.change.old_symbols, user, names)} if now else set()
        for name in sorted(names):
            broken = [
                fault
                for fault in now
                if fault.cause not in known and re.search(rf"[`.]{re.escape(name)}`", fault.cause)
            ]
            if broken:
                yield self._in_use(path, name, f"{user}:{broken[0].line}")

    def _faults(self, symbols: Symbols, path: str, names: set[str]) -> list[Violation]:
        source = symbols.finder.tree.source(path)
        if source is None:
            return []
        lines = {n for n, line in enumerate(source.text.split("\n"), 1) if any(name in line for name in names)}
        faults = list(ApiCheck(symbols, source, self.change.old).violations(lines))
        if "*" in source.bindings(source.tree):
            faults += undefined_names(symbols, source)
        return faults

    def _still_named(self, path: str) -> Iterator[Violation]:
        """Without scopes for these languages, a use is certain only where no new line mentions the name."""
        for definition in self.gone[path]:
            name = definition.name
            if definition.owner or name in self._gained_words or not path.endswith((*grammars.JAVASCRIPT, ".go")):
                continue
            root = grammars.parse(path, self.change.new.text(path) + "\n")
            uses = [
                node
                for node in (grammars.walk(root) if root else ())
                if node.type in ("identifier", "shorthand_property_identifier") and grammars.text_of(node) == name
            ]
            if any(use.parent and use.parent.type in ("call_expression", "object", "export_specifier") for use in uses):
                yield self._in_use(path, name, f"{path}:{grammars.line_of(uses[0])}")
            elif path.endswith(grammars.JAVASCRIPT):
                braces, module = r"\{[^{}]*\bWORD\b[^{}]*\}", rf"""['"]\.[^'"]*/{re.escape(stem(path))}(\.\w+)?['"]"""
                for user in self.change.new.search(
                    name, rf"{braces}\s*(from\s*|=\s*require\(){module}", grammars.JAVASCRIPT
                ):
                    if "export *" not in self.change.new.text(path):
                        yield self._in_use(path, name, user)

    def _in_use(self, path: str, name: str, where: str) -> Violation:
        message = f"`{name}` was removed, but {where} still uses it. Keep it, or change that use too."
        return Violation(path, 1, "dropped-definition", message)

    def unexplained(self) -> Iterator[Violation]:
        if _CLEAN_UP.search(self.change.spec):
            return
        for path, gone in self.gone.items():
            if self.change.is_test(path) or self._is_deleted_on_purpose(path):
                continue
            lost = [definition for definition in gone if not self._is_explained(path, definition)]
            if lost:
                labels = list(dict.fromkeys(f"`{definition.label}`" for definition in lost))
                more = f" and {len(labels) - _MAX_LISTED} more" if len(labels) > _MAX_LISTED else ""
                message = (
                    f"The change drops {', '.join(labels[:_MAX_LISTED])}{more}, which the task does not ask for. "
                    "Keep every definition that the task does not name."
                )
                line = min(lost[0].first, max(1, self.change.new.text(path).count("\n")))
                yield Violation(path, line, "dropped-definition", message)

    def _is_deleted_on_purpose(self, path: str) -> bool:
        """A cut-off reply never deletes a file, so only a spec that says nothing of it makes that suspect."""
        change = self.change
        if change.new.data(path) is not None:
            return False
        with_folder = not change.new.names(path.rpartition("/")[0])
        return not change.spec or change.names_in_spec(stem(path)) or with_folder or is_tooling(change, path)

    def _is_explained(self, path: str, definition: Definition) -> bool:
        name = definition.name
        if self.change.names_in_spec(name) or name in self._arrived or self._is_renamed(path, definition):
            return True
        if name.startswith("_") and not name.endswith("__") and next(self._mentions(name), None) is None:
            return True  # private, and nothing used it
        return name in self._retired or "deprecat" in " ".join(self._body(path, definition)[:30]).lower()

    def _mentions(self, name: str) -> Iterator[str]:
        """The old files that use a name, or that decorate its definition and so may register it."""
        pattern = r"(?<!def )(?<!class )\bWORD\b|^\s*@.*\n\s*(async )?(def|class) WORD\b"
        return self.change.old.search(name, pattern, CODE)

    def _is_renamed(self, path: str, definition: Definition) -> bool:
        old, new = self._outlines[path]
        fresh = [other.name for other in new.definitions if other.label not in old.labels]
        if difflib.get_close_matches(definition.name, fresh, cutoff=0.7):
            return True
        body = [line for line in self._body(path, definition)[1:] if len(line) > 3]
        lost = [line for line in body if line in self.change.lost_text(path)]
        return bool(body) and len(lost) <= len(body) / 2 and bool(self.change.gained_text - {""})

    def _body(self, path: str, definition: Definition) -> list[str]:
        return self._old_lines[path][definition.first - 1 : definition.last]

    @cached_property
    def _old_lines(self) -> dict[str, list[str]]:
        return {path: stripped_lines(self.change.old.text(path)) for path in self.change.paths}

    @cached_property
    def _gained_words(self) -> set[str]:
        return {word for line in self.change.gained_text for word in _WORD.findall(line)}

    @cached_property
    def _arrived(self) -> set[str]:
        """Names that some file now defines and did not before."""
        names = {
            definition.name
            for old, new in self._outlines.values()
            for definition in new.definitions
            if definition.label not in old.labels
        }
        others = {word for path in self.gone if not path.endswith(PYTHON) for word in self._gained_words}
        return names | others

    @cached_property
    def _retired(self) -> set[str]:
        """Names whose callers, tests or documentation the change also removed, while that code stayed."""
        balance: Counter[str] = Counter()
        for path in self.change.paths:
            inside = {line for gone in self.gone.get(path, ()) for line in range(gone.first, gone.last + 1)}
            inside = set() if self.change.is_test(path) else inside
            kept = (line for number, line in enumerate(self._old_lines[path], 1) if number not in inside)
            balance.update(_WORD.findall("\n".join(kept)))
            balance.subtract(_WORD.findall(self.change.new.text(path)))
        retired = {word for word, count in balance.items() if count > 0}
        # What only a retired definition used goes with it.
        bodies: dict[str, set[str]] = {}
        for path, definitions in self.gone.items():
            for definition in definitions:
                bodies.setdefault(definition.name, set()).update(_WORD.findall(" ".join(self._body(path, definition))))
        queue = [name for name in bodies if name in retired or self.change.names_in_spec(name)]
        for name in queue:
            used = (bodies[name] & bodies.keys()) - retired
            retired |= used
            queue += used
        return retired


def _gone(old: Outline, new: Outline) -> list[Definition]:
    """A class that went, or became an import, stands for its methods."""
    owners = {definition.label for definition in new.definitions} | {""}
    return [found for found in old.definitions if found.label not in new.labels and found.owner in owners]
