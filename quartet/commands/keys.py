"""`quartet keys`: let tiers on other hosts join this hub, or join this host to another's."""

import argparse
import re
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from common import launch
from common.bus import keys
from common.bus.blobs import write_atomically
from common.errors import SetupError
from common.home import Home
from common.processes import TIERS
from quartet.terminal import note, show, show_json

_ADDRESS = re.compile(r"tcp://(\[[0-9a-fA-F:]+\]|[\w.*-]+):(\d{1,5})", re.ASCII)
_KEY = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")
_MAX_TICKET_BYTES = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="add|list|remove|join|leave")
    add = actions.add_parser("add", help="on the hub's host: list a new key, and print its ticket, which is a secret")
    add.add_argument("name", help="a name for the other host")
    add.add_argument("--tier", action="append", choices=TIERS, required=True, help="a tier that moves to that host")
    add.add_argument("--address", metavar="tcp://HOST:PORT", help="where others reach this hub; needed the first time")
    add.add_argument("--listen", metavar="tcp://IP:PORT", help="where the hub listens, if not at that address")
    actions.add_parser("list", help="show the listed keys, or the hub that this host has joined")
    actions.add_parser("remove", help="take a key off the list").add_argument("name")
    actions.add_parser("join", help="on the other host: install a ticket").add_argument("ticket", help="a file, or -")
    actions.add_parser("leave", help="on the other host: forget the ticket")


def run(args: argparse.Namespace) -> int:
    home = Home()
    {"add": _add, "list": _list, "remove": _remove, "join": _join, "leave": _leave}[args.action](home, args)
    if args.action != "list" and launch.is_up(home):
        note("Which tiers run here changes at the next `quartet down` and `quartet up`.")
    return 0


def _add(home: Home, args: argparse.Namespace) -> None:
    if keys.link(home):
        raise SetupError("this host has joined another's hub", "add keys there, or run `quartet keys leave`")
    allowed = _allow_list(keys.allow_list(home), args.address, args.listen)
    if args.name in allowed.members:
        raise SetupError(f"there is already a key named {args.name}", "remove it first")
    for name, member in allowed.members.items():
        if taken := set(args.tier) & set(member.senders):
            raise SetupError(f"the {taken.pop()} already runs on {name}", "each tier runs on one host")
    (public_key, secret_key), senders = _new_pair(), tuple(dict.fromkeys(args.tier))
    members = allowed.members | {args.name: keys.Member(public_key, senders)}
    _write(home, keys.ALLOW_LIST, replace(allowed, members=members))
    show_json(keys.Link(allowed.address, allowed.public_key, public_key, secret_key, senders))
    note(f"That ticket is a secret. Give it to `quartet keys join` on {args.name}.")


def _allow_list(known: keys.AllowList | None, address: str | None, listen: str | None) -> keys.AllowList:
    if not (address or known):
        raise SetupError("the hub has no address yet", "give one, such as --address tcp://192.168.1.10:7470")
    known = known or keys.AllowList("", "", *_new_pair())
    if address:
        _check_address(address)
    if listen := listen or address:
        _check_address(listen)
        if not re.fullmatch(r"tcp://(\[.*\]|[\d.]+|\*):\d+", listen):
            raise SetupError(f"the hub can listen only on an IP address, not at {listen}", "add --listen tcp://IP:PORT")
    return replace(known, address=address or known.address, listen=listen or known.listen)


def _list(home: Home, args: argparse.Namespace) -> None:
    allowed, link = keys.allow_list(home), keys.link(home)
    members = allowed.members if allowed else {}
    if args.json:
        show_json({"listen": allowed and allowed.listen, "members": members, "joined": link and link.address})
    elif link:
        show(f"This host runs the {' and '.join(link.senders)} for the hub at {link.address}.")
    else:
        show(
            *[f"{name}  {','.join(each.senders)}  {each.public_key}" for name, each in members.items()] or ["No keys."]
        )


def _remove(home: Home, args: argparse.Namespace) -> None:
    if not (allowed := keys.allow_list(home)) or args.name not in allowed.members:
        raise SetupError(f"there is no key named {args.name}", "see `quartet keys list`")
    if members := {name: member for name, member in allowed.members.items() if name != args.name}:
        _write(home, keys.ALLOW_LIST, replace(allowed, members=members))
    else:
        (home.root / "keys" / keys.ALLOW_LIST).unlink()


def _join(home: Home, args: argparse.Namespace) -> None:
    _require_down(home)
    with sys.stdin.buffer if args.ticket == "-" else Path(args.ticket).open("rb") as file:
        data = file.read(_MAX_TICKET_BYTES)
    hint = "use what `quartet keys add` printed on the hub's host, saved as UTF-8"
    try:
        link = msgspec.json.decode(data.decode("utf-8-sig"), type=keys.Link)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SetupError(f"{args.ticket} is not a ticket: {error}", hint) from None
    _check_address(link.address)
    whole = all(_KEY.fullmatch(key) for key in (link.hub_key, link.public_key, link.secret_key))
    if not whole or not link.senders or not set(link.senders) <= set(TIERS):
        raise SetupError(f"the ticket in {args.ticket} is damaged", hint)
    if keys.allow_list(home):
        raise SetupError("this host has a hub that others have joined", "run `quartet keys join` on the other host")
    _write(home, keys.LINK, link)
    note(f"`quartet up` here now runs the {' and '.join(link.senders)} for the hub at {link.address}.")


def _leave(home: Home, args: argparse.Namespace) -> None:
    _require_down(home)
    (home.root / "keys" / keys.LINK).unlink(missing_ok=True)


def _require_down(home: Home) -> None:
    if launch.is_up(home):
        raise SetupError("the tiers are up", "run `quartet down` first")


def _check_address(address: str) -> None:
    if not (match := _ADDRESS.fullmatch(address)) or not 0 < int(match[2]) < 65536:
        raise SetupError(f"{address} is not tcp://HOST:PORT", "write it as tcp://192.168.1.10:7470")


def _new_pair() -> tuple[str, str]:
    import zmq

    public_key, secret_key = zmq.curve_keypair()
    return public_key.decode(), secret_key.decode()


def _write(home: Home, name: str, value: object) -> None:
    path = home.folder("keys") / name
    write_atomically(path, msgspec.json.encode(value))
    path.chmod(0o600)
