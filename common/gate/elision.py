"""Code replaced by a remark that it is still there, or by a placeholder."""

import ast
import re
from collections.abc import Iterator

from common.gate import grammars
from common.gate.change import Change, stripped_lines
from common.gate.outline import CODE
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, Function, Source, code_of, last_name

_CODE = (
    r"(code|file|functions?|methods?|class(es)?|module|implementations?|logic|body|imports|definitions|contents?"
    r"|tests|script|helpers|lines|stuff|cases|handlers|routes|program)"
)
_KEPT = r"(unchanged|omitted|elided|truncated|the same|as before|as[- ]is|go(es)? here|untouched|unmodified|not shown)"
_DOTS = r"(\.\.\.|…)"
# A whole comment of this form says nothing else, so it is refused even in a new file.
_CERTAIN = re.compile(
    rf"\W*((the )?(rest|remainder) of (the |your |this )?(\w+ )?{_CODE}(\W*$|\W+(\w+ ){{0,2}}({_KEPT}|here)\W*$)"
    rf"|{_DOTS}\W*(existing|remaining|other|previous|original|more) (\w+ )?{_CODE}\b"
    rf"|(existing|remaining|other|previous|original) (\w+ )?{_CODE}\W*({_DOTS}|(\w+ )?{_KEPT})\W*$"
    rf"|(\w+ ){{0,3}}omitted for brevity)",
    re.I,
)
# These are refused only where they stand in the place of code.
_LIKELY = re.compile(
    rf"^\W*{_DOTS}|{_KEPT}|\b(rest of|the rest|remainder|everything else|same as|no changes?|brevity|snip|and so on"
    rf"|(existing|remaining|other|previous|original|more) (\w+ )?{_CODE}|keep (the )?(existing|rest|original)"
    rf"|(your|insert|add) (\w+ )?{_CODE} here|see (above|original)|etc)\b",
    re.I,
)
_COMMENT = re.compile(r"(?:#+|//+|\{?/\*+|pass\s*#|\.\.\.\s*#)(.*)|(\.\.\.)$|[\"']{3}(.*)[\"']{3}$")


def elisions(change: Change, path: str) -> Iterator[Violation]:
    if not path.endswith((*CODE, ".c", ".cc", ".cpp", ".h", ".sh")):
        return
    lines = stripped_lines(change.new.text(path))
    remarks = [(n, certain) for n in sorted(change.added_lines(path)) if (certain := _remark(lines[n - 1])) is not None]
    if remarks:
        gaps, quoted = _Gaps(change, path, lines), _quoted_lines(change, path)
        for number, certain in remarks:
            if number not in quoted and (certain or gaps.has_one_at(number)):
                message = f"{lines[number - 1][:80]!r} stands for code that is not there. Write that code out in full."
                yield Violation(path, number, "elision", message)
    old, new = change.old.source(path), change.new.source(path)
    if old and new and not new.is_stub:
        yield from _hollowed(change, old, new)


def _remark(line: str) -> bool | None:
    """For a line that may stand for code, whether it certainly does. None for any other line."""
    comment = _COMMENT.match(line[:300])
    words = "".join(filter(None, comment.groups())).strip() if comment else ""
    if _CERTAIN.match(words):
        # A bare "Rest of the code" may be only a heading.
        return bool(re.search(f"{_DOTS}|{_KEPT}", words, re.I))
    return False if words and _LIKELY.search(words) else None


def _quoted_lines(change: Change, path: str) -> set[int]:
    if source := change.new.source(path):
        spans = [(node.lineno, node.end_lineno or 0) for node in source.every(ast.Constant)]
    else:
        root = grammars.parse(path, change.new.text(path) + "\n")
        strings = [node for node in (grammars.walk(root) if root else ()) if re.search("string|heredoc", node.type)]
        spans = [(grammars.line_of(node), node.end_point[0] + 1) for node in strings]
    return {line for first, last in set(spans) for line in range(first + 1, last)}


