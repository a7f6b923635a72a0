"""Turn a reply, in any plain form, into an answer. Every editor reads in this one way."""

import posixpath
import re
from collections.abc import Callable

from common.code.syntax import parse
from engineer.editors import aider_client, placing
from engineer.editors.draft import Draft
from engineer.editors.headings import Heading, heading_of
from engineer.editors.imports import with_imports
from engineer.editors.interface import Answer, GaveUp, Request, Unusable
from engineer.editors.reply import Block, Directive, Parts, Unreadable, split
from engineer.editors.scene import Scene
from engineer.editors.snippet import Snippet, read_snippet, reindent
from engineer.editors.splice import indent_step, remove, splice
from engineer.editors.text import indentation, lines_of

_MAX_REPLY_CHARS = 4_000_000
_MAX_REQUESTS = 8
# A file that the model did not see in full may be sent whole only if it loses no more lines than this.
_UNSEEN_LINES = 3
_PYTHON = ("", "py", "python", "python3")
_NO_CHANGE = "Your edit changes nothing. The code must change."
_NO_EDIT = "Your reply held no edit. Reply with the changed code in a fenced block."


def read(scene: Scene, reply: str) -> Answer:
    if len(reply) > _MAX_REPLY_CHARS:
        return Unusable(f"Your reply is longer than {_MAX_REPLY_CHARS} characters. Send only what changes.")
    try:
        if scene.line and reply.startswith(scene.prompt.prefill):
            return _one_line(scene, reply.removeprefix(scene.prompt.prefill))
        parts = split(reply)
        plain = [each for each in parts.directives if each.shouted or not parts.blocks]
        if gave_up := next((each for each in plain if each.verb in ("blocked", "test_wrong")), None):
            why = reply[reply.find(gave_up.argument) :].strip()
            return GaveUp("blocked" if gave_up.verb == "blocked" else "test_wrong", why)
        requests = _requests(plain)
        # Beside a request, a block with no path is code that the model is only talking about.
        looks = any(each.verb != "run" for each in requests)
        if looks and not any(each.kind != "code" or heading_of(scene, each).firm for each in parts.blocks):
            return requests
        if any(each.verb == "apply" for each in requests):
            raise Unreadable("Send either APPLY or edits in one reply, not both.")
        if not parts.blocks and re.match(r"(?:async def|def|class|import|from) |@", reply.lstrip()) and parse(reply):
            parts.blocks.append(Block("code", reply))
        reader = _Reader(scene)
        reader.apply(parts)
        edits = reader.draft.edits()
    except Unreadable as error:
        return Unusable(str(error))
    if edits.files:
        return _with_imports(scene, reader.draft)
    return requests or Unusable(_NO_CHANGE if reader.edited else _NO_EDIT)


def _one_line(scene: Scene, written: str) -> Answer:
    assert scene.target
    draft, path = Draft(scene.brief), scene.target.path
    lines = lines_of(draft.text(path))
    old, new = lines[scene.line - 1], written.partition("\n")[0]
    # Its comments only explain itself, and would make the same code look like a new attempt.
    new = (new if "#" in old else new.partition("  #")[0]).strip()
    if not new or new.startswith(("#", "```")) or new.split() == old.split():
        return Unusable(_NO_CHANGE)
    lines[scene.line - 1] = indentation(old) + new
    draft.put(path, "".join(f"{line}\n" for line in lines))
    return _with_imports(scene, draft)


def _with_imports(scene: Scene, draft: Draft) -> Answer:
    if scene.target and draft.may_edit(path := scene.target.path) and draft.exists(path):
        draft.put(path, with_imports(scene.text(path), draft.text(path)))
    return draft.edits()


def _requests(directives: list[Directive]) -> tuple[Request, ...]:
    found = []
    for each in directives:
        match each.verb:
            case "apply" if not each.shouted:
                pass  # "Apply: the patch above" is prose, and would be run as the edit.
            case "search" | "read" | "run" | "apply" as verb if each.argument:
                found.append(Request(verb, each.argument))
    return tuple(dict.fromkeys(found))[:_MAX_REQUESTS]


