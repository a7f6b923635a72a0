"""`quartet logs`."""

import argparse
import time
from typing import Any

from common.home import Home
from quartet import tasks
from quartet.commands.verbs import ID_HELP
from quartet.logbook import entries
from quartet.terminal import Line, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ID_HELP)
    parser.add_argument("--short", action="store_true", help="one line for each event, with no prompts or output")


def run(args: argparse.Namespace) -> int:
    home = Home()
    for entry in entries(home, tasks.find(home, args.id)):
        if args.json:
            show_json(entry)
        else:
            show(_heading(entry), *([] if args.short else _body(entry)))
    return 0


def _heading(entry: dict[str, Any]) -> Line:
    clock = time.strftime("%H:%M:%S ", time.localtime(entry["time"]))
    return [(clock, "dim"), (f"{entry['sender']:<10}", "bold"), entry["text"].replace("\n", "\n    ")]


def _body(entry: dict[str, Any]) -> list[Line]:
    blocks = {label: ", ".join(entry.get(label.replace(" ", "_"), ())) for label in ("packed", "left out")}
    lines: list[Line] = [
        [(f"  {label}: ", "cyan"), text or "nothing"] for label, text in blocks.items() if any(blocks.values())
    ]
    texts = [(f"prompt, {turn['role']}", turn["content"]) for turn in entry.get("prompt", ())]
    if "reply" in entry:
        texts.append(("reply, cut off" if entry["finish"] == "length" else "reply", entry["reply"]))
    texts += [(label, entry[label]) for label in ("output", "feedback") if entry.get(label)]
    for label, text in texts:
        # Indented, so that no model or test can write a line that passes for one of the log's own.
        lines += [[(f"  {label}:", "cyan")], *(f"    {line}".rstrip() for line in text.rstrip().split("\n"))]
    return [*lines, ""] if lines else []
