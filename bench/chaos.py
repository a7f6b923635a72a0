"""Seeded `kill -9`s across every process during multi-node tasks: `python -m bench.chaos [--kills 200]`."""

import argparse
import fcntl
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import launch, processes
from common.bus.journal import Journal
from common.home import Home
from tests.support.crew import Crew, until
from tests.support.model_server import ModelServer
from tests.support.repos import Repo, whole

NAMED = ("hub", "engineer", "architect", "scout", "sentinel", "supervisor")
# By default the breaker would take this for a crash loop, and rightly hold the tiers down.
NO_BACKOFF = "[sentinel.breaker]\ndelay_s = 0.01\nmax_delay_s = 0.01\ncrashes = 100000\n"
DIAMOND = ((), (0,), (0,), (1, 2))


def project(folder, deps=DIAMOND, test_body="", *, pytest=False):
    """A repository with a stub for each node, and the options that give its plan. Without pytest it is quicker."""
    files, plan = {".gitignore": "__pycache__/\n*.bin\n"}, ""
    for number, needs in enumerate(deps):
        files[f"m{number}.py"] = f"def f{number}():\n    return None\n"
        files[f"tests/test_{number}.py"] = (
            f"from m{number} import f{number}\n\n\ndef test_it():\n{test_body}    assert f{number}() == 'ok'\n"
        )
        bare = f'python -Sc "from tests.test_{number} import test_it; test_it()"'
        command = f"python -m pytest -q tests/test_{number}.py" if pytest else bare
        plan += (
            f"[[node]]\nid = 'n{number}'\nspec = 'Implement part {number}.'\nfiles = ['m{number}.py']\n"
            f"acceptance_cmd = '{command}'\ndeps = {[f'n{each}' for each in needs]}\n"
        )
    repo, plan_path = Repo(folder, files), folder.with_suffix(".toml")
    plan_path.write_text(plan)
    return repo, ("--plan", plan_path, *([] if pytest else ["--check", "true"]))


def solve(prompt):
    number = re.search(r"Implement part (\d+)", prompt)[1]
    return whole({f"m{number}.py": f"def f{number}():\n    return 'ok'\n"})


def faults(crew, repo, task, nodes):
    """What is wrong with a task that should be done."""
    result = crew.wait(task)
    commits = repo.commits_on(result["branch"])
    changed = sorted(repo.git("show", "--format=", "--name-only", sha) for sha in commits)
    checks = {
        f"ended {result['state']}: {result['reason']}": result["state"] != "done",
        f"landed {changed}": changed != sorted(f"m{number}.py" for number in range(nodes)),
        "the journal and the branch differ": {node["commit"] for node in result["nodes"]} != set(commits),
        "a stray worktree": len(repo.git("worktree", "list").splitlines()) != 1,
        "a stray git lock": any((repo.path / ".git").rglob("*.lock")),
        "a changed checkout": bool(repo.git("status", "--porcelain")),
    }
    return [f"{task}: {fault}" for fault, found in checks.items() if found]


def descendants(pid):
    parents = {each: int(fields[1]) for each in processes.all_pids() if (fields := processes.stat_fields(each))}
    found = [pid]
    for ancestor in found:
        found += [each for each, parent in parents.items() if parent == ancestor]
    return found[1:]


def strike(crew, chance, witnessed):
    """Kill one named process, one worker or everything. Returns which, or None if it was not running."""
    home = Home(crew.home)
    target = chance.choices([*NAMED, "worker", "all"], [4, 3, 3, 1, 3, 1, 4, 1])[0]
    named = {name: identity for name in NAMED if (identity := processes.running(home, name))}
    below = [pid for name in processes.TIERS if name in named for pid in descendants(named[name].pid)]
    witnessed.update(map(processes.Identity.of, below))
    if target == "all":
        victims = [processes.Identity.of(pid) for pid in crew.processes()]
    elif target == "worker":
        tiers = {str(named[name].pid) for name in processes.TIERS if name in named}
        workers = [pid for pid in below if set(processes.stat_fields(pid)[1:2]) & tiers]
        victims = [processes.Identity.of(chance.choice(workers))] if workers else []
    else:
        victims = [named[target]] if target in named else []
    if not sum(victim.signal(signal.SIGKILL) for victim in victims):
        return None
    for victim in victims:
        victim.wait(5)
    return target


def is_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def run(root, kills, seed, gap_s, *, open_tasks=2, pytest=True):
    chance, struck, witnessed, tasks = random.Random(seed), Counter(), set(), {}
    with ModelServer(solve) as model:
        crew, home = Crew(root / "home", model), Home(root / "home")
        home.folder()
        home.config.write_text(NO_BACKOFF)
        try:
            while struck.total() < kills:
                if not launch.is_up(home):  # as systemd would
                    crew.ok("up", "-d")
                if len(Journal(home).open_tasks()) < open_tasks:
                    repo, plan = project(root / f"project{len(tasks)}", pytest=pytest)
                    tasks[crew.submit(repo, *plan, accept=None)] = repo
                time.sleep(chance.uniform(0, 2 * gap_s))
                struck.update(filter(None, [strike(crew, chance, witnessed)]))
            crew.ok("up", "-d")
            found = [fault for task, repo in tasks.items() for fault in faults(crew, repo, task, len(DIAMOND))]
            until(lambda: not any(map(is_locked, home.root.glob("pool/*/*/lock"))))
        finally:
            crew.cli("down")
        orphans = {*crew.processes(), *(identity.pid for identity in witnessed if identity.alive())}
        found += [f"the orphan {pid}" for pid in orphans]
        return {"kills": dict(struck), "tasks": len(tasks), "model_calls": len(model.requests), "faults": found}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gap", type=float, default=1, help="mean seconds between kills")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = run(args.keep or Path(folder), args.kills, args.seed, args.gap)
    print(f"kills        {sum(result['kills'].values())}  {result['kills']}")
    print(f"tasks        {result['tasks']}, of {len(DIAMOND)} nodes each")
    print(f"model calls  {result['model_calls']}, for {result['tasks'] * len(DIAMOND)} nodes")
    print(f"faults       {len(result['faults'])}", *result["faults"], sep="\n  ")
    sys.exit(bool(result["faults"]))


if __name__ == "__main__":
    main()
