"""What passes between the Engineer's worker and its actor."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from common.bus.blobs import Blobs
from common.memory.store import Memory
from common.messages.engineer import AttemptEnded
from common.model.types import Prompt
from engineer.jobs import AttemptJob


class Origin(Struct, frozen=True):
    """Names a repository, so that a node can keep its copy from one attempt to the next."""

    name: str
    object_format: str
    shallow: str  # the commits at which a shallow clone's history ends


class Greeting(Struct, frozen=True):
    node: str
    version: str
    commits: tuple[str, ...]  # those that it has, each with all its history


class Parcel(Struct, frozen=True):
    job: AttemptJob
    values: Mapping[str, str]  # of `--env`
    memory: Memory
    blobs: list[bytes]
    refs: dict[str, str]
    pack: bytes


class WindowAsked(Struct, frozen=True, tag=True):
    pass


class ReplyAsked(Struct, frozen=True, tag=True):
    """It names no model, so a node has no say in where a key is sent."""

    prompt: Prompt


class Returned(Struct, frozen=True, tag=True):
    ended: AttemptEnded
    blobs: list[bytes]
    pack: bytes


FromNode = WindowAsked | ReplyAsked | Returned


def contents(blobs: Blobs, digests: Iterable[str]) -> list[bytes]:
    return [data for digest in set(digests) if digest and (data := blobs.get(digest)) is not None]
