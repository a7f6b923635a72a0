"""The envelope that carries a message, and the table of message types."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from common.messages import architect, calls, engineer, person, scout, sentinel
from common.messages.base import Message

VERSION = 1

TYPES: dict[str, type[Message]] = {
    name: kind
    for module in (person, scout, architect, engineer, calls, sentinel)
    for name, kind in vars(module).items()
    # A class with subclasses only groups them, and is never sent.
    if isinstance(kind, type) and issubclass(kind, Message) and not kind.__subclasses__()
}


class Envelope(Struct, array_like=True):
    """A message as it travels and is stored. The hub fills in `sender`, `seq` and `time`."""

    version: int
    id: str
    cause: str
    address: str  # the task that it concerns
    type: str
    body: bytes  # JSON
    sender: str = ""
    seq: int = 0  # stays 0 if it is not journaled
    time: float = 0

    def open(self) -> "Event":
        body = msgspec.json.decode(self.body, type=TYPES[self.type])
        return Event(self.seq, self.time, self.sender, self.id, self.cause, body)

    def as_json(self) -> dict[str, Any]:
        header = {name: getattr(self, name) for name in ("seq", "time", "sender", "type", "id", "cause")}
        return {**header, "task": self.address, "body": Raw(self.body)}


class Event(Struct, frozen=True):
    seq: int
    time: float
    sender: str
    id: str
    cause: str
    body: Message


def seal(message: Message, message_id: str, cause: str = "") -> Envelope:
    return Envelope(VERSION, message_id, cause, message.task, type(message).__name__, msgspec.json.encode(message))
