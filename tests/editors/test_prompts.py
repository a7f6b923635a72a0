import pytest

from common.code.index import CodeIndex, Symbol
from common.context.packer import Item
from common.errors import SetupError
from common.model.tokens import prompt_tokens
from common.runs import Failure, Frame
from engineer.editors.choose import EDIT_FORMATS
from engineer.editors.interface import Unusable
from engineer.localise import localise

TEST = "from calc import add\n\n\ndef test_add():\n    assert add(\n        1, 2) == 3\n"
FAILURE = Failure(
    "tests/test_calc.py::test_add", "assert -1 == 3", frames=(Frame("tests/test_calc.py", 5, "test_add"),)
)


def text_of(prompt):
    return "\n".join(turn.content for turn in prompt.turns)


def locate(desk, **changes):
    brief = desk.brief(**changes)
    return localise(brief, CodeIndex.of_folder(brief.root, brief.blobs))


def test_a_small_model_sees_the_stub_and_the_assertion_and_little_else(desk):
    stub = 'from typing import Any, List\n\n\ndef other():\n    return 1\n\n\ndef add(a: Any, b):\n    """The sum."""\n'
    desk.write({"calc.py": stub, "tests/test_calc.py": TEST})
    steer = Item("from the user", "Use the operator.", "verified", required=True)
    prompts = [desk.prompt(small_model=True, failures=(FAILURE,), sample=n, items=(steer,)) for n in (0, 1, 5)]
    text = text_of(prompts[0])
    assert all(
        part in text for part in ("Make the test pass.", "The sum.", "1, 2) == 3", "import Any\n", "the operator")
    )
    assert "other" not in text and prompt_tokens(prompts[0]) < 260
    assert prompts[0].prefill.startswith("```python\ndef add(a: Any, b):") and prompts[0].reply_tokens <= 512
    assert prompts[0].temperature < prompts[1].temperature <= prompts[2].temperature


def test_every_way_of_asking_for_a_stub_shows_its_docstring_once_and_splices_the_continuation(desk):
    stub = 'import math\n\n\nclass Sum:\n    @staticmethod\n    def add(a, b):\n        """The sum."""\n        pass\n'
    desk.write({"calc.py": stub, "tests/test_calc.py": TEST})
    prefills = set()
    for sample in range(8):
        changes = {"spec": "Write add().", "small_model": True, "prefills": True, "sample": sample}
        prompt = desk.prompt(**changes)
        prefills.add(prompt.prefill)
        assert (text_of(prompt) + prompt.prefill).count("The sum.") == 1
        edited = desk.edited(prompt.prefill + "\n        return a + b", **changes)
        assert edited == {"calc.py": stub.replace("pass", "return a + b")}
    assert len(prefills) == 2


def test_b15_samples_rotate_to_a_cause_two_calls_from_the_traceback(desk):
    desk.write(
        {
            "calc.py": "from deep.mid import mid\n\n\ndef add(a, b):\n    return mid(a, b)\n",
            "deep/mid.py": "from .low import low\n\n\ndef mid(a, b):\n    return low(a, b)\n",
            "deep/low.py": "def low(a, b):\n    return a - b\n",
            "unrelated.py": "def hook():\n    pass\n",
            "tests/test_calc.py": TEST,
        }
    )
    assert locate(desk, failures=(FAILURE,)).files == ("calc.py", "deep/mid.py", "deep/low.py")
    reached = (Frame("calc.py", 4, "add"), Frame("deep/mid.py", 4, "mid"), Frame("deep/low.py", 1, "low"))
    failures = (Failure(FAILURE.test, FAILURE.error, frames=FAILURE.frames, reached=reached),)
    prompts = [desk.prompt(small_model=True, failures=failures, sample=n) for n in range(6)]
    assert {name for name in ("add", "mid", "low") for each in prompts if f"def {name}(" in text_of(each)} == {
        "add",
        "mid",
        "low",
    }
    strong = text_of(desk.prompt(failures=failures))
    assert "return a - b" in strong and TEST in strong and "SEARCH: " in strong and "hook" not in strong


def test_the_frame_that_raised_leads_and_a_missing_module_gets_a_home(desk):
    desk.write(
        {"src/p/__init__.py": "", "src/p/a.py": "def f():\n    g()\ndef g():\n    1/0\n", "tests/test_calc.py": TEST}
    )
    failure = Failure("t", frames=(Frame("src/p/a.py", 2, "f"), Frame("src/p/a.py", 4, "g")))
    assert list(locate(desk, failures=(failure,)).symbols) == [Symbol("src/p/a.py", "g"), Symbol("src/p/a.py", "f")]
    assert locate(desk, output="E ModuleNotFoundError: No module named 'p.b'").new_files == ("src/p/b.py",)
    assert locate(desk, output="cannot import name 'h' from 'p.a' (x)").new_names == (Symbol("src/p/a.py", "h"),)


def test_an_opaque_commands_output_names_the_file(desk):
    desk.write({"src/main.c": "int x;\n" * 9, "src/other.c": "", "Makefile": ""})
    found = locate(desk, acceptance_cmd="make check", output="/some/where/src/main.c:7:3: error: no")
    assert (found.files, found.lines["src/main.c"]) == (("src/main.c",), [7])


