"""`quartet gc`: free disk space, whether the tiers are up or down."""

import argparse

from common.errors import SetupError
from common.home import Home
from quartet.terminal import note, show, show_json

_MB = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep-days", type=float, metavar="N", help="drop the logs and refs of tasks that ended over N days ago (30)"
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be freed")


def run(args: argparse.Namespace) -> int:
    from common.config import load_config
    from common.disk import sweep

    home = Home()
    config = load_config(home)
    keep_days = config.sentinel.keep_days if args.keep_days is None else args.keep_days
    if not keep_days >= 0:
        raise SetupError(f"--keep-days must be 0 or more, not {keep_days}", "give a number of days")
    quota_bytes = config.disk_quota_mb * _MB
    swept = sweep(home, quota_bytes, keep_s=keep_days * 86400, all_caches=True, dry_run=args.dry_run)
    if args.json:
        show_json(vars(swept) | {"quota_bytes": quota_bytes, "dry_run": args.dry_run})
    else:
        freed = f"{'Would free' if args.dry_run else 'Freed'} {swept.freed_bytes / _MB:.1f} MB and {swept.refs} refs"
        show(f"{freed}, leaving {swept.used_bytes / _MB:.1f} MB of the {config.disk_quota_mb} MB quota in use.")
    if swept.used_bytes > quota_bytes:
        note("The rest is the journal and what open tasks need. Raise disk_quota_mb, or end some tasks.")
    return 0
