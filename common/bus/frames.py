"""The wire protocol: one MessagePack frame for each struct. docs/bus.md describes the exchange."""

from typing import Annotated

from msgspec import Meta, Struct

from common.messages.envelope import Envelope

MAX_FRAME_BYTES = 16 << 20
MAX_BLOB_BYTES = 15 << 20  # from another host
WINDOW = 512  # deliveries that may be on their way to one subscriber

Seq = Annotated[int, Meta(ge=0, lt=1 << 62)]


class Frame(Struct, tag=True, array_like=True):
    pass


class Hello(Frame):
    """Opens every connection. The hub hears nothing before it, so a resend cannot be overtaken."""

    sender: str


class Publish(Frame):
    envelope: Envelope


class Subscribe(Frame):
    after: Seq = 0
    task: str = ""
    types: Annotated[tuple[str, ...], Meta(max_length=200)] = ()  # empty for every journaled type
    # Up to this point, only standing state and the tasks then open are wanted.
    open_at: Seq = 0


class Credit(Frame):
    count: Annotated[int, Meta(ge=0)]


class Bye(Frame):
    pass


class PutBlob(Frame):
    """Only a tier on another host needs this: local ones share the folder."""

    data: bytes


class GetBlob(Frame):
    digest: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Blob(Frame):
    """Answers both. It holds no data after a put, or if the hub has no such blob."""

    digest: str
    data: bytes | None


class Welcome(Frame):
    head: int


class Stranger(Frame):
    """The hub does not know this peer, which should say hello again."""


class Acked(Frame):
    seqs: dict[str, int]  # by message id


class Refused(Frame):
    id: str
    reason: str


class Delivered(Frame):
    envelopes: list[Envelope]
    caught_up: bool


ToHub = Hello | Publish | Subscribe | Credit | Bye | PutBlob | GetBlob
FromHub = Welcome | Stranger | Acked | Refused | Delivered | Blob
