"""How suspect each line is: run by the failing tests, and by few of those that pass (the Ochiai measure)."""

import math
import time
from collections import Counter, defaultdict
from functools import partial

from common.runs import Suspicion
from engineer.proving.claim import Claim
from engineer.running.reports import Run
from engineer.running.rig import Rig

Place = tuple[str, int]  # a path and a line

# These bound the cost of the runs, which are made once for all the samples at a node.
_PASSING_TESTS = 400
_SLOW_S, _WAIT_S = 20, 10


def suspicion(rig: Rig, claim: Claim, base: str, commit: str, first: bool) -> Suspicion:
    """Empty where the runner's lines cannot be followed."""
    test = partial(rig.test, commit, baseline=commit == base)
    before = test(claim.accept)
    if before.runner not in ("pytest", "unittest") or before.duration_s > _SLOW_S:
        return {}
    own = test(claim.accept, lines=True)
    failing = {failure.test for failure in claim.failures(own)}
    passing = _ran(own, own.having("passed"))
    suite = _check_at(rig, base, claim.check, first) if failing and claim.check not in ("", claim.accept) else None
    if suite and (chosen := _worth_following(suite, {own.files.get(each, "") for each in failing})):
        others = test(claim.check, only=chosen, lines=True)
        passing |= _ran(others, others.having("passed"))
    failed = Counter(place for places in _ran(own, failing).values() for place in places)
    passed = Counter(place for places in passing.values() for place in places if place in failed)
    scores: Suspicion = defaultdict(dict)
    for (path, line), count in failed.items():
        scores[path][line] = count / math.sqrt(len(failing) * (count + passed[path, line]))
    return dict(scores)


def _check_at(rig: Rig, base: str, check: str, first: bool) -> Run | None:
    """Another process is running it. The first sample waits a little: a large suite may take longer than the repair."""
    deadline = time.monotonic() + _WAIT_S * first
    while not (run := rig.remembered(base, check)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return run


def _worth_following(suite: Run, files: set[str]) -> list[str]:
    """The tests beside the failing ones come first. A slow suite gives only those, and only pytest can be narrowed."""
    quick = suite.duration_s <= _SLOW_S
    if not (suite.runner == "pytest" or (quick and suite.runner == "unittest")):
        return []
    green = [test for test, result in suite.results.items() if result == "passed"]
    near = [test for test in green if suite.files.get(test) in files]
    return list(dict.fromkeys([*near, *(green if quick else ())]))[:_PASSING_TESTS]


def _ran(run: Run, tests: set[str]) -> dict[str, set[Place]]:
    places: dict[str, set[Place]] = defaultdict(set)
    for test, lines in run.lines:
        if test in tests:
            places[test].update((path, line) for path, numbers in lines.items() for line in numbers)
    return places
