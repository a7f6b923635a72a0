"""`quartet doctor`."""

import argparse

from common.errors import QuartetError
from common.home import Home
from quartet.options import add_options, from_arguments
from quartet.terminal import show, show_json

_STYLES = {"ok": "green", "note": "yellow", "failed": "red"}
_OPTIONS = "accept check repo base setup env network sandbox model api_base architect_model context_tokens test_timeout"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, only=tuple(_OPTIONS.split()))


def run(args: argparse.Namespace) -> int:
    from quartet.checkup import Checkup

    checks = []
    for check in Checkup(Home(), from_arguments(args)).run():
        checks.append(check)
        if not args.json:
            indent = "\n" + " " * 20
            show([(f"{check.state:<8}", _STYLES[check.state]), f"{check.name:<12}", check.detail.replace("\n", indent)])
            if check.hint:
                show([(indent[1:] + check.hint, "dim")])
    failed = [check for check in checks if check.state == "failed"]
    if args.json:
        show_json({"ok": not failed, "checks": [check._asdict() for check in checks]})
    if not failed:
        return 0
    error = QuartetError(f"{failed[0].name}: {failed[0].detail}", failed[0].hint)
    error.exit_code = failed[0].exit_code
    raise error
