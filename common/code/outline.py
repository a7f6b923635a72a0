"""An outline of a repository for a prompt: each file's path and the signatures that it defines."""

from collections.abc import Iterable

from common.code.index import CodeIndex
from common.context.clip import clip
from common.model.tokens import count_tokens

# Paths say less than signatures, but they are all that shows of other languages and of far files.
_SHARE_FOR_PATHS = 0.25
_NOTE_TOKENS = 12


def outline_file(index: CodeIndex, path: str, line_numbers: bool = False) -> str:
    lines = [path]
    for each in index.module(path).definitions:
        where = f"  # lines {each.first_line}-{each.last_line}" if line_numbers else ""
        lines.append("  " * (each.name.count(".") + 1) + each.signature + ("  # stub" if each.stub else "") + where)
    return "\n".join(lines)


def outline(index: CodeIndex, budget_tokens: int, first: Iterable[str] = ()) -> str:
    """Signatures while they fit, then bare paths. Files not in `first` follow it, shallow ones before deep ones.

    Only the files that are shown are parsed, so the cost follows the budget and not the repository.
    """
    others = sorted(index.paths, key=lambda path: (path.count("/"), path))
    paths = list(dict.fromkeys([*(path for path in first if path in index.paths), *others]))
    room = budget_tokens - _NOTE_TOKENS
    reserve = min(room * _SHARE_FOR_PATHS, count_tokens("\n".join(paths[:budget_tokens])))
    shown: list[str] = []
    for path in paths:
        text = outline_file(index, path) if room > reserve else path
        if count_tokens(text + "\n") > room:
            text = path
        if (room := room - count_tokens(text + "\n")) < 0:
            shown.append(f"and {len(paths) - len(shown)} more files")
            break
        shown.append(text)
    return clip("\n".join(shown), budget_tokens)