@pytest.mark.parametrize("edit_format", EDIT_FORMATS)
@pytest.mark.parametrize("small", [False, True])
def test_b11_a_large_file_and_a_flood_of_output_fit_a_4k_window(desk, aider, edit_format, small):
    filler = [f"def filler_{n}(value):\n    return value * {n} + {n}\n\n\n" for n in range(1400)]
    source = "".join([*filler[:700], "def add(a, b):\n    return a - b\n\n\n", *filler[700:]])
    desk.write({"calc.py": source, "tests/test_calc.py": TEST})
    flood = "noise noise noise\n" * 20_000
    failure = Failure(FAILURE.test, FAILURE.error, flood, FAILURE.frames)
    changes = {"failures": (failure,), "output": flood, "feedback": flood, "window_tokens": 4096, "small_model": small}
    prompt = desk.prompt(edit_format, **changes)
    assert len(source) > 72_000 and prompt_tokens(prompt) + prompt.reply_tokens <= 4096
    assert "def add(a, b):\n    return a - b" in text_of(prompt)
    for reply in ("def add(a, b):\n    return a + b\n", filler[699] + "def add(a, b):\n    return a + b\n"):
        assert desk.edited(f"calc.py\n```\n{reply}```", edit_format, **changes) == {
            "calc.py": source.replace("a - b", "a + b")
        }


@pytest.mark.parametrize("edit_format", EDIT_FORMATS)
def test_b11_an_excerpt_of_another_language_cannot_wipe_the_rest(desk, aider, edit_format):
    filler = [f"export const filler{n} = (value) => value * {n};\n" for n in range(1600)]
    source = "".join([*filler[:800], "export const total = (a, b) => a - b;\n", *filler[800:]])
    desk.write({"calc.js": source, "calc.test.js": "import { total } from './calc.js';\n"})
    changes = {"acceptance_cmd": "node --test calc.test.js", "window_tokens": 4096}
    prompt = desk.prompt(edit_format, **changes)
    assert "a - b" in text_of(prompt) and prompt_tokens(prompt) + prompt.reply_tokens <= 4096
    assert isinstance(
        desk.read("calc.js\n```js\nexport const total = (a, b) => a + b;\n```", edit_format, **changes), Unusable
    )


def test_a_spec_that_cannot_fit_is_an_error_and_is_never_cut(desk):
    desk.write({"calc.py": "x = 1\n"})
    with pytest.raises(SetupError, match="leaves no room"):
        desk.prompt(spec="word " * 5000, window_tokens=4096)


def test_b10_the_map_is_built_only_when_nothing_points_anywhere_and_settings_have_no_effect(desk, aider):
    desk.write({f"lib/m{n}.js": f"function job{n}() {{\n  return job{n + 1}();\n}}\n" for n in range(20)})
    desk.write({".aider.conf.yml": "test-cmd: touch ran\nauto-test: true\n", ".env": "AIDER_EDIT_FORMAT=whole\n"})
    lost = desk.prompt(acceptance_cmd="make check", spec="!touch ran")
    assert "│function job3()" in text_of(lost) and "SEARCH/REPLACE" in text_of(lost)
    assert "the repository" not in desk.prompt(acceptance_cmd="make check", spec="Fix lib/m3.js").packed
    assert isinstance(desk.read("No.", acceptance_cmd="make check"), Unusable)


def test_a_small_model_is_walked_through_a_long_functions_lines_from_the_one_that_raised(desk):
    source = "def add(a, b):\r\n" + "".join(f"\tv{n} = abs(a)\r\n" for n in range(300)) + "\treturn [a + b][1]\r\n"
    desk.write({"calc.py": source.encode(), "tests/test_calc.py": TEST})
    failure = Failure(FAILURE.test, "IndexError", frames=(*FAILURE.frames, Frame("calc.py", 302, "add")))
    changes = {"small_model": True, "prefills": True, "failures": (failure,), "window_tokens": 4096}
    first, second = (desk.prompt(sample=n, **changes) for n in (0, 1))
    assert "return [a + b][1]" in first.prefill and "v299" in second.prefill
    assert "v298 = abs(a)" in text_of(first) and prompt_tokens(first) < 300
    assert desk.edited(first.prefill + "return a + b  # fixed", **changes) == {
        "calc.py": source.replace("[a + b][1]", "a + b")
    }
    assert isinstance(desk.read(first.prefill + "  return [a + b][1]", **changes), Unusable)


def test_any_window_gives_a_prompt_that_fits_even_where_three_lines_do_not(desk):
    line = "    total = " + " + ".join(f"a * {n}" for n in range(150)) + "\n"
    desk.write({"calc.py": "def add(a, b):\n" + line * 30, "tests/test_calc.py": TEST})
    failure = Failure(FAILURE.test, "Error", frames=(Frame("calc.py", 15, "add"),))
    for window in range(900, 5000, 500):
        for small in (False, True):
            prompt = desk.prompt(failures=(failure,), window_tokens=window, small_model=small, prefills=small)
            assert prompt_tokens(prompt) + prompt.reply_tokens <= window


def test_a_draft_is_shown_the_packages_signatures_before_a_settings_files_variables(desk):
    settings = "".join(f"option_{n} = {n}\n" for n in range(80))
    desk.write({f"docs/conf{n}.py": settings for n in range(15)} | {"src/p/__init__.py": "def slugify(text): ...\n"})
    prompt = desk.prompt(drafting_tests=True, small_model=True, files=("tests/test_new.py",))
    assert "def slugify(text)" in text_of(prompt) and prompt.prefill.startswith("tests/test_new.py\n")
