"""The hub's speed, and `up` and `status` over a long journal: `python -m bench.hub [--events 1000000]`."""

import argparse
import resource
import statistics
import tempfile
import time
from pathlib import Path

from common.bus.client import Bus
from common.bus.journal import Journal
from common.home import Home
from common.ids import new_id
from common.messages.architect import TaskEnded
from common.messages.envelope import seal
from common.messages.person import Budget, Steered, Submitted, TaskSpec, Toolchain
from common.model.types import ModelSpec
from tests.bus.hubs import HubProcess, steer
from tests.support.crew import Crew

IN_FLIGHT = 512
EVENTS_PER_TASK = 100


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def measure_hub(root, count=50_000):
    hub = HubProcess(root)
    try:
        with Bus(hub.home, "person") as bus:
            trips_s = sorted(timed(lambda: bus.publish(steer(0))) for _ in range(2000))

            def flood():
                for number in range(count):
                    bus.post(steer(number))
                    if bus.unacked >= IN_FLIGHT:
                        bus.flush(leave=IN_FLIGHT // 2)
                bus.flush()

            print(f"durable messages a second  {count / timed(flood):8.0f}")
            print(f"durable round trip, ms     {trips_s[1000] * 1e3:8.2f}  (p99 {trips_s[1980] * 1e3:.2f})")
    finally:
        hub.kill()


def fill(home, events):
    toolchain, budget = Toolchain(repo=str(home.root / "gone"), path=""), Budget(1, 1, 1, 1)
    spec = TaskSpec(goal="Old.", toolchain=toolchain, base="0" * 40, branch="b", model=ModelSpec("a/b"), budget=budget)
    journal = Journal(home, writer=True)
    with journal.transaction():
        for task in (new_id() for _ in range(events // EVENTS_PER_TASK)):
            middle = [Steered(task=task, target=task, text="x" * 100)] * (EVENTS_PER_TASK - 2)
            for message in (Submitted(task=task, spec=spec), *middle, TaskEnded(task=task, state="done", exit_code=0)):
                envelope = seal(message, new_id() + new_id())
                envelope.sender, envelope.time = message.owners[0], time.time()
                journal.append(envelope, message)
    journal.close()


def children_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def start_and_ask(crew):
    try:
        up_s, cpu_before_s = timed(lambda: crew.ok("up", "-d")), children_cpu_s()
        return up_s, timed(crew.status), children_cpu_s() - cpu_before_s
    finally:
        crew.ok("down")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000)
    events = parser.parse_args().events
    with tempfile.TemporaryDirectory() as folder:
        measure_hub(Path(folder, "hub"))
        empty, full = Crew(Path(folder, "empty")), Crew(Path(folder, "full"))
        fill(Home(full.home), events)
        rounds = [(start_and_ask(empty), start_and_ask(full)) for _ in range(7)]
    for index, command in enumerate(("up -d", "status", "status CPU")):
        none_s, many_s = (statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        print(f"{command:10} {none_s:.2f} s with no events, {many_s:.2f} s with {events:,}: {many_s / none_s:.2f}x")


if __name__ == "__main__":
    main()
