"""Small quantities and states, as a person reads them."""

from common.state.task import Task
from quartet.terminal import Piece

_STYLES = {
    "done": "green",
    "running": "cyan",
    "planning": "cyan",
    "failed": "red",
    **dict.fromkeys(("partial", "blocked", "awaiting_approval", "paused"), "yellow"),
}


def state(name: str) -> Piece:
    return name, _STYLES.get(name, "dim")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{int(seconds)} s"
    minutes, rest = divmod(int(seconds), 60)
    text = f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
    return text.removesuffix(" 0 s").removesuffix(" 0 min")


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def spend(task: Task) -> str:
    return f"{count(task.tokens, 'token')}, {dollars(task.cost_usd)}"


def some(names: tuple[str, ...] | list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
