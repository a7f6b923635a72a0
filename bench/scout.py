"""The Scout's speed, dedup cost and idle memory: python -m bench.scout [feeds] [dedup] [idle] [--full]"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import feedparser

from scout import store
from scout.dedup.index import DuplicateIndex
from scout.dedup.rule import Statement
from tests.support.crew import Crew, until
from tests.support.web import Reply, Site, rss

FEEDS, HOSTS, DELAY_S = 200, 20, 0.2
VERBS = ["Fixed", "Added", "Removed", "Improved", "Deprecated", "Renamed"]


def line(rng: random.Random) -> str:
    """Words are drawn with a long tail, so that common ones crowd the index as they do in changelogs."""
    words = ["".join(chr(97 + int(digit)) for digit in str(int(5000 ** rng.random()))) + "ox" for _ in range(6)]
    return f"{rng.choice(VERBS)} the {' '.join(words[:3])} in {' '.join(words[3:])}."


def feeds(folder: Path, full: bool) -> None:
    """The whole command, start-up included, against a loop in a warm process. Each port counts as a host."""
    rng = random.Random(0)
    with ExitStack() as stack:
        sites = [stack.enter_context(Site({"/robots.txt": Reply(status=404, delay_s=DELAY_S)})) for _ in range(HOSTS)]
        urls = []
        for number in range(FEEDS):
            site = sites[number % HOSTS]
            entries = [(f"package{number} 1.{minor}", f"<p>{line(rng)}</p>") for minor in range(5)]
            site.routes[f"/{number}"] = Reply(rss(*entries), delay_s=DELAY_S)
            urls.append(f"{site.url}/{number}")
        started = time.monotonic()
        printed = Crew(folder).ok("scout", "--json", *urls)
        ours_s = time.monotonic() - started
        assert len([json.loads(row) for row in printed.splitlines()]) == 5 * FEEDS
        busiest = max(sum(0 <= b.time - a.time < 1 for b in site.hits) for site in sites for a in site.hits)
        sample = urls if full else urls[:20]
        started = time.monotonic()
        assert all(feedparser.parse(url).entries for url in sample)
        loop_s = (time.monotonic() - started) * FEEDS / len(sample)
    print(f"{FEEDS} feeds on {HOSTS} hosts: {ours_s:.2f} s; at most {busiest} requests a second to a host")
    print(f"feedparser loop: {loop_s:.1f} s (from {len(sample)} feeds); {loop_s / ours_s:.1f} times as long")


def dedup(folder: Path, full: bool) -> None:
    rng = random.Random(0)
    costs = []
    with closing(store.connect(folder / "seen.db")) as db:
        index = DuplicateIndex(db)
        stored = 0
        for size in (10_000, 100_000):
            while stored < size:
                stored += index.place(Statement("", line(rng))).is_new
            db.commit()
            started = time.process_time()
            for text in (line(rng) for _ in range(1000)):
                stored += index.place(Statement("", text)).is_new
                assert not index.place(Statement("", f"* {text} (via Planet)")).is_new
            db.commit()
            costs.append((time.process_time() - started) / 2000)
            print(f"dedup at {size:,} stored: {costs[-1] * 1000:.3f} ms of CPU a Finding")
    print(f"ratio: {costs[1] / costs[0]:.2f}")


def idle(folder: Path, full: bool) -> None:
    """After a poll, so that whatever reading costs has had its chance to stay."""
    crew = Crew(folder)
    with Site({"/": rss("Version 1.0")}) as site:
        crew.ok("watch", "add", site.url, cwd=folder)
        crew.ok("up", "-d")
        try:
            until(lambda: any(event["type"] == "NewsFound" for event in crew.events()))
            pid = crew.status()["processes"]["scout"]["pid"]
            rss_kib = int(subprocess.check_output(["grep", "VmRSS", f"/proc/{pid}/status"]).split()[1])
        finally:
            crew.ok("down")
    print(f"idle Scout: {rss_kib / 1024:.1f} MiB")


def main() -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    parts = [feeds, dedup, idle]
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder), "--full" in sys.argv)


if __name__ == "__main__":
    main()
