"""`quartet run`."""

import argparse
import signal
from contextlib import suppress

from common import launch
from common.errors import SetupError
from common.home import Home
from quartet import control, tasks
from quartet.cli import INTERRUPTED
from quartet.commands.submit import add_arguments, announce
from quartet.drafting import prepare
from quartet.options import from_arguments
from quartet.terminal import note

__all__ = ["add_arguments", "run"]

_CANCEL_PATIENCE_S = 10


def run(args: argparse.Namespace) -> int:
    # A shell starts a background job with SIGINT ignored, and timeout(1) sends SIGTERM. Both mean "stop this".
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    home = Home()
    draft = prepare(home, from_arguments(args))
    try:
        launch.start(home, transient=True, wait=False)
        announce(draft)
        control.submit(home, draft.task, draft.spec)
        note([("task ", "dim"), (draft.task, "bold"), (f" in {draft.spec.toolchain.repo}", "dim")])
        from quartet.attend import attend

        return attend(home, draft.task, as_json=args.json)
    except KeyboardInterrupt:
        _cancel(home, draft.task, as_json=args.json)
        return INTERRUPTED


def _cancel(home: Home, task_id: str, *, as_json: bool) -> None:
    from quartet.attend import report
    from quartet.follow import Follower

    # It may not have been submitted yet, or may have just ended.
    with suppress(SetupError):
        # A second Ctrl-C must not leave the task running.
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        control.send(home, tasks.find(home, task_id), "cancel")
        signal.signal(signal.SIGINT, previous)
        with Follower(home, task_id) as follower:
            task = follower.until_ended(_CANCEL_PATIENCE_S)
        if task.ended:
            report(tasks.Target(task, task), as_json=as_json)
