"""`quartet apply`."""

import argparse

from common.errors import SetupError
from common.git import resolve
from common.home import Home
from quartet import checkout, tasks
from quartet.applying import apply
from quartet.terminal import note, show, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a task that has ended with proved work")
    parser.add_argument("--repo", metavar="DIR", help="another worktree of that repository (default: the task's own)")


def run(args: argparse.Namespace) -> int:
    task = tasks.find_whole(Home(), args.id, "apply")
    if not task.ended:
        raise SetupError(f"task {task.id} is still {task.state}", f"`quartet wait {task.id}` waits for its end")
    root = checkout.find(args.repo or task.spec.toolchain.repo).root
    if resolve(root, task.tip) is None:
        raise SetupError(f"{root} does not have the task's commits", f"fetch the branch {task.spec.branch} first")
    written = apply(task, root)
    if args.json:
        show_json({"id": task.id, "repo": str(root), "files": written})
    else:
        show(*written)
    note(f"Applied to {root}; nothing is staged or committed." if written else f"{root} already holds this result.")
    if task.state != "done":
        note([(f"The task ended {task.state}, so this is only the part that was proved.", "yellow")])
    return 0
