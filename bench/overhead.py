"""What a task costs beyond the model: Quartet, cold and with its tiers up, beside the aider recipe.

The model is scripted and instant. Each round is a new commit, so that no test run comes from a cache.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.solve import supplies, tools
from bench.solve.meter import Meter
from bench.solve.tasks import PYTEST, Task, commit_all, lay_out
from common.code.syntax import summarise
from common.git import git
from common.model.types import ModelSpec
from tests.support.model_server import ModelServer

_DJANGO = "django==5.2"
_SECONDS = 600


def tiny() -> tuple[Task, str]:
    """The task, and the text of its file once fixed."""
    fixed = "def add(a, b):\n    return a + b\n"
    test = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
    files = {"calc.py": fixed.replace("+", "-"), "test_calc.py": test}
    accept = f"{PYTEST} test_calc.py"
    return Task("tiny", "Fix add in calc.py", accept, "", files, {}, "test_calc.py", "calc.py", "add", ()), fixed


def django() -> tuple[Task, str]:
    path, test = "django/utils/numberformat.py", "tests/utils_tests/test_numberformat.py"
    fixed = (supplies.source_release(_DJANGO) / path).read_text()
    files = {path: fixed.replace('sign = "-"', 'sign = "+"')}
    accept = "PYTHONPATH=. python tests/runtests.py --parallel 1 utils_tests.test_numberformat"
    return Task("django", f"Fix the sign in {path}", accept, _DJANGO, files, {}, test, path, "format", ()), fixed


def script(task: Task, fixed: str) -> Callable[[str], str]:
    """The right edit, in the form that the prompt asks for."""
    found = summarise(fixed).named(task.function)
    assert found
    function = "".join(fixed.splitlines(keepends=True)[found.first_line - 1 : found.last_line])
    whole, part = f"{task.path}\n```python\n{fixed}```\n", f"UPDATE: {task.path}\n```python\n{function}```\n"
    return lambda prompt: part if "UPDATE:" in prompt else whole


def measure(task: Task, fixed: str, rounds: int, folder: Path) -> dict[str, float]:
    """Median seconds, after one round that is not counted. The tools take turns, so a busy machine slows all alike."""
    commit_all(repo := lay_out(folder / "repo", task.library, task.files))
    check = ("--check", task.accept) if task.library else ()
    times: dict[str, list[float]] = {"recipe": [], "cold": [], "up": []}
    with ModelServer(script(task, fixed)) as model, Meter(ModelSpec("openai/scripted", model.url), 8192) as meter:
        try:
            tools.quartet_command(folder / "up", "up", "-d").communicate()
            for turn in range(rounds + 1):
                for way in times:
                    (repo / "round.txt").write_text(f"{turn} {way}\n")
                    git(repo, "add", "round.txt")
                    git(repo, "commit", "-q", "--no-gpg-sign", "-m", "Another round")
                    started = time.monotonic()
                    if way == "recipe":
                        claim = tools.aider(task, folder, meter, _SECONDS)
                    else:
                        claim = tools.quartet_run(task, folder, meter, _SECONDS, folder / way, check)
                    if not claim.done or tools.delivered(repo, "main") != {task.path: fixed}:
                        sys.exit(f"{claim.log}\nerror: `{way}` did not deliver the fix on {task.name}")
                    times[way].append(claim.ended - started)
                    git(repo, "branch", "-qD", tools.BRANCH)
                    tools.quartet_command(folder / "cold", "down").communicate()
        finally:
            for way in ("up", "cold"):
                tools.quartet_command(folder / way, "down").communicate()
    return {way: statistics.median(each[1:]) for way, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.overhead", description=__doc__)
    parser.add_argument("--django", action="store_true", help="also on Django, with --check set to the acceptance")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Repository | aider recipe | Quartet from cold | Quartet with the tiers up |\n|---|---|---|---|")
    for make in (tiny, django) if options.django else (tiny,):
        task, fixed = make()
        with tempfile.TemporaryDirectory(prefix="quartet-bench-") as folder:
            took = measure(task, fixed, options.rounds, Path(folder))
        cells = [f"{took[way]:.2f} s ({took['recipe'] / took[way]:.1f} times lower)" for way in ("cold", "up")]
        print(f"| {task.name} | {took['recipe']:.2f} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
