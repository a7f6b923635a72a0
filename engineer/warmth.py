"""Loads what attempts need once, in the process that forks them, while the first tests are already running."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module

from common.errors import QuartetError
from common.state.task import Task

_PRELOADED = ("common.model.client", "engineer.editors.choose", "common.gate.check")


class Warmth:
    def __init__(self) -> None:
        self._cold = list(_PRELOADED)
        self._warmed: set[str] = set()

    @property
    def ready(self) -> bool:
        return not self._cold

    def step(self, tasks: Iterable[Task]) -> bool:
        """Load one more part, so that the bus is read in between. Returns whether it did."""
        if self._cold:
            import_module(self._cold.pop(0)).preload()
            import_module("engineer.attempt")
            return True
        active = {task.id: task for task in tasks if task.active}
        for task_id in active.keys() - self._warmed:
            spec = active[task_id].spec
            with suppress(QuartetError):  # the attempt meets the same error, and reports it
                import_module("engineer.editors.choose").warm(spec.edit_format)
                import_module("common.model.client").preload(spec.model)
        self._warmed = set(active)
        return False
