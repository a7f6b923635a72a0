"""What all messages have in common."""

from typing import ClassVar

from msgspec import Struct


class Message(Struct, frozen=True, kw_only=True, tag=True):
    """Stored messages must stay readable: give a new field a default, and rename nothing without a migration."""

    owners: ClassVar[tuple[str, ...]] = ()  # the hub refuses it from any other sender
    journaled: ClassVar[bool] = True

    task: str = ""

    def handle(self) -> str | None:
        """The id that this message brings into being, for the journal's index."""
        return None

    def standing_key(self) -> str | None:
        """For state outside any task: a starting tier is given the latest message of each key."""
        return None
