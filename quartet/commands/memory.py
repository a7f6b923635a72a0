"""quartet memory: what was learned about a repository."""

import argparse

from common.errors import SetupError
from common.home import Home
from common.memory.store import Entry, Memory, Summary, editing, load, memory_file
from quartet import checkout
from quartet.terminal import note, one_line, show, show_json, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "show", "forget"), nargs="?", default="list")
    parser.add_argument("id", nargs="?", metavar="ID", help="a lesson or procedure, or the period of a summary")
    parser.add_argument("--repo", default=".", metavar="DIR", help="the repository (default: here)")


def run(args: argparse.Namespace) -> int:
    home = Home()
    path = memory_file(home, checkout.find(args.repo).root)
    memory = load(path)
    if args.action == "list":
        _list(memory, as_json=args.json)
        return 0
    found = _find(memory, args.id)
    if args.action == "forget":
        with editing(home, path) as memory:
            if isinstance(found, Entry):
                memory.entries.pop(found.id, None)
                memory.forgotten.add(found.id)
            else:
                memory.summaries.pop(found.period, None)
    if args.json:
        show_json(found)
    elif args.action == "forget":
        note(f"forgot {args.id}")
    elif isinstance(found, Summary):
        show(f"{found.period}: {_counts(found)}", *(f"  {goal}" for goal in found.goals))
    else:
        evidence = [f"  task {each.task}, commit {each.commit[:12]}: {each.what}" for each in found.evidence]
        show(f"{found.label} ({_record(found)})", found.text, "", f"About: {found.about}", "Evidence:", *evidence)
    return 0


def _list(memory: Memory, *, as_json: bool) -> None:
    if as_json:
        show_json({"entries": list(memory.entries.values()), "summaries": list(memory.summaries.values())})
        return
    show(*table([[each.id, each.kind, _record(each), one_line(each.text, 70)] for each in memory.entries.values()]))
    show(*table([[period, "summary", _counts(each)] for period, each in memory.summaries.items()]))
    if not memory.entries and not memory.summaries:
        note("Nothing is remembered about this repository.")


def _find(memory: Memory, prefix: str | None) -> Entry | Summary:
    known: dict[str, Entry | Summary] = {**memory.entries, **memory.summaries}
    matches = [key for key in known if prefix and key.startswith(prefix)]
    if len(matches) != 1:
        cause = f"`{prefix}` is {'ambiguous' if matches else 'not in memory'}" if prefix else "an id is needed"
        raise SetupError(cause, "see `quartet memory list`")
    return known[matches[0]]


def _record(entry: Entry) -> str:
    return "retired" if entry.retired else f"helped {entry.helped}"


def _counts(summary: Summary) -> str:
    endings = ", ".join(f"{count} {state}" for state, count in summary.endings.items())
    return f"{endings}; {summary.attempts} attempts, {summary.tokens:,} tokens"
