"""The memory held by what each worker has started: its tests, its set-up, its agent."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from common.processes import Identity, all_pids, stat_fields

_PAGE_MB = os.sysconf("SC_PAGE_SIZE") / (1 << 20)


class Family(NamedTuple):
    rss_mb: float
    worker: str
    largest: Identity


def rss_mb(pid: int) -> float:
    fields = stat_fields(pid)
    return int(fields[21]) * _PAGE_MB if fields else 0


def families(workers: Mapping[str, int], tier_pid: int) -> list[Family]:
    """The heaviest first. This reads the whole process table, so it is for when work is running."""
    children: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for pid in all_pids() if workers else ():
        if fields := stat_fields(pid):
            children[int(fields[1])].append((int(fields[21]), pid))
    still_workers = {pid for _, pid in children[tier_pid]}
    found = []
    for key, worker_pid in workers.items():
        members = list(children[worker_pid]) if worker_pid in still_workers else []
        for _, pid in members:  # grows while it is walked
            members += children.pop(pid, ())
        if members:
            found.append(Family(sum(pages for pages, _ in members) * _PAGE_MB, key, Identity.of(max(members)[1])))
    return sorted(found, reverse=True)
