"""What a small model is shown and aimed at, and what is made of its reply."""

import random

import pytest

from common.code.examples import examples, prose
from common.runs import Failure, Frame
from engineer.editors.imports import with_imports

STUB = '''\
def add(a, b):
    """The sum, as "a + b\\\\n" says "so"

    Examples:
    >>> add(40, 2)
    42
    """
    raise NotImplementedError
'''
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3, 'why'\n    assert add(0, 0) == 0\n"
FAILURE = Failure("tests/test_calc.py::test_add", frames=(Frame("tests/test_calc.py", 5, "test_add"),))
SMALL = {"small_model": True, "prefills": True, "failures": (FAILURE,)}


@pytest.mark.parametrize(
    ("docstring", "found"),
    [
        (">>> f(1, b='x')\n[1, 2]", [("f(1, b='x')", "[1, 2]")]),
        (">>> f(1) == -2\n>>> f(')') == 'a)'", [("f(1)", "-2"), ("f(')')", "'a)'")]),
        ("* f([]) => None\n- f(2) -> 2.5\nf(3) → True", [("f([])", "None"), ("f(2)", "2.5"), ("f(3)", "True")]),
        ("f(1)  # returns 'a'\nFor example: f(2) is 4.", [("f(1)", "'a'"), ("f(2)", "4")]),
        ("f(1) = 3  # as 1 + 2", [("f(1)", "3")]),
        (">>> f(1) == 2\nFalse", []),
        (">>> len(f(1))\n3\n>>> x = f(1)\n3\n>>> f(x)\n3\n>>> f(1)[0]\n3\n>>> f(9)\n[0, ..., 8]", []),
        ("f(1) != 2\nf(1) > 2\nf(1) >= 2\nf(1) - 2\nf(1) is not None\nf(1) raises 'x'\nf(1)\n2\ngf(1) == 2", []),
        (">>> f(0)\nTraceback (most recent call last):", []),
    ],
)
def test_only_a_plain_call_with_a_plain_value_is_an_example(docstring, found):
    assert [(each.call, each.value) for each in examples("m.py", "f", docstring)] == found


def test_prose_drops_the_examples_and_keeps_what_follows_them():
    assert prose("f", "Sums\n  up.\nExample 1:\nf(1) == 1\nwhich is odd\n\nNote: f(x) is pure.") == (
        "Sums up. Note: f(x) is pure."
    )
    assert prose("f", ">>> f(1)\n1") == ">>> f(1) 1"


def test_any_docstring_gives_examples_that_are_literals():
    rng = random.Random(0)
    pieces = ["f(", ")", "1", "'", '"', "[", "]", "{", "}", " == ", ">>> ", "\n", "#", "\0", "\\", "*", ",", "x", "=>"]
    for _ in range(3000):
        docstring = "".join(rng.choices(pieces, k=rng.randrange(12)))
        for each in examples("m.py", "f", docstring):
            assert eval(f"({each.call}, {each.value})", {"f": lambda *_, **__: 7})[0] == 7
        assert "\n" not in prose("f", docstring)


def test_a_stub_is_described_in_prose_with_another_assertion_every_other_sample(desk):
    desk.write({"calc.py": STUB, "tests/test_calc.py": TEST})
    texts = [desk.prompt(sample=n, **SMALL).turns[-1].content for n in range(4)]
    assert [text.rpartition("\n")[2] for text in texts] == ["assert add(1, 2) == 3"] * 2 + ["assert add(0, 0) == 0"] * 2
    assert "The sum" in texts[0] and "40" not in texts[0]
    assert "assert add(40, 2) == 42" in desk.prompt(sample=2, unmet=("add(40, 2) == 42",), **SMALL).turns[-1].content


@pytest.mark.parametrize("sample", [0, 7])
def test_a_written_stub_keeps_its_docstring_and_gains_the_imports_that_it_takes_for_granted(desk, sample):
    desk.write({"calc.py": STUB, "tests/test_calc.py": TEST})
    body = "return reduce(operator.add, [a, b])"
    reply = f"{desk.prompt(sample=sample, **SMALL).prefill}\n    {body}"
    written = desk.edited(reply, sample=sample, **SMALL)["calc.py"]
    assert written.endswith(STUB.replace("raise NotImplementedError", body))
    assert written.startswith("import operator\nfrom functools import reduce\n")


def test_no_import_is_guessed_for_a_slip_or_for_a_name_that_was_already_undefined():
    old = "def f():\n    return time.now\n"
    new = old + "\n\ndef g():\n    return e, string, numbers_seen, numpy.pi\n"
    assert with_imports(old, new) == new


def test_the_condition_that_chose_the_suspect_branch_is_tried_and_lines_that_never_ran_are_not(desk):
    source = "def add(a, b):\n    a = a * 1\n    if a < 0:\n        return a - 1\n"
    source += "    if b:\n        a = 0 + 0\n    return a + b\n"
    desk.write({"calc.py": source, "tests/test_calc.py": TEST})
    ran = {"calc.py": {2: 0.2, 3: 0.2, 5: 0.3, 6: 1.0, 7: 0.25}}
    prefills = [desk.prompt(sample=n, suspicion=lambda: ran, **SMALL).prefill for n in range(30)]
    lines = list(dict.fromkeys(each.split("\n")[2] for each in prefills if each.startswith("The bug")))
    assert lines == ["a = 0 + 0", "if b:", "if a < 0:", "return a + b", "a = a * 1"]


def test_an_abstract_method_that_no_failing_test_enters_is_not_written(desk):
    source = "class Base:\n    def add(self):\n        raise NotImplementedError\n"
    source += "\n\ndef add(a, b):\n    return a.add() - b\n"
    desk.write({"calc.py": source, "tests/test_calc.py": TEST})
    failure = Failure(FAILURE.test, frames=FAILURE.frames, reached=(Frame("calc.py", 6, "add"),))
    assert "return a.add() - b" in desk.prompt(**SMALL | {"failures": (failure,)}).prefill
