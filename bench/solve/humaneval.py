"""HumanEval problems as two-file repositories. The odd numbers are never loaded: they are kept for outside checks."""

import ast
import gzip
import json
import random
import re
from collections.abc import Iterator

from bench.solve import supplies
from bench.solve.tasks import PYTEST, Task

_TEST_FILE = "test_solution.py"


def tasks(part: str) -> Iterator[Task]:
    """Multiples of 8 are for tuning (21) and the other even numbers are held out (61), in a fixed random order."""
    data = next(supplies.environment("data").glob("lib/*/site-packages/human_eval/data/HumanEval.jsonl.gz"))
    lines = gzip.decompress(data.read_bytes()).splitlines()
    numbers = [number for number in range(0, len(lines), 2) if (number % 8 == 0) == (part == "tune")]
    random.Random(0).shuffle(numbers)
    return (_task(json.loads(lines[number])) for number in numbers)


def _task(problem: dict[str, str]) -> Task:
    name = problem["entry_point"]
    stub = problem["prompt"].strip("\n") + "\n    raise NotImplementedError\n"
    return Task(
        name=problem["task_id"],
        goal=f"Implement {name} in solution.py.",
        accept=f"{PYTEST} {_TEST_FILE}",
        library="",
        files={"solution.py": stub, _TEST_FILE: _test(problem, withhold=True)},
        pristine={_TEST_FILE: _test(problem, withhold=False)},
        test_file=_TEST_FILE,
        path="solution.py",
        function=name,
        must_pass=(f"{_TEST_FILE}::test_{name}",),
    )


def _test(problem: dict[str, str], withhold: bool) -> str:
    """The problem's `check` as a pytest test. Every second assertion at its top level can be withheld."""
    name = problem["entry_point"]
    module = ast.parse(re.sub(r"\bcandidate\b", name, problem["test"]))
    check = next(each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == "check")
    asserts = [each for each in check.body if isinstance(each, ast.Assert)]
    real = [each for each in asserts if not isinstance(each.test, ast.Constant)]
    kept = real[::2] if withhold else real
    check.name, check.args.args = f"test_{name}", []
    check.body = [each for each in check.body if each in kept or each not in asserts]
    module.body = [each for each in module.body if "METADATA" not in ast.unparse(each)]
    defined = re.findall(r"^def (\w+)", problem["prompt"], re.MULTILINE)
    text = ast.unparse(module)
    return f"from solution import {', '.join(each for each in defined if f'{each}(' in text)}\n\n\n{text}\n"
