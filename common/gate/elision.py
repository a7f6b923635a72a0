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
    for number in sorted(change.added_lines(path)):
        comment = _COMMENT.match(lines[number - 1][:300])
        words = "".join(filter(None, comment.groups())).strip() if comment else ""
        certain = _CERTAIN.match(words)
        if not (certain or _LIKELY.search(words)) or _in_string(change, path, number):
            continue
        # A bare heading such as "Rest of the code" above real code is only a heading.
        if (certain and re.search(f"{_DOTS}|{_KEPT}", words, re.I)) or _replaces_code(change, path, lines, number):
            message = f"{lines[number - 1][:80]!r} stands for code that is not there. Write that code out in full."
            yield Violation(path, number, "elision", message)
    old, new = change.old.source(path), change.new.source(path)
    if old and new and not new.is_stub:
        yield from _hollowed(change, old, new)


def _in_string(change: Change, path: str, number: int) -> bool:
    if source := change.new.source(path):
        return any(node.lineno < number < (node.end_lineno or 0) for node in source.every(ast.Constant))
    root = grammars.parse(path, change.new.text(path) + "\n")
    node = root.descendant_for_point_range((number - 1, 0), (number - 1, 1)) if root else None
    return node is not None and ("string" in node.type or "heredoc" in node.type)


def _is_code(line: str) -> bool:
    return bool(line) and line != "pass" and not _COMMENT.match(line) and not line.startswith("*")


def _replaces_code(change: Change, path: str, lines: list[str], number: int) -> bool:
    """Whether lost code lay between the code above the remark and the code below it, and nothing new does."""
    above = [line for line in lines[max(0, number - 60) : number - 1] if _is_code(line)][-2:]
    below = [line for line in lines[number : number + 60] if _is_code(line)][:1]
    old = [line for line in stripped_lines(change.old.text(path)) if _is_code(line)]
    lost = change.lost_text(path)
    fresh = change.gained_text
    if below and below[0] in fresh:
        return False
    if not above or above[-1] not in fresh:
        starts = [i for i in range(len(old)) if old[max(0, i - len(above)) : i] == above and (above or i == 0)]
        starts = starts or [i + 1 for i, line in enumerate(old[:-1]) if line == above[-1]]
        return bool(starts) and not any([old[i]] == below for i in starts) and any(old[i] in lost for i in starts)
    # The line above was rewritten too, so it accounts for one lost line.
    ends = [i for i, line in enumerate(old) if [line] == below] if below else [len(old)]
    return any(end >= 3 and all(line in lost for line in old[end - 3 : end]) for end in ends)


def _hollowed(change: Change, old: Source, new: Source) -> Iterator[Violation]:
    hollow = [f for f in new.every(ast.FunctionDef) + new.every(ast.AsyncFunctionDef) if _is_hollow(f)]
    hollow = [f for f in hollow if not {"overload", "abstractmethod"} & {last_name(d) for d in f.decorator_list}]
    if not hollow:
        return
    before: dict[tuple[str, ...], list[Function]] = {}
    for function in old.every(ast.FunctionDef) + old.every(ast.AsyncFunctionDef):
        before.setdefault(_place(old, function), []).append(function)
    for function in hollow:
        was = [f for f in before.get(_place(new, function), []) if "overload" not in map(last_name, f.decorator_list)]
        if not was or any(map(_is_hollow, was)) or _is_meant(change, function):
            continue
        body = stripped_lines(old.text)[code_of(was[-1])[0].lineno - 1 : was[-1].end_lineno]
        if sum(line in change.lost_text(new.path) for line in body) * 2 >= sum(map(bool, body)):
            message = f"The body of `{function.name}` became a placeholder. Write it out in full."
            yield Violation(new.path, function.lineno, "elision", message)


def _is_meant(change: Change, function: Function) -> bool:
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