class _Reader:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.draft = Draft(scene.brief)
        self.edited = False
        self._last_path = ""

    def apply(self, parts: Parts) -> None:
        orders = [each for each in parts.directives if each.shouted and each.verb in ("rename", "delete")]
        for order in orders:
            if order.verb == "rename":
                old, arrow, new = order.argument.partition("->")
                if not arrow:
                    raise Unreadable("Write `RENAME: old/path -> new/path`.")
                self.draft.rename(self.draft.tidy(old.strip(" `")), self.draft.tidy(new.strip(" `")))
        headed = [(block, heading_of(self.scene, block)) for block in parts.blocks]
        # Where some blocks name their file, code that does not is an illustration.
        named = any(block.kind != "code" or heading.firm for block, heading in headed)
        for block, heading in headed:
            # A stop sequence takes the closing fence with it.
            if not block.closed and not self.scene.prompt.stop:
                raise Unreadable("Your reply ends inside a code block. Send it again, complete.")
            if block.kind == "diff":
                self._diff(block, heading)
            elif block.kind == "replace":
                self._patch(heading.path, block.text, aider_client.replace)
            elif heading.path:
                self._headed(heading, heading.code)
            elif not named:
                self._bare(block)
        for order in orders:
            if order.verb == "delete":
                self._delete(*order.argument.partition("::")[::2])

    def _put(self, path: str, text: str | None) -> None:
        self.draft.put(path, text)
        self.edited, self._last_path = True, path

    def _delete(self, path: str, name: str) -> None:
        path = self.draft.tidy(path)
        if self.draft.may_edit(path) and not self.draft.exists(path):
            raise Unreadable(f"There is no file {path} to delete.")
        self._put(path, remove(self.draft.text(path), name) if name and self.draft.may_edit(path) else None)

    def _diff(self, block: Block, heading: Heading) -> None:
        if not block.closed:
            raise Unreadable("Your reply ends inside a diff. Send it again, complete.")
        if block.info == block.heading:
            self._patch(heading.path, block.text, aider_client.patch)
        elif not block.heading:
            self._delete(block.info, "")
        else:
            old, new = self.draft.tidy(block.info), self.draft.tidy(block.heading)
            if self.draft.exists(old) and not self.draft.exists(new):
                self.draft.rename(old, new)
            elif not block.info:
                self.draft.put(new, "")
            self._patch(new, block.text, aider_client.patch)

    def _patch(self, path: str, change: str, apply: Callable[[str, str, str], str]) -> None:
        """A change that names its file is tried there alone; one that does not, on each suspect."""
        if path and not self.draft.may_edit(path := self.draft.tidy(path)):
            self._put(path, change)
            return
        errors = []
        suspects = [self._last_path] if self._last_path else self.scene.location.files
        for each in [path] if path else filter(self.draft.may_edit, suspects):
            try:
                self._put(each, apply(each, self.draft.text(each), change))
                return
            except Unreadable as error:
                errors.append(error)
        raise errors[0] if errors else Unreadable("Put the path of the file on the line above each block.")

    def _headed(self, heading: Heading, code: str) -> None:
        path = self.draft.tidy(heading.path)
        old = self.draft.text(path)
        if not self.draft.may_edit(path) or not old.strip():
            self._put(path, code)
        elif not path.endswith((".py", ".pyi")):
            self._other_language(path, old, code, partial=heading.partial)
        elif not heading.partial and self._is_whole(path, old, code):
            tabs_lost = indent_step(old) == "\t" != indent_step(code)
            self._put(path, reindent(code, "\t") if tabs_lost else code)
        else:
            snippet = _complete(read_snippet(code), old, strictly=True)
            placed = placing.place_in(self.scene, path, old, snippet, heading.owner)
            self._put(path, splice(old, placed, keep_docstrings=self.scene.target is not None))

    def _is_whole(self, path: str, old: str, code: str) -> bool:
        spec = self.scene.brief.spec
        if self.scene.was_shown(self.scene.text(path)):
            return self.scene.whole_files or placing.is_whole_file(old, code, spec)
        if parse(old) is None:
            return not _shrinks(old, code)
        return (
            placing.is_whole_file(old, code, spec) and not placing.dropped(old, code, spec) and not _shrinks(old, code)
        )

    def _other_language(self, path: str, old: str, code: str, partial: bool) -> None:
        if (spliced := _replace_unit(old, code)) and _shrinks(old, code, by=0):
            self._put(path, spliced)
        elif partial or (_shrinks(old, code) and not self.scene.was_shown(self.scene.text(path))):
            raise Unreadable(f"That block would wipe the rest of {path}. Change it with a SEARCH/REPLACE block.")
        else:
            self._put(path, code)

    def _bare(self, block: Block) -> None:
        scene, language = self.scene, block.info.lower()
        paths = [path for path in (*scene.location.new_files, *scene.location.files) if self.draft.may_edit(path)]
        if scene.brief.drafting_tests and paths and (language in _PYTHON or not scene.is_python):
            self._headed(Heading(paths[0], block.text, partial=paths[0].endswith(".py")), block.text)
        elif scene.is_python and language in _PYTHON:
            self._bare_python(block.text)
        elif paths and not scene.is_python and language not in ("sh", "bash", "shell", "console", "text"):
            fitting = [path for path in paths if _replace_unit(self.draft.text(path), block.text)]
            path = (fitting or paths)[0]
            old = self.draft.text(path)
            alike = set(lines_of(old)) & set(lines_of(block.text)) - {""}
            if old and not alike and posixpath.splitext(path)[1] != f".{language}":
                return
            self._other_language(path, old, block.text, partial=_shrinks(old, block.text) or bool(old and not alike))

    def _bare_python(self, code: str) -> None:
        default = self.scene.default_file
        try:
            snippet = read_snippet(code)
        except Unreadable:
            if re.search(r"^\s*(?:async def|def|class) ", code, re.MULTILINE):
                raise
            return
        if default and parse(self.draft.text(default)) is None:
            self._headed(Heading(default, code), code)
            return
        for path, placed in placing.place_anywhere(self.scene, snippet).items():
            old = self.draft.text(path)
            if not self.draft.may_edit(path) or (self.scene.whole_files and self._is_copy(path, old, code)):
                self._put(path, code)
            else:
                _complete(snippet, old, strictly=False)
                self._put(path, splice(old, placed, keep_docstrings=self.scene.target is not None))

    def _is_copy(self, path: str, old: str, code: str) -> bool:
        return self._is_whole(path, old, code) and placing.is_whole_file(old, code, self.scene.brief.spec)


