"""`quartet completion`."""

import argparse
from pathlib import Path

from common.home import Home
from quartet.terminal import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the script's first line says where to put it")
    parser.add_argument("--words", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("typed", nargs="*", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    if args.words:
        from quartet.completion import candidates

        show(*(f"{word}\t{about}".rstrip() for word, about in candidates(Home(), args.typed).items()))
    else:
        show((Path(__file__).parent.parent / "shells" / f"quartet.{args.shell}").read_text("utf-8").rstrip())
    return 0
