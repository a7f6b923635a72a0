"""A piece of slow work: it reads the repository or asks a model, and so runs in a process of its own."""

from typing import Literal, NamedTuple

CALLER_PREFIX = "architect/"


class Work(NamedTuple):
    task: str
    kind: Literal["derive", "plan", "show", "edit", "replan"]
    version: str  # changes whenever the answer might, which stops the work in flight and starts it again
    node: str = ""

    @property
    def name(self) -> str:
        return f"{CALLER_PREFIX}{self.kind}/{self.version}"

    @property
    def key(self) -> str:
        """Of its worker, and of the one result that the hub will keep."""
        return f"{self.task}/{self.name}"
