"""`quartet chat`."""

import argparse

from common.config import load_config
from common.home import Home
from quartet.options import Options, add_options, from_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The options hold for each task that the conversation starts."
    add_options(parser, only=tuple(set(Options.__struct_fields__) - {"goal", "plan", "branch"}))


def run(args: argparse.Namespace) -> int:
    from quartet.chat.conversation import Conversation
    from quartet.chat.screen import Screen

    home = Home()
    load_config(home)
    Screen(Conversation(home, from_arguments(args))).run()
    return 0
