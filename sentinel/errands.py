"""Work that could block or import much runs in a forked child, so that the Sentinel stays small and awake."""

import signal
from collections.abc import Callable
from functools import partial

from common.children import Workers

Work = Callable[[], object]


class Errands:
    def __init__(self) -> None:
        self._workers = Workers()
        self._wanted: dict[str, Work] = {}
        self._awaited: set[str] = set()
        self._done: set[str] = set()

    def __contains__(self, key: str) -> bool:
        return key in self._wanted

    def pidfds(self) -> list[int]:
        return self._workers.pidfds()

    def send(self, key: str, work: Work) -> None:
        """Run it to its end, unless an errand with this key is still out."""
        self._wanted.setdefault(key, partial(_run, work))

    def finished(self, key: str, work: Work) -> bool:
        """As `send`, for one whose end is news: True once, when it has ended."""
        if key in self._done:
            self._done.remove(key)
            return True
        self._awaited.add(key)
        self.send(key, work)
        return False

    def cancel(self, key: str) -> None:
        self._wanted.pop(key, None)
        self._awaited.discard(key)
        self._done.discard(key)

    def cancel_all(self, *, but: str | None = None) -> None:
        for key in list(self._wanted):
            if but is None or not key.startswith(but):
                self.cancel(key)
        self.sync()

    def sync(self) -> bool:
        """Start and collect the children. Returns whether any errand has ended."""
        if not self._wanted and not self._workers.pidfds():
            return False
        try:
            self._workers.sync(self._wanted)
        except OSError:  # no memory or no pids for a fork: the next turn tries again
            return False
        ended = self._wanted.keys() - self._workers.pids().keys()
        self._done |= ended & self._awaited
        self._awaited -= ended
        if ended:
            self._wanted = {key: work for key, work in self._wanted.items() if key not in ended}
            self._workers.sync(self._wanted)  # forgets their keys, so that they can be sent again
        return bool(ended)


def _run(work: Work) -> None:
    # The Sentinel's wake-up pipe is closed here, and its number may come to name some other file.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    work()