def _complete(snippet: Snippet, old: str, strictly: bool) -> Snippet:
    """Splicing would hide that a reply put a comment in place of code, so such a reply is sent back."""
    trailing = (comment for comment in snippet.trailing if strictly and comment not in old)
    if comment := snippet.elision(old) or next(trailing, None):
        raise Unreadable(f"Your code is elided at `{comment[:80]}`. Send complete definitions, and no placeholder.")
    return snippet


def _shrinks(old: str, new: str, by: int = _UNSEEN_LINES) -> bool:
    """Whether the new text is shorter, or keeps under half of a long file."""
    before, after = ([line for line in lines_of(text) if line.strip()] for text in (old, new))
    lost = len(set(before) - set(after))
    return len(before) - len(after) > by or lost > max(10 * _UNSEEN_LINES, len(before) // 2)


def _replace_unit(old: str, code: str) -> str | None:
    """One function of a language with closing braces, put over the function that opens with the same line."""
    lines, unit = lines_of(old), lines_of(code.strip("\n"))
    if len(unit) < 3 or not re.fullmatch(r"\s*(?:}[);,]*|end)", unit[-1]) or "(" not in unit[0]:
        return None
    margin = indentation(unit[0])
    if any(line.strip() and indentation(line) == margin for line in unit[1:-1]):
        return None
    starts = [at for at, line in enumerate(lines) if line.strip() == unit[0].strip()]
    if len(starts) != 1:
        return None
    indent = indentation(lines[starts[0]])
    ends = (at for at in range(starts[0] + 1, len(lines)) if lines[at].strip() and indentation(lines[at]) == indent)
    if (end := next(ends, None)) is None or lines[end].strip(" \t;,") != unit[-1].strip(" \t;,"):
        return None
    lines[starts[0] : end] = [indent + line.removeprefix(margin) if line else "" for line in unit[:-1]]
    return "".join(f"{line}\n" for line in lines)