def _is_code(line: str) -> bool:
    return bool(line) and line != "pass" and not _COMMENT.match(line) and not line.startswith("*")


class _Gaps:
    """The places in a new file where old code is missing."""

    def __init__(self, change: Change, path: str, lines: list[str]) -> None:
        self.lines = lines
        self.lost = change.lost_text(path)
        self.fresh = change.gained_text
        self.old = [line for line in stripped_lines(change.old.text(path)) if _is_code(line)]
        self.places: dict[str, list[int]] = {}
        for index, line in enumerate(self.old):
            self.places.setdefault(line, []).append(index)

    def has_one_at(self, number: int) -> bool:
        """Whether lost code lay between the code above this line and the code below it, and nothing new does."""
        old = self.old
        above = [line for line in self.lines[max(0, number - 60) : number - 1] if _is_code(line)][-2:]
        below = [line for line in self.lines[number : number + 60] if _is_code(line)][:1]
        if not old or (below and below[0] in self.fresh):
            return False
        if above and above[-1] in self.fresh:
            # The line above was rewritten too, so one or two lost lines prove nothing.
            ends = self.places.get(below[0], []) if below else [len(old)]
            return any(end >= 3 and self.lost.issuperset(old[end - 3 : end]) for end in ends)
        starts = [index + 1 for index in self.places.get(above[-1], [])] if above else [0]
        starts = [start for start in starts if old[max(0, start - len(above)) : start] == above] or starts
        following = [old[start : start + 1] for start in starts]
        return below not in following and any(line in self.lost for lines in following for line in lines)


def _hollowed(change: Change, old: Source, new: Source) -> Iterator[Violation]:
    hollow = [f for f in new.every(ast.FunctionDef) + new.every(ast.AsyncFunctionDef) if _is_hollow(f)]
    hollow = [f for f in hollow if not {"overload", "abstractmethod"} & {last_name(d) for d in f.decorator_list}]
    if not hollow:
        return
    before: dict[tuple[str, ...], list[Function]] = {}
    for function in old.every(ast.FunctionDef) + old.every(ast.AsyncFunctionDef):
        before.setdefault(_place(old, function), []).append(function)
    old_lines = stripped_lines(old.text)
    for function in hollow:
        was = [f for f in before.get(_place(new, function), []) if "overload" not in map(last_name, f.decorator_list)]
        if not was or any(map(_is_hollow, was)) or _is_meant(change, function):
            continue
        body = old_lines[code_of(was[-1])[0].lineno - 1 : was[-1].end_lineno]
        if sum(line in change.lost_text(new.path) for line in body) * 2 >= sum(map(bool, body)):
            message = f"The body of `{function.name}` became a placeholder. Write it out in full."
            yield Violation(new.path, function.lineno, "elision", message)


def _is_meant(change: Change, function: Function) -> bool:
    if any(isinstance(statement, ast.Raise) for statement in function.body):
        headers = (f"def {function.name}(", f"async def {function.name}(")
        if any(line.startswith(headers) for line in change.gained_text):
            return True  # it became abstract, and the change implements it elsewhere
    asked = re.search(r"no-?op|nothing|abstract|stub|empty|NotImplemented|remov|disabl|protocol", change.spec, re.I)
    return bool(asked) and change.names_in_spec(function.name)


def _place(source: Source, function: Function) -> tuple[str, ...]:
    return tuple(
        node.name for node in (function, *source.ancestors(function)) if isinstance(node, (*FUNCTIONS, ast.ClassDef))
    )


def _is_hollow(function: Function) -> bool:
    match code_of(function):
        case [] | [ast.Pass()] | [ast.Expr(ast.Constant())]:
            return True
        case [ast.Raise(exc=error)]:
            return last_name(error) == "NotImplementedError" and not getattr(error, "args", None)
    return False
