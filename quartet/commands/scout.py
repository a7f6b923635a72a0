"""`quartet scout`: Findings from feeds and pages. It needs no running tiers."""

import argparse
from pathlib import Path

from common.errors import QuartetError, SetupError
from common.home import Home
from common.messages.scout import Finding
from quartet.options import check_text, read_stdin
from quartet.terminal import note, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a feed, page, changelog, OPML list or local file; - reads addresses from stdin"
    parser.add_argument("sources", nargs="*", metavar="URL", help=about)
    parser.add_argument("--query", default="", metavar="TEXT", help="rank passages by this; with no URL, ask SearXNG")


def run(args: argparse.Namespace) -> int:
    from common.config import load_config
    from scout.search import search

    home = Home()
    settings = load_config(home).scout
    check_text(args.query, "--query")
    sources = [_url(each) for given in args.sources for each in (read_stdin().split() if given == "-" else [given])]
    if not sources and not (args.query.strip() and settings.searxng):
        raise SetupError(
            "there is nothing to read", f"give a URL; to search, set `searxng` under [scout] in {home.config}"
        )
    findings, errors = search(home, settings, sources, args.query.strip())
    if args.json:
        show_json(*findings)
    else:
        for finding in findings:
            _show(finding)
    if errors and not findings:
        raise QuartetError("\n       ".join(errors), "check the address; the limits are under [scout] in config.toml")
    for error in errors:
        note([("warning:", "yellow"), f" {error}"])
    if not findings:
        note("No passage matches the query." if args.query else "The sources have no entries.")
    return 0


def _show(finding: Finding) -> None:
    show([(finding.claim, "bold")], [(finding.uri, "cyan")], *(f"  | {line}" for line in finding.quote.split("\n")))
    for duplicate in finding.duplicates:
        show([(f"  also at {duplicate.uri}", "dim")])
    show("")


def _url(given: str) -> str:
    """A bad address is left for the search to report, so that it stops no other."""
    check_text(given, "a URL")
    return given if "://" in given else Path(given).expanduser().resolve().as_uri()
