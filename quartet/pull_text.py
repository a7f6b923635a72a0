"""The title and body of a pull request. Outside text goes in code spans and blocks, where GitHub acts on none of it."""

import re
from urllib.parse import urlsplit

from common.state.task import Node, Task
from common.state.views import current_nodes, state_of
from quartet import github
from quartet.display import words
from quartet.display.summary import proof_lines
from quartet.terminal import one_line, plain, render

_START, _END = "<!-- quartet -->", "<!-- /quartet -->"
# GitHub refuses a body of over 65,536 characters, and there are three long sections.
_SECTION_CHARS = 16_000
_TEXT_CHARS = 3000


def title(task: Task) -> str:
    return one_line(task.spec.goal.partition("\n")[0], 200)


def body(task: Task, into: github.Repository) -> str:
    proofs = [f"- {_span(render(line), 400)}" for line in proof_lines([each.proof for each in task.landed])]
    parts = [
        _opening(task, into),
        _section("Plan", [_node(task, node) for node in current_nodes(task)]),
        "## Proof\n\n" + "\n".join(proofs),
        _section("Commits", _commits(task), level=3),
        "`quartet verify HEAD` replays these proofs in any checkout of this branch.",
        _section("Cited quotes", _quotes(task)),
        f"Made by Quartet with {_span(task.spec.model.name)}: {words.count(task.tokens, 'token')}.",
    ]
    return "\n\n".join([_START, *filter(None, parts), _END])


def renewed(old: str, new: str) -> str:
    """A body with Quartet's part replaced. What a person wrote around it, or in its place, stays."""
    before, start, rest = old.partition(_START)
    _, end, after = rest.rpartition(_END)
    return before + new + after if start and end else old


def _opening(task: Task, into: github.Repository) -> str:
    if issue := github.issue_in(task.spec.goal):
        repository, number = issue
        verb = "Closes" if task.state == "done" else "Part of"
        lines = [f"{verb} {repository}#{number}."] if repository.host == into.host else []
    else:
        lines = [_block(task.spec.goal)]
    if task.state != "done":
        lines.append(f"**The task ended {task.state}, so this is only the part that was proved.**")
    if task.spec.snapshot:
        files = _span(words.some(task.spec.snapshot, 20), 1000)
        lines.append(f"**It starts from a snapshot of uncommitted work, which has no proof:** {files}")
    return "\n\n".join(lines)


def _node(task: Task, node: Node) -> str:
    after = words.some([task.nodes[dep].plan.name for dep in node.plan.deps if dep in task.nodes])
    state = state_of(node)
    return (
        f"- [{'x' if state == 'done' else ' '}] {_span(node.plan.name)}: "
        + _span(node.plan.spec.partition("\n")[0])
        + (f", after {_span(after)}" if after else "")
        + ("" if state == "done" else f" ({state})")
    )


def _commits(task: Task) -> list[str]:
    items = []
    for commit in task.landed:
        proof = commit.proof
        how = "stayed green" if proof.kind == "keep" else "went from red to green"
        tests = f": {_span(words.some(proof.tests), 400)}" if proof.tests else ""
        items.append(f"- {commit.sha} {_span(proof.node)}: {_span(proof.accept)} {how}{tests}")
    return items


def _quotes(task: Task) -> list[str]:
    cited = dict.fromkeys(key for commit in task.landed for key in commit.findings)
    return [
        f"From {_source(found.uri)}, read {_span(found.retrieved_at)}, sha256 {_span(key[:16])}:\n\n"
        f"{_block(found.quote)}\n"
        for key in cited
        if (found := task.findings.get(key))
    ]


def _source(uri: str) -> str:
    """A path on this machine, a password, or a private feed's key in its query is not published."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        return _span(parts.path.rpartition("/")[2] or "a local source")
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
    return f"<{url}>" if re.fullmatch(r"[\w:/#%.~+=,;-]{1,500}", url, re.ASCII) else _span(url, 500)


def _section(heading: str, items: list[str], level: int = 2) -> str:
    room = _SECTION_CHARS
    kept: list[str] = []
    for item in items:
        if (room := room - len(item) - 1) < 0:
            kept.append(f"\nand {len(items) - len(kept):,} more")
            break
        kept.append(item)
    return f"{'#' * level} {heading}\n\n" + "\n".join(kept).rstrip() if items else ""


def _span(text: str, width: int = 200) -> str:
    line = one_line(text, width) or "-"
    ticks, pad = _fence(line, 1), " " * ("`" in line)
    return f"{ticks}{pad}{line}{pad}{ticks}"


def _block(text: str) -> str:
    text = plain(text[:_TEXT_CHARS]) + ("…" if len(text) > _TEXT_CHARS else "")
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
