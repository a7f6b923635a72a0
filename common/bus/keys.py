"""The CURVE keys of a bus that spans hosts: the hub's allow-list, and another host's link to the hub."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from common.errors import SetupError
from common.home import Home

T = TypeVar("T")
OBSERVER = "observer"  # a sender name that any listed key may use; it owns no journaled message
ALLOW_LIST, LINK = "allowed.json", "link.json"


class Member(Struct, frozen=True):
    public_key: str
    senders: tuple[str, ...]


class AllowList(Struct, frozen=True):
    """On the hub's host."""

    listen: str
    address: str  # as the other hosts dial it
    public_key: str
    secret_key: str
    members: dict[str, Member] = {}


class Link(Struct, frozen=True, forbid_unknown_fields=True):
    """On another host."""

    address: str
    hub_key: str
    public_key: str
    secret_key: str
    senders: tuple[str, ...]


def allow_list(home: Home) -> AllowList | None:
    return _read(home, ALLOW_LIST, AllowList)


def link(home: Home) -> Link | None:
    return _read(home, LINK, Link)


def _read(home: Home, name: str, kind: type[T]) -> T | None:
    path = home.root / "keys" / name
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise SetupError(f"{path} is damaged: {error}", "delete it, and make it again with `quartet keys`") from None
