"""`quartet run`."""

import argparse
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from common import launch
from common.errors import QuartetError, SetupError
from common.home import Home
from quartet import control, tasks
from quartet.cli import INTERRUPTED
from quartet.commands.submit import add_arguments, announce
from quartet.drafting import prepare
from quartet.options import from_arguments
from quartet.terminal import complain, note

__all__ = ["add_arguments", "run"]

_CANCEL_PATIENCE_S = 10


def run(args: argparse.Namespace) -> int:
    # A shell starts a background job with SIGINT ignored, and timeout(1) sends SIGTERM. Both mean "stop this".
    _on_interrupt(signal.default_int_handler)
    home = Home()
    draft = prepare(home, from_arguments(args))
    try:
        launch.start(home, transient=True, wait=False)
        announce(draft)
        with _interrupt_deferred():
            control.submit(home, draft.task, draft.spec)
        note([("task ", "dim"), (draft.task, "bold"), (f" in {draft.spec.toolchain.repo}", "dim")])
        from quartet.attend import attend

        return attend(home, draft.task, as_json=args.json)
    except KeyboardInterrupt:
        _cancel(home, draft.task, as_json=args.json)
        return INTERRUPTED


def _on_interrupt(handler: Callable[[int, FrameType | None], object] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """A task on its way to the journal cannot be cancelled yet, so a first Ctrl-C waits until it is there."""
    heard = []

    def hear(number: int, _frame: FrameType | None) -> None:
        heard.append(number)
        _on_interrupt(signal.default_int_handler)

    _on_interrupt(hear)
    try:
        yield
    finally:
        _on_interrupt(signal.default_int_handler)
        if heard:
            raise KeyboardInterrupt


def _cancel(home: Home, task_id: str, *, as_json: bool) -> None:
    _on_interrupt(signal.SIG_IGN)  # a second Ctrl-C must not leave the task running
    from quartet.attend import report
    from quartet.follow import Follower

    try:
        control.send(home, tasks.find(home, task_id), "cancel")
    except SetupError:  # it was not submitted yet, or has just ended
        return
    except QuartetError as error:
        complain(
            f"task {task_id} was not cancelled: {error.message}", f"`quartet up -d`, then `quartet cancel {task_id}`"
        )
        return
    _on_interrupt(signal.default_int_handler)
    with Follower(home, task_id) as follower:
        task = follower.until_ended(_CANCEL_PATIENCE_S)
    if task.ended:
        report(tasks.Target(task, task), as_json=as_json)
