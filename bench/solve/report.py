"""The table and the plot of a run."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape

from msgspec import Struct

_COLOURS = {"quartet": "#0072b2", "aider": "#d55e00", "bare": "#009e73", "mini": "#cc79a7"}
_WIDTH, _HEIGHT, _MARGIN = 340, 220, 50


class Result(Struct, frozen=True):
    suite: str
    task: str
    tool: str
    claimed: bool  # the tool said that it was done
    accepted: bool  # its code passes the acceptance, with the tests as they were given
    solved: bool  # and every pristine test, those withheld too
    seconds: float
    calls: int
    prompt_tokens: int
    reply_tokens: int


def contests(results: list[Result]) -> Iterator[tuple[str, dict[str, list[Result]]]]:
    """For each set of tasks that a tool has run, the rows of every tool that has run them all.

    A slow tool may thus be given fewer tasks than the others. The largest set of each suite comes first.
    """
    suites: dict[str, dict[str, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
    for each in sorted(results, key=lambda each: (each.suite, list(_COLOURS).index(each.tool))):
        suites[each.suite][each.tool][each.task] = each
    for suite, tools in suites.items():
        for tasks in sorted(dict.fromkeys(frozenset(rows) for rows in tools.values()), key=len, reverse=True):
            yield suite, {tool: [rows[task] for task in tasks] for tool, rows in tools.items() if tasks <= rows.keys()}


def table(results: list[Result]) -> str:
    lines = [
        "| Suite | Tool | Tasks | Solved | Said done | False done | Done but refuted | Tokens per solved | Calls |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for suite, tools in contests(results):
        for tool, rows in tools.items():
            solved = sum(each.solved for each in rows)
            claims = [each for each in rows if each.claimed]
            false = sum(not each.accepted for each in claims)
            refuted = sum(each.accepted and not each.solved for each in claims)
            tokens = sum(each.prompt_tokens + each.reply_tokens for each in rows)
            each_solved = f"{tokens // solved:,}" if solved else f"none in {tokens:,}"
            cells = (
                suite,
                tool,
                len(rows),
                solved,
                len(claims),
                false,
                refuted,
                each_solved,
                sum(r.calls for r in rows),
            )
            lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def plot(results: list[Result], seconds: float) -> str:
    """Tasks solved within a given time. Each suite has a column, with its two largest contests."""
    columns: dict[str, list[str]] = defaultdict(list)
    for suite, tools in contests(results):
        columns[suite].append(_panel(suite, tools, seconds))
    width, height = _WIDTH + 2 * _MARGIN, _HEIGHT + 2 * _MARGIN
    panels = [
        f'<g transform="translate({_MARGIN + across * width},{_MARGIN + down * height})">{panel}</g>'
        for across, column in enumerate(columns.values())
        for down, panel in enumerate(column[:2])
    ]
    size = f'width="{len(columns) * width}" height="{min(2, max(map(len, columns.values()), default=1)) * height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        f'<rect {size} fill="white"/>\n' + "\n".join(panels) + "\n</svg>\n"
    )


def _panel(suite: str, tools: dict[str, list[Result]], seconds: float) -> str:
    count = max(1, *map(len, tools.values()))
    parts = [
        f'<text y="-28" font-weight="bold">{escape(suite)}: tasks solved, of {count}</text>',
        f'<path d="M0 0V{_HEIGHT}H{_WIDTH}" fill="none" stroke="#444"/>',
        f'<text x="{_WIDTH / 2}" y="{_HEIGHT + 34}" text-anchor="middle">seconds allowed for a task</text>',
    ]
    for step in range(4):
        x, solved = _WIDTH * step / 3, round(count * step / 3)
        parts.append(f'<text x="{x:.0f}" y="{_HEIGHT + 16}" text-anchor="middle">{seconds * step / 3:.0f}</text>')
        parts.append(f'<text x="-6" y="{_HEIGHT * (1 - solved / count) + 4:.0f}" text-anchor="end">{solved}</text>')
    for at, (tool, rows) in enumerate(tools.items()):
        times = sorted(min(each.seconds, seconds) for each in rows if each.solved)
        steps = "".join(f"H{_WIDTH * time / seconds:.1f}v{-_HEIGHT / count:.2f}" for time in times)
        parts.append(f'<path d="M0 {_HEIGHT}{steps}H{_WIDTH}" fill="none" stroke="{_COLOURS[tool]}" stroke-width="2"/>')
        parts.append(f'<text x="{at * 85}" y="-10" fill="{_COLOURS[tool]}">{tool} {len(times)}</text>')
    return "\n".join(parts)
