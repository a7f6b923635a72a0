"""How often the gate refuses real releases, how many planted faults it catches, and how long it takes.

python -m bench.gate [--full] [--held-out] [--verbose] [LIBRARY...]
"""

import argparse
import os
import random
import statistics
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from bench.gate_faults import PLANTERS
from bench.gate_releases import HELD_OUT, TUNED, Release, fetch, site_packages
from common.gate.check import check, preload
from common.gate.paths import is_test_path


def refusals(old: Release, new: Release, site: Path, verbose: bool) -> Counter[str]:
    """The change between two releases, with the lines that the changelog gained as its spec, and with no spec."""
    changes = {
        path: new.files.get(path) for path in old.files | new.files if old.files.get(path) != new.files.get(path)
    }
    counts = Counter(files=len(changes), python=sum(path.endswith(".py") for path in changes))
    for label, spec in (("changelog", new.notes_since(old)), ("no spec", "")):
        found = check(old.root, changes, spec=spec, tracked=old.files, search_path=[site])
        counts[label] = len({violation.path for violation in found})
        for violation in found if verbose else ():
            print(f"  [{label}] {new.root.name} {violation}")
    return counts


def catches(release: Release, site: Path, count: int, verbose: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    paths = [p for p in sorted(release.files) if p.endswith(".py") and release.is_library(p) and not is_test_path(p)]
    for kind, plant in PLANTERS.items():
        rng = random.Random(f"{release.root.name} {kind}")
        for _ in range(count * 20):
            path = rng.choice(paths)
            if counts[kind] < count and (planted := plant(release.files[path].decode(), rng)):
                changes = {path: planted.text.encode()}
                found = check(release.root, changes, spec="Fix the bug.", tracked=release.files, search_path=[site])
                counts.update({kind: 1, f"{kind} caught": bool(found)})
                if verbose and not found:
                    print(f"  missed {kind} in {release.root.name}/{path}: {planted.note}")
    return counts


def cpu_after_fork_s(root: Path, path: str, text: bytes, site: Path) -> float:
    costs = []
    for _ in range(5):
        if (pid := os.fork()) == 0:
            os._exit(len(check(root, {path: text}, tracked=[path], search_path=[site])))
        usage = os.wait4(pid, 0)[2]
        costs.append(usage.ru_utime + usage.ru_stime)
    return statistics.median(costs)


def latency(site: Path) -> None:
    click = fetch("click", "8.1.7")
    for path in ("src/click/globals.py", "src/click/types.py", "src/click/core.py"):
        old = click.files[path]
        new = old + b"\n\ndef here():\n    import os\n\n    return os.path.abspath(os.getcwd())\n"
        lines = old.count(b"\n")
        print(f"edit of a {lines}-line file: {cpu_after_fork_s(click.root, path, new, site) * 1000:.0f} ms of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*")
    parser.add_argument("--full", action="store_true", help="every pinned release, and more planted faults")
    parser.add_argument("--held-out", action="store_true", help="libraries that the rules were not developed on")
    parser.add_argument("--verbose", action="store_true", help="list each refusal and each miss")
    parser.add_argument("--plant", type=int, help="faults of each kind in each library")
    options = parser.parse_args()
    started = time.process_time()
    site = site_packages()
    preload()
    latency(site)
    total: Counter[str] = Counter()
    planted = options.plant if options.plant is not None else 25 if options.full else 4
    print(f"{'library':14}{'changed':>8}{'python':>8}{'refused: changelog':>20}{'no spec':>9}")
    for name, versions in (HELD_OUT if options.held_out else TUNED).items():
        if options.libraries and name not in options.libraries:
            continue
        releases = [fetch(name, version) for version in versions.split()[0 if options.full else -2 :]]
        counts = catches(releases[-1], site, planted, options.verbose)
        for old, new in pairwise(releases):
            counts += refusals(old, new, site, options.verbose)
        print(f"{name:14}{counts['files']:8}{counts['python']:8}{counts['changelog']:20}{counts['no spec']:9}")
        total += counts
    for label in ("changelog", "no spec"):
        print(f"refused, {label}: {total[label]} of {total['files']} files, {total[label] / total['files']:.2%}")
    for kind in PLANTERS if planted else ():
        print(
            f"caught, {kind}: {total[f'{kind} caught']} of {total[kind]}, {total[f'{kind} caught'] / total[kind]:.1%}"
        )
    print(f"{time.process_time() - started:.0f} s of CPU")


if __name__ == "__main__":
    main()
