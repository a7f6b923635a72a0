"""Whole runs of plans: `python -m bench.dag [layers] [library] [long] [goal]`.

layers   sixteen nodes in two layers, with --jobs 8 and 5 s for each reply, from a cold start
library  a real library from PyPI with eight function bodies removed, given only `--accept pytest`
long     the start of a chain of 100 nodes and of one of 10,000, with an instant model
goal     a bare goal in that library, given to the embedded model; it needs the `local` extra and some minutes

The first two are the default. All but the last have a scripted model, so they measure no solve rate.
"""

import ast
import re
import shutil
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

from bench.solve import supplies
from common.messages.person import PlannedNode
from common.plan import plan_toml
from tests.support.crew import Crew, until
from tests.support.model_server import ModelServer, Say
from tests.support.repos import Repo, whole

_PYTEST = "python -m pytest -q"
_REPLY_S = 5
_POLL_S = 3
_LANDINGS = 12
_LIBRARY, _MODULE = "inflection==0.5.1", "inflection/__init__.py"
# `titleize` calls `humanize` and `underscore`, `ordinalize` calls `ordinal`, and `parameterize` calls `transliterate`.
_REMOVED = ("camelize", "humanize", "ordinal", "ordinalize", "parameterize", "titleize", "transliterate", "underscore")
_GOAL = "Add a function `undasherize(word)` to inflection that replaces each dash with an underscore."


def layers(folder: Path) -> None:
    names = [f"{layer}{number}" for layer in "ab" for number in range(8)]
    test = "import {0}\n\n\ndef test_value():\n    assert {0}.value() == 1\n"
    files = {f"{name}.py": "def value():\n    raise NotImplementedError\n" for name in names}
    repo = Repo(folder / "project", files | {f"tests/test_{name}.py": test.format(name) for name in names})
    below = {name: (f"a{name[1]}",) if name[0] == "b" else () for name in names}
    plan = [PlannedNode(n, f"Implement {n}.py.", f"{_PYTEST} tests/test_{n}.py", below[n], (f"{n}.py",)) for n in names]
    (folder / "plan.toml").write_text(plan_toml(plan))

    def answer(prompt: str) -> Say:
        path = re.findall(r"Implement (\w+\.py)", prompt)[0]
        return Say(whole({path: "def value():\n    return 1\n"}), delay_s=_REPLY_S)

    with ModelServer(answer) as model:
        _timed(Crew(folder / "home", model), repo, "--plan", folder / "plan.toml", "--jobs", 8, accept=None, goal=None)


def library(folder: Path) -> None:
    shutil.copytree(supplies.source_release(_LIBRARY), folder / "project")
    original = (folder / "project" / _MODULE).read_text()
    lines = original.splitlines(keepends=True)
    found = {each.name: each for each in ast.parse(original).body if isinstance(each, ast.FunctionDef)}
    bodies = {name: "".join(lines[found[name].lineno - 1 : found[name].end_lineno]) for name in _REMOVED}
    for function in sorted((found[name] for name in _REMOVED), key=lambda each: -each.lineno):
        lines[function.body[0].end_lineno : function.end_lineno] = ["    raise NotImplementedError\n"]
    repo = Repo(folder / "project", {_MODULE: "".join(lines)})

    def answer(prompt: str) -> str:
        """Only the functions that the node names."""
        asked = re.findall(r"`(\w+)` in ", "".join(re.findall(r"Implement `.*", prompt)))
        return whole({_MODULE: "\n\n".join(bodies[name] for name in dict.fromkeys(asked))})

    with ModelServer(answer) as model:
        crew = Crew(folder / "home", model)
        task = _timed(crew, repo, "--jobs", 4, accept="pytest", goal="Restore the missing functions.")
    names = {node["id"]: node["name"] for node in task["nodes"]}
    for node in task["nodes"]:
        after = ", ".join(names[dep] for dep in node["deps"])
        print(f"  {node['name']:<16}{node['state']:<10}attempts {node['attempts']}  {after and 'after ' + after}")
    planning = [each for each in crew.events() if (each["type"], each["sender"]) == ("ModelAsked", "architect")]
    restored = task["state"] == "done" and repo.show(task["branch"], _MODULE).decode() == original
    print(f"  the Architect's model calls: {len(planning)}; restored byte for byte: {restored}")


