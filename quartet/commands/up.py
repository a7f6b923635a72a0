"""`quartet up`: the supervisor, in the foreground or detached."""

import argparse

from common import launch
from common.errors import SetupError
from common.home import Home
from quartet.terminal import note, show_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-d", "--detach", action="store_true", help="run in the background; return once all is ready")
    parser.add_argument("--jobs", type=int, metavar="N", help="attempts at once, for the whole machine")


def run(args: argparse.Namespace) -> int:
    from common.config import load_config

    home = Home()
    if args.jobs is not None and args.jobs < 1:
        raise SetupError(f"--jobs must be at least 1, not {args.jobs}", "give a positive number")
    load_config(home)
    was_up = launch.hold(home)
    if was_up and args.jobs:
        raise SetupError("the tiers are already up, so --jobs cannot take effect", "run `quartet down` first")
    if not args.detach:
        if not was_up:
            note(f"Quartet is starting, and logs to {home.root / 'logs'}. Ctrl-C stops it and keeps open tasks.")
        launch.run_foreground(home, args.jobs)
    launch.start(home, transient=False, jobs=args.jobs)
    if args.json:
        show_json({"processes": launch.processes(home)})
    note("Quartet was already up." if was_up else "Quartet is up. `quartet down` stops it.")
    return 0
