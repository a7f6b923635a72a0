"""quartet gate: the syntax gate on any commits."""

import argparse
import os

from common.errors import SetupError
from common.gate.rules import WAIVABLE
from common.git import GitError, git, resolve
from quartet import checkout
from quartet.terminal import note, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("range", metavar="BASE..HEAD", help="with three dots, start from the common ancestor")
    parser.add_argument("--repo", default=".", metavar="DIR", help="the repository (default: here)")
    parser.add_argument("--spec", metavar="TEXT", help="what the change is meant to do (default: its commit messages)")
    parser.add_argument(
        "--allow", action="append", default=[], choices=sorted(WAIVABLE), metavar="RULE", help="waive a rule"
    )


def run(args: argparse.Namespace) -> int:
    from common.gate.commits import check_commits
    from common.gate.environment import search_path

    repo = checkout.find(args.repo).root
    base, head = _commits(str(repo), args.range)
    spec = git(repo, "log", "--format=%B", f"{base}..{head}", "--") if args.spec is None else args.spec
    found = check_commits(repo, base, head, spec=spec, search_path=search_path(repo, os.environ), allow=args.allow)
    show_json(*found)
    if not args.json:
        note(f"refused: {', '.join(sorted({violation.rule for violation in found}))}" if found else "nothing refused")
    return int(bool(found))


def _commits(repo: str, text: str) -> tuple[str, str]:
    first, dots, last = text.partition("..." if "..." in text else "..")
    if not dots:
        raise SetupError(f"{text!r} is not a range of commits", "write it as BASE..HEAD, for example main..HEAD")
    base, head = (resolve(repo, name or "HEAD") for name in (first, last))
    if base is None or head is None:
        name = first if base is None else last
        raise SetupError(f"there is no commit {name!r}", "check the name; a shallow clone may need `git fetch`")
    try:
        return (git(repo, "merge-base", base, head) if dots == "..." else base), head
    except GitError:
        raise SetupError(f"{first} and {last} have no common ancestor", "compare them with two dots") from None
