"""The table and the plot of a run."""

from collections import defaultdict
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


def grouped(results: list[Result]) -> dict[str, dict[str, list[Result]]]:
    """By suite and tool. Only tasks that every tool of the suite has run are counted, so that the rows compare."""
    groups: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for each in results:
        groups[each.suite][each.tool].append(each)
    for tools in groups.values():
        shared = set.intersection(*({each.task for each in rows} for rows in tools.values()))
        for rows in tools.values():
            rows[:] = [each for each in rows if each.task in shared]
    return groups


def table(results: list[Result]) -> str:
    lines = [
        "| Suite | Tool | Tasks | Solved | Said done | False done | Done but refuted | Tokens per solved | Calls |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    for suite, tools in grouped(results).items():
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
    """For each suite, how many tasks each tool had solved within a given time."""
    groups = grouped(results)
    panels = [
        f'<g transform="translate({_MARGIN + at * (_WIDTH + 2 * _MARGIN)},{_MARGIN})">'
        f"{_panel(suite, tools, seconds)}</g>"
        for at, (suite, tools) in enumerate(groups.items())
    ]
    size = f'width="{len(groups) * (_WIDTH + 2 * _MARGIN)}" height="{_HEIGHT + 2 * _MARGIN}"'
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