def long(folder: Path) -> None:
    for size in (100, 10_000):
        repo = Repo(folder / f"project{size}", {"README.md": "Files.\n"})
        plan = [
            PlannedNode(f"n{n}", f"Write f{n}.py.", f"test -s f{n}.py", (f"n{n - 1}",) * bool(n), (f"f{n}.py",))
            for n in range(size)
        ]
        (folder / "plan.toml").write_text(plan_toml(plan))
        with ModelServer(lambda prompt: whole({re.findall(r"Write (f\d+\.py)", prompt)[0]: "x = 1\n"})) as model:
            crew = Crew(folder / f"home{size}", model)
            try:
                crew.ok("up", "-d")
                print(f"  {size} nodes: {_pace(crew, repo, folder / 'plan.toml')}")
            finally:
                crew.cli("down")


def _pace(crew: Crew, repo: Repo, plan: Path) -> str:
    times = [time.monotonic()]
    task = crew.submit(repo, "--plan", plan, accept=None, goal=None)
    times.append(time.monotonic())
    for calls in (1, 1 + _LANDINGS):
        until(lambda calls=calls: len(crew.model.requests) >= calls)
        times.append(time.monotonic())
    for verb in ("pause", "status", "cancel"):
        crew.ok(verb, task)
        times.append(time.monotonic())
    submit, first, landings, pause, status, cancel = (after - before for before, after in pairwise(times))
    return (
        f"submit {submit:.2f} s, first call {first:.2f} s later, then {landings / _LANDINGS:.2f} s a node; "
        f"pause {pause:.2f} s, status {status:.2f} s, cancel {cancel:.2f} s"
    )


def goal(folder: Path) -> None:
    shutil.copytree(supplies.source_release(_LIBRARY), folder / "project")
    repo, crew = Repo(folder / "project", {".gitignore": "__pycache__/\n"}), Crew(folder / "home")
    started = time.monotonic()
    try:
        crew.ok("up", "-d")
        task = crew.ok("submit", _GOAL, "--repo", repo.path, "--attempts", 10, "--timeout", "15m").strip()
        while (status := _next_stop(crew, task))["approval"]:
            print(status["approval"]["text"], flush=True)
            crew.ok("approve", task)
        print(
            f"  {status['state']} in {time.monotonic() - started:.0f} s, {status['tokens']} tokens {status['reason']}"
        )
        for attempt in (each for node in status["nodes"] for each in node["history"]):
            print(f"  {attempt['purpose']:<6}{attempt['outcome']:<10}{attempt['detail']}")
        print(crew.cli("diff", task).stdout)
    finally:
        crew.cli("down")


def _next_stop(crew: Crew, task: str) -> dict[str, Any]:
    while True:
        status: dict[str, Any] = crew.status(task)
        if status["state"] not in ("queued", "planning", "running"):
            return status
        time.sleep(_POLL_S)


def _timed(crew: Crew, repo: Repo, *options: object, **named: object) -> dict[str, Any]:
    started = time.monotonic()
    task: dict[str, Any] = crew.run(repo, *options, **named)
    took_s = time.monotonic() - started
    commits = len(repo.commits_on(task["branch"]))
    print(f"  {task['state']} in {took_s:.1f} s: {commits} commits, {len(crew.model.requests)} calls {task['reason']}")
    crew.cli("down")
    return task


def main() -> None:
    for name in sys.argv[1:] or ("layers", "library"):
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            {"layers": layers, "library": library, "long": long, "goal": goal}[name](Path(folder))


if __name__ == "__main__":
    main()
