"""What a client that stays running sends from several threads: the web page and the MCP server."""

import threading
from collections.abc import Callable
from typing import Any

from common import launch
from common.errors import SetupError
from common.home import Home
from common.state.views import task_json
from quartet import control, drafting, tasks
from quartet.options import Options, check_text

# A process has one hold on the tiers. And what a verb has checked must still be so when it is sent.
_sending = threading.Lock()


def prepare(home: Home, options: Options) -> drafting.Draft:
    if options.plan == "-":
        raise SetupError("the plan cannot come from stdin here", "give the path of a plan file")
    return drafting.prepare(home, options)


def submit(home: Home, draft: drafting.Draft) -> dict[str, Any]:
    """Starts the tiers if they are down, as `run` does. They then leave with the last open task."""
    with _sending:
        try:
            launch.start(home, transient=True, wait=False)
            control.submit(home, draft.task, draft.spec)
        finally:
            launch.release(home)
    return task_json(tasks.find(home, draft.task).task) | {"warnings": draft.warnings}


def send(home: Home, given_id: str, verb: str, text: str, check: Callable[[tasks.Target], None]) -> str:
    """`check` may refuse the verb, by raising."""
    check_text(text, "the text")
    with _sending:
        check(target := tasks.find(home, given_id))
        return control.send(home, target, verb, text)
