"""`quartet pr`."""

import argparse
import sys
from typing import TYPE_CHECKING

from common.errors import QuartetError, SetupError
from common.git import resolve
from common.home import Home
from quartet import tasks
from quartet.display import words
from quartet.terminal import note, show, show_json

if TYPE_CHECKING:
    from quartet.publishing import Publication

_COMMITS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a task that has ended with proved work")
    parser.add_argument("--push", action="store_true", help="approve the push and the pull request, with no question")
    parser.add_argument("--with-snapshot", action="store_true", help="let --push publish your uncommitted work too")
    parser.add_argument("--dry-run", action="store_true", help="print the pull request, and publish nothing")
    parser.add_argument("--remote", default="origin", metavar="NAME", help="where the branch goes (default: origin)")
    parser.add_argument("--into", metavar="OWNER/NAME", help="the repository to ask (default: the remote's)")
    parser.add_argument("--base", metavar="BRANCH", help="the branch to merge into (default: its default branch)")


def run(args: argparse.Namespace) -> int:
    from quartet import publishing, pull_text

    task = tasks.find_whole(Home(), args.id, "pr")
    plan = publishing.survey(task, args.remote, args.into, args.base)
    facts = {"id": task.id, "branch": task.spec.branch, "tip": task.tip, "repository": str(plan.into)}
    if args.dry_run:
        _describe(plan)
        title, body = pull_text.title(task), pull_text.body(task, plan.into)
        if args.json:
            show_json(facts | {"base": plan.base, "title": title, "body": body})
        else:
            show(title, "", body)
        return 0
    pull, created = plan.pull, False
    if pull is None or plan.needs_push:
        _describe(plan)
        _get_approval(plan, args)
        pull, created = publishing.publish(plan)
    note(f"{'Opened' if created else 'The task has'} pull request #{pull['number']} ({pull['state']}).")
    if args.json:
        outcome = {"url": pull["html_url"], "number": pull["number"], "created": created, "pushed": plan.needs_push}
        show_json(facts | {"base": pull["base"]["ref"]} | outcome)
    else:
        show(pull["html_url"])
    return 0


def _describe(plan: "Publication") -> None:
    task, branch = plan.task, plan.task.spec.branch
    if plan.needs_push:
        note(f"Push {words.count(len(task.landed), 'proved commit')} to {branch} on {plan.remote} ({plan.source}).")
    if plan.pull is None:
        kind = "a pull request" if task.state == "done" else f"a draft pull request, as the task ended {task.state},"
        note(f"Open {kind} into {plan.base} of {plan.into}, with the plan, the proofs and the cited quotes.")
    elif plan.needs_push:
        note(f"Update {plan.pull['html_url']}.")
    if resolve(task.spec.toolchain.repo, f"refs/heads/{branch}") not in (task.tip, None):
        _warn(f"your branch {branch} has changed since the task ended; only what was proved is pushed")
    if own := plan.own_commits:
        _warn(f"this also publishes {words.count(len(own), 'earlier commit')}:", *own[:_COMMITS_SHOWN])
    if plan.snapshot:
        _warn("this also publishes a snapshot of your uncommitted work:", *plan.snapshot)


def _warn(text: str, *items: str) -> None:
    note([("warning:", "yellow"), " ", text], *(f"  {item}" for item in items))


def _get_approval(plan: "Publication", args: argparse.Namespace) -> None:
    if args.push and (args.with_snapshot or not plan.snapshot):
        return
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        flags = "--push --with-snapshot" if plan.snapshot else "--push"
        raise SetupError("this needs your approval, so nothing was published", f"run it on a terminal, or add {flags}")
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question approves nothing
    print("Publish? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise QuartetError("nothing was published", f"`quartet pr {plan.task.id} --dry-run` shows the pull request")
