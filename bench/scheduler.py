"""CPU time for each node, from a plan's submission to its task's end: `python -m bench.scheduler`.

It covers validation, the fold and every decision, with eight slots. Each node is granted, makes one granted model
call, is proved and lands, and the Architect decides after each of these. There is no bus and no Engineer.
"""

import random
import time
from collections import deque
from collections.abc import Callable

from common.messages.person import PlannedNode
from tests.architect.world import World, asking, ended, landing, node

SHAPES: dict[str, Callable[[int, random.Random], PlannedNode]] = {
    "independent": lambda at, _: node(f"n{at}", files=(f"f{at}.py",)),
    "one chain": lambda at, _: node(f"n{at}", *([f"n{at - 1}"] if at else [])),
    "random, 3 deps": lambda at, rng: node(f"n{at}", *{f"n{rng.randrange(at)}" for _ in range(3 if at else 0)}),
    "all in one file": lambda at, _: node(f"n{at}", files=("f.py",)),
    "2 of 50 files": lambda at, rng: node(f"n{at}", files=(f"f{rng.randrange(50)}.py", f"f{rng.randrange(50)}.py")),
}


def ms_for_each_node(shape: str, size: int) -> float:
    rng, world = random.Random(1), World(slots=8)
    world.journal = deque(maxlen=0)  # the tier keeps no events either
    plan = [SHAPES[shape](at, rng) for at in range(size)]
    started = time.process_time()
    task = world.submit(*plan)
    while not task.ended:
        attempt = next(iter(task.running.values()))
        world.settle(asking(attempt, attempt.id))
        world.reply(task, attempt.id, 150)
        world.settle(ended(attempt, "proved"))
        world.settle(*landing(attempt))
    assert task.state == "done" and len(task.landed) == size
    return (time.process_time() - started) * 1000 / size


def main() -> None:
    print(f"{'ms for each node':<18}{'1,000':>8}{'10,000':>8}")
    for shape in SHAPES:
        best = (min(ms_for_each_node(shape, size) for _ in range(3)) for size in (1000, 10_000))
        print(f"{shape:<18}" + "".join(f"{ms:>8.3f}" for ms in best))


if __name__ == "__main__":
    main()
