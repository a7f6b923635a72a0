"""`quartet down`: stop everything, and keep the open tasks for the next `up`."""

import argparse

from common import launch
from common.home import Home
from quartet.terminal import note, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    home = Home()
    was_up = launch.is_up(home) or bool(launch.processes(home))
    launch.stop(home)
    if args.json:
        show_json({"processes": launch.processes(home)})
    note("Quartet is down." if was_up else "Quartet was not running.")
    return 0
