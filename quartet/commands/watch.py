"""`quartet watch`: feeds that the Scout polls on behalf of a repository."""

import argparse
import time
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from common import launch
from common.config import seconds
from common.errors import SetupError
from common.home import Home
from common.ids import derived_id
from common.messages.person import TaskSpec
from common.watches import Watch, Watches
from quartet import checkout
from quartet.options import Options, add_options, check_text, from_arguments
from quartet.terminal import note, show, show_json

# The rest describe one piece of work, which a proposal works out for itself.
_NOT_FOR_PROPOSALS = ("goal", "plan", "kind", "source", "branch", "yes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="add|list|remove", required=True)
    add = actions.add_parser("add", help="watch feeds, or with no URL the repository's dependencies")
    add.add_argument("urls", nargs="*", metavar="URL", help="a feed, changelog, OPML list or local file")
    add.add_argument("--every", default="1h", metavar="TIME", help="how often to poll (default: 1h)")
    add_options(add, only=tuple(name for name in Options.__struct_fields__ if name not in _NOT_FOR_PROPOSALS))
    actions.add_parser("list", help="show each watch and how its last poll went")
    actions.add_parser("remove", help="stop watching").add_argument("name", metavar="ID", help="its id, or its URL")


def run(args: argparse.Namespace) -> int:
    {"add": _add, "list": _list, "remove": _remove}[args.action](Home(), args)
    return 0


def _add(home: Home, args: argparse.Namespace) -> None:
    from quartet.drafting import source_url
    from scout.addresses import SourceError, web_url

    interval_s = seconds(args.every, "--every")
    for url in args.urls:
        check_text(url, "a URL")
    sources = tuple(dict.fromkeys(source_url(url) for url in args.urls))
    try:
        for url in sources:
            if not url.startswith("file://"):
                web_url(url)
    except SourceError as error:
        raise SetupError(str(error), "give a plain http or https address") from None
    template = _template(home, args)
    watch_id = derived_id(template and template.toolchain.repo, sorted(sources))
    watch = Watch(id=watch_id, sources=sources, interval_s=interval_s, template=template, base=args.base or "HEAD")
    Watches(home).add(watch)
    if args.json:
        show_json(_as_json(home, watch))
    else:
        show(watch.id)
    if not template:
        note("This is not a repository, so nothing will be proposed. Findings appear in `quartet tap`.")
    if not launch.is_up(home):
        note("Polling starts with `quartet up -d`.")


def _template(home: Home, args: argparse.Namespace) -> TaskSpec | None:
    from common.manifests import declared
    from quartet.drafting import prepare

    options = from_arguments(args)
    try:
        root = checkout.find(options.repo).root
    except SetupError:
        if args.urls and options == Options():
            return None
        raise
    if not args.urls and not declared(root):
        raise SetupError(f"{root} declares no Python dependencies", "name a feed: quartet watch add URL")
    # The acceptance in quartet.toml is for the user's own tasks, and is green when news arrives.
    return replace(prepare(home, options, template=True).spec, accept=options.accept or "")


def _list(home: Home, args: argparse.Namespace) -> None:
    rows = [_as_json(home, watch) for watch in Watches(home).all()]
    if args.json:
        show_json(*rows)
        return
    for row in rows:
        what = ", ".join(row["sources"]) or "the dependencies"
        polled = f"last at {time.ctime(row['polled_at'])}" if row["polled_at"] else "not polled yet"
        show([(row["id"], "bold"), f"  {what}", f" for {row['repo']}" if row["repo"] else ""])
        show([(f"  every {row['interval_s']:g} s; {polled}; sources read: {len(row['read'])}", "dim")])
        for error in row["errors"]:
            show([(f"  {error}", "yellow")])
    if not rows:
        note("Nothing is watched. `quartet watch add` watches this repository's dependencies.")


def _remove(home: Home, args: argparse.Namespace) -> None:
    watches = Watches(home)
    names = {args.name, Path(args.name).resolve().as_uri()}
    found = [each for each in watches.all() if each.id.startswith(args.name or "?") or names & set(each.sources)]
    if len(found) != 1:
        problem = f"{len(found)} watches match" if found else "no watch matches"
        raise SetupError(f"{problem} {args.name}", "`quartet watch list` shows their ids")
    if args.json:
        show_json(_as_json(home, found[0]))
    watches.remove(found[0])
    note(f"Removed the watch {found[0].id}.")


def _as_json(home: Home, watch: Watch) -> dict[str, Any]:
    poll = Watches(home).last_poll(watch)
    return {
        "id": watch.id,
        "repo": watch.repo,
        "sources": watch.sources,
        "interval_s": watch.interval_s,
        "polled_at": poll.time or None,
        "read": poll.read,
        "errors": poll.errors,
    }
