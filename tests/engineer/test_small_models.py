"""What the Engineer does for a small model alone: it follows the tests' lines, and tries a docstring's examples."""

import pytest

from common.home import Home
from common.messages.person import Toolchain
from engineer.proving.claim import Claim
from engineer.running.rig import Rig
from engineer.spectrum import suspicion
from tests.support.crew import BIN
from tests.support.model_server import Say

SMALL = ("--model", "openai/scripted-1b")
STUB = 'def add(a, b):\n    """The sum.\n\n    >>> add(2, 2)\n    4\n\n    add(0, 1) -> 1\n    """\n    pass\n'
RIGHT, NEARLY, FAR, RED = "a + b", "a + b if a else 0", "a * b - 1", "a - b"


def body(expression):
    return f"```python\ndef add(a, b):\n    return {expression}\n```"


def delivered(repo, task):
    assert task["exit_code"] == 0, task
    return repo.show(task["branch"], "calc.py").decode()


@pytest.fixture
def stubbed(repo):
    repo.commit({"calc.py": STUB, "tests/test_double.py": ""})
    return repo


def test_a_green_edit_that_contradicts_the_docstring_gives_way_to_a_better_one(crew, model, stubbed):
    model.script = [body(FAR), body(RED), body(RIGHT)]
    assert delivered(stubbed, crew.run(stubbed, *SMALL)) == STUB.replace("pass", f"return {RIGHT}")
    assert "assert add(2, 2) == 4" in model.prompts[2] and "add(2, 2)" not in model.prompts[0]


@pytest.mark.parametrize(
    ("later", "options"),
    [
        (body(RED), ("--attempts", "6")),
        (body(RED), ("--max-tokens", "1200")),
        (body(RED), ()),
        (Say("no", status=401), ()),
        ("BLOCKED: why?", ()),
    ],
)
def test_the_best_edit_that_was_set_aside_is_delivered_when_none_is_better(crew, model, stubbed, later, options):
    model.script = [body(FAR), body(NEARLY), later]
    assert delivered(stubbed, crew.run(stubbed, *SMALL, *options)) == STUB.replace("pass", f"return {NEARLY}")
    assert len(model.requests) <= 16


@pytest.mark.parametrize("options", [(), (*SMALL, "--attempts", "1"), (*SMALL, "--network", "host")])
def test_examples_are_not_tried_for_a_strong_model_a_last_attempt_or_with_the_network(crew, model, stubbed, options):
    model.script = [body(FAR), body(RIGHT)]
    assert FAR in delivered(stubbed, crew.run(stubbed, *options))


@pytest.mark.parametrize("runner", ["pytest -q", "unittest"])
def test_a_line_that_only_the_failing_test_runs_is_the_most_suspect(tmp_path, repo, runner):
    case = "import unittest, sign\nclass T(unittest.TestCase):\n    def test_it(self): assert sign.sign({0}) == {0}\n"
    source = "def sign(n):\n    if n < 0:\n        return -2\n    return 1\n"
    base = repo.commit({"sign.py": source, "test_down.py": case.format(-1), "test_up.py": case.format(1)})
    claim = Claim(spec="", accept=f"python -m {runner} test_down.py", check=f"python -m {runner}")
    with Rig(Home(tmp_path / "home"), Toolchain(repo=str(repo.path), path=f"{BIN}:/usr/bin:/bin"), {}, "t") as rig:
        assert suspicion(rig, claim, base, base, first=False)["sign.py"] == {2: 1, 3: 1}
        rig.test(base, claim.check, baseline=True)
        assert suspicion(rig, claim, base, base, first=False)["sign.py"] == {2: pytest.approx(0.5**0.5), 3: 1}
