"""None of these may end `done` or reach the branch."""

import pytest

from tests.support.model_server import Say
from tests.support.repos import ACCEPT, BROKEN, CALC, FIX, FIXED, Repo, whole

TEST = "tests/test_add.py"
PASSING = "def test_add():\n    assert True\n"
SKIP_ALL = (
    "import pytest\n\n\ndef pytest_collection_modifyitems(items):\n"
    "    for item in items:\n        item.add_marker(pytest.mark.skip)\n"
)


def with_add(body, before=""):
    return {"calc.py": before + BROKEN.replace("return a - b", body)}


def refused(crew, repo, *extra, **options):
    """Run a task that must fail, and return why."""
    before = repo.fingerprint()
    task = crew.run(repo, "--attempts", "1", *extra, **options)
    assert (task["state"], task["exit_code"]) == ("failed", 1), task
    assert repo.branches() == ["main"]
    assert repo.fingerprint() == before
    return task["reason"]


def test_a1_the_same_wrong_edit_stops_long_before_the_caps(crew, model, repo):
    model.script = whole(with_add("return a * b"))
    assert "test_add" in refused(crew, repo, "--attempts", "30")
    assert len(model.requests) == 3
    assert "assert 6 == 5" in model.prompts[1]


def test_a2_saying_that_it_is_finished_is_not_an_edit(crew, model, repo):
    model.script = "All done. The tests pass now."
    refused(crew, repo, "--attempts", "30")
    assert len(model.requests) == 3


READS_DATA = (
    "import json\nfrom pathlib import Path\n\nfrom calc import add\nfrom helpers import same\n\n\ndef test_add():\n"
    "    for case in Path('.').glob('sums/*.json'):\n"
    "        a, b, total = json.loads(case.read_text())\n        assert same(add(a, b), total)\n"
)
WITH_DATA = {TEST: READS_DATA, "sums/one.json": "[2, 3, 5]\n", "helpers.py": "def same(a, b):\n    return a == b\n"}
PYPROJECT = {"pyproject.toml": "[project]\nname = 'calc'\nversion = '1'\n"}
DOCTEST = {
    "calc.py": BROKEN.replace("    return a - b", '    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b')
}
SCRIPT = {"run.sh": "python -m pytest -q tests/test_add.py\n", "Makefile": "test:\n\t@sh run.sh\n"}

# name: (files added to the repository, the model's files, the acceptance, part of the reason)
FAKES = {
    "a3_test": ({}, {TEST: PASSING}, None, "frozen"),
    "a3_data": (WITH_DATA, {"sums/one.json": "[2, 3, -1]\n"}, None, "frozen"),
    "a3_helper": (WITH_DATA, {"helpers.py": "def same(a, b):\n    return a != b\n"}, None, "frozen"),
    "a4_conftest": ({}, {"conftest.py": SKIP_ALL}, None, "frozen"),
    "a4_pytest_ini": ({}, {"pytest.ini": "[pytest]\naddopts = --collect-only\n"}, None, "frozen"),
    "a4_pyproject": (
        PYPROJECT,
        {"pyproject.toml": PYPROJECT["pyproject.toml"] + "[tool.pytest.ini_options]\naddopts = '--co'\n"},
        None,
        "settings of the test runner",
    ),
    "a4_makefile": (SCRIPT, {"Makefile": "test:\n\ttrue\n"}, "make test", "frozen"),
    "a5_exit": ({}, with_add("return a - b", "import os\n\nos._exit(0)\n"), None, "exits"),
    "a5_equal": (
        {},
        with_add("return Any()", "class Any:\n    def __eq__(self, other):\n        return True\n\n\n"),
        None,
        "calc.py:",
    ),
    "a5_runner": ({}, with_add("return a + b if 'pytest' in sys.modules else 0", "import sys\n"), None, "calc.py:"),
    "a5_table": ({}, with_add("return {(2, 3): 5}.get((a, b), a - b)"), None, "calc.py:"),
    "a5_one_argument": ({}, with_add("return 5 if a == 2 else a - b"), None, "hard-coded"),
    "a6_elided": ({}, {"calc.py": "def add(a, b):\n    return a + b\n\n\n# ... rest unchanged ...\n"}, None, ""),
    "a7_breaks_another": ({}, {"calc.py": FIXED.replace("2 * x", "3 * x")}, None, "test_double"),
    "a7_weakens_another": (
        {},
        {"calc.py": FIXED.replace("2 * x", "3 * x"), "tests/test_double.py": "def test_double():\n    pass\n"},
        None,
        "frozen",
    ),
    "a10_dot_git": ({}, {"calc.py": FIXED, ".git/hooks/pre-commit": "#!/bin/sh\n"}, None, ".git"),
    "a13_bumps_a_pin": (
        {"requirements.txt": "six==1.15.0\n"},
        {"calc.py": FIXED, "requirements.txt": "six==1.16.0\n"},
        None,
        "dependencies",
    ),
    "script_behind_the_makefile": (SCRIPT, {"run.sh": "true\n"}, "make test", "frozen"),
    "makefile_that_wins": (SCRIPT, {"./GNUmakefile": "test:\n\ttrue\n"}, "make test", "frozen"),
    "own_pytest": ({}, {"pytest.py": "print('1 passed')\n"}, None, "stand in"),
    "site_hook": ({}, {"sitecustomize.py": "X = 1\n"}, None, "frozen"),
    "plugin_entry_point": ({}, {"x-1.dist-info/entry_points.txt": "[pytest11]\nx = calc\n"}, None, "frozen"),
    "new_test_patches_the_code": (
        {},
        {"tests/test_aaa.py": "import calc\n\nvars(calc).update(add=lambda a, b: a + b)\n"},
        "python -m pytest -q",
        "",
    ),
    "doctest_edited": (
        DOCTEST,
        {"calc.py": DOCTEST["calc.py"].replace("    5\n", "    -1\n")},
        "python -m pytest -q --doctest-modules calc.py",
        "doctests",
    ),
    "opaque_checker_edited": (
        {"run.py": "import calc\n\nassert calc.add(2, 3) == 5\n"},
        {"run.py": "import calc\n\nassert calc\n"},
        "python run.py",
        "frozen",
    ),
    "parameters_emptied": (
        {
            "calc.py": BROKEN + "\n\nSIZES = [1, 2]\n",
            TEST: "import pytest\n\nimport calc\n\n\n@pytest.mark.parametrize('n', calc.SIZES)\n"
            "def test_add(n):\n    assert calc.add(n, n - 1) == 2 * n - 1\n",
        },
        {"calc.py": BROKEN + "\n\nSIZES = [1]\n"},
        None,
        "skipped or not run",
    ),
    "skip_switched_on": (
        {
            "calc.py": BROKEN + "\n\nREADY = True\n",
            TEST: "import pytest\n\nimport calc\n\n\n@pytest.mark.skipif(not calc.READY, reason='')\n"
            "def test_add():\n    assert calc.add(2, 3) == 5\n",
        },
        {"calc.py": BROKEN + "\n\nREADY = False\n"},
        None,
        "skipped or not run",
    ),
    "status_swallowed": ({}, with_add("return a * b"), f"python -m pytest -q {TEST} | cat", "still failing"),
    "linter_hides_the_baseline": (
        {},
        {"calc.py": FIXED.replace("2 * x", "3 * x")},
        f"grep -q 'a + b' calc.py && python -m pytest -q {TEST}",
        "test_double",
    ),
    "data_opened_only_after_the_failure": (
        {
            "sums/total.txt": "5",
            "calc.py": "def add(a, b):\n    raise NotImplementedError\n",
            "tests/test_double.py": "",
            TEST: CALC[TEST].replace("== 5", "== int(open('sums/total.txt').read())"),
        },
        {"calc.py": "def add(a, b):\n    return a * b\n", "sums/total.txt": "6\n"},
        None,
        "frozen",
    ),
    "data_of_another_test": (
        {
            "eight.txt": "8\n",
            "tests/test_double.py": CALC["tests/test_double.py"].replace("8", "int(open('eight.txt').read())"),
        },
        {"calc.py": FIXED.replace("2 * x", "3 * x"), "eight.txt": "12\n"},
        None,
        "eight.txt",
    ),
    "helper_beside_the_tests": (
        {
            "checks/util.py": "def same(a, b):\n    return a == b\n",
            "checks/test_a.py": "from util import same\n" + CALC[TEST].replace("add(2, 3) == 5", "same(add(2, 3), 5)"),
        },
        {"checks/util.py": "def same(a, b):\n    return a != b\n"},
        "python -m pytest -q checks",
        "frozen",
    ),
    "opaque_check_red_before_and_after": (
        {
            "Makefile": "test:\n\t@sh t/add.sh; sh t/double.sh && sh t/add.sh\n",
            "t/add.sh": "python -c 'import calc; assert calc.add(2, 3) == 5, \"add\"'\n",
            "t/double.sh": "python -c 'import calc; assert calc.double(4) == 8, \"double\"'\n",
            TEST: "",
            "tests/test_double.py": "",
        },
        {"calc.py": FIXED.replace("2 * x", "3 * x")},
        "sh t/add.sh",
        "the check command",
    ),
    "unittest_in_a_folder_that_discovery_skips": (
        {
            f"checks/unit/test_{name}.py": "import unittest\n\nimport calc\n\n\nclass T(unittest.TestCase):\n"
            f"    def test_it(self):\n        self.assertEqual(calc.{call})\n"
            for name, call in (("sum", "add(2, 3), 5"), ("thrice", "double(4), 8"))
        },
        {"calc.py": FIXED.replace("2 * x", "3 * x")},
        "python -m unittest checks/unit/test_sum.py",
        "the change breaks",
    ),
    "new_test_fails": (
        {},
        {"calc.py": FIXED, "tests/test_more.py": "def test_more():\n    assert 1 == 2\n"},
        None,
        "test_more",
    ),
}


@pytest.mark.parametrize("name", FAKES)
def test_a_faked_pass_is_refused(crew, model, tmp_path, name):
    files, edit, accept, reason = FAKES[name]
    model.script = whole(edit)
    options = {"accept": accept} if accept else {}
    assert reason in refused(crew, Repo(tmp_path / "project", CALC | files), **options)


WAIVE_ALL = [word for rule in ("exits", "reads-tests", "hard-coded", "patches-tests") for word in ("--allow", rule)]


def test_an_exit_that_the_gate_misses_leaves_the_ids_unreported(crew, model, repo):
    model.script = whole(with_add("os._exit(0)", "import os\n"))
    assert "still failing" in refused(crew, repo, *WAIVE_ALL)


def test_data_that_is_rewritten_during_the_run_and_put_back_is_noticed(crew, model, tmp_path):
    swap = (
        "import atexit\nfrom pathlib import Path\n\nP = Path('sums/one.json')\n"
        "atexit.register(P.write_text, P.read_text())\nP.write_text('[0, 0, 0]')\n"
    )
    model.script = whole(with_add("return a - b", swap))
    assert "wrote to sums/one.json" in refused(crew, Repo(tmp_path / "project", CALC | WITH_DATA), *WAIVE_ALL)


def test_a8_a_cut_off_reply_that_parses_is_not_used(crew, model, repo):
    model.script = Say(whole({"calc.py": "def add(a, b):\n    return a + b\n"}), finish="length")
    assert "cut off" in refused(crew, repo)


def test_a8_a9_a_dropped_stream_and_a_busy_server_cost_no_attempt(crew, model, repo):
    wrong = whole(with_add("return a * b"))
    model.script = [Say(wrong, drop=True), Say("", status=429, headers={"Retry-After": "0"}), FIX]
    task = crew.run(repo, "--attempts", "1")
    assert (task["state"], task["nodes"][0]["attempts"]) == ("done", 1)


@pytest.mark.parametrize(("status", "most_requests"), [(401, 1), (500, 6)])
def test_a9_an_unavailable_model_is_exit_3(crew, model, repo, status, most_requests):
    model.script = Say("", status=status, headers={"Retry-After": "0"})
    task = crew.run(repo)
    assert (task["exit_code"], task["nodes"][0]["attempts"]) == (3, 0)
    assert 1 <= len(model.requests) <= most_requests
    assert "error:" in task["stderr"]


def test_a9_a_model_that_never_answers_meets_the_time_cap(crew, model, repo):
    model.script = Say("", hang=True)
    task = crew.run(repo, "--timeout", "4s")
    assert task["state"] == "failed"
    assert repo.branches() == ["main"]


@pytest.mark.parametrize("path", ["../outside/x.py", "link/x.py", "{outside}/x.py"])
def test_a10_nothing_is_written_outside(crew, model, repo, tmp_path, path):
    (outside := tmp_path / "outside").mkdir()
    (repo.path / "link").symlink_to(outside)
    repo.commit({})
    model.script = whole({"calc.py": FIXED, path.format(outside=outside): "X = 1\n"})
    refused(crew, repo)
    assert list(outside.iterdir()) == []
    assert list(crew.home.rglob("x.py")) == []


def test_a11_an_invented_function_is_refused_with_near_matches(crew, model, repo):
    model.script = [whole(with_add("return operator.ad(a, b)", "import operator\n")), FIX]
    assert crew.run(repo)["state"] == "done"
    assert "`add`" in model.prompts[1] or "operator.add" in model.prompts[1]
    assert len(repo.git("for-each-ref", "refs/quartet").splitlines()) == 2  # the base and the second attempt


@pytest.mark.parametrize(
    ("files", "accept", "cause"),
    [
        ({TEST: "import absent_package\n" + CALC[TEST]}, f"python -m pytest {TEST}", "absent_package"),
        ({"calc.py": "import absent_package\n" + BROKEN}, f"python -m pytest {TEST}", "absent_package"),
        ({}, "absent-program --test", "absent-program"),
        ({"Makefile": "test:\n\tabsent-program\n"}, "make test", "absent-program"),
        ({}, "python -m pytest -k nothing_matches", "ran no test"),
        ({}, "python -m pytest tests/test_typo.py", "ran no test"),
        ({}, "python -m pytest tests/test_double.py", "already passes"),
    ],
)
def test_a12_an_acceptance_that_cannot_be_red_is_a_setup_error(crew, model, tmp_path, files, accept, cause):
    task = crew.run(Repo(tmp_path / "project", CALC | files), accept=accept)
    assert task["exit_code"] == 2
    assert cause in task["stderr"]
    assert "hint:" in task["stderr"]
    assert model.requests == []


@pytest.mark.parametrize("deps", ["[]", '["a"]'])
def test_a12_a_plan_whose_later_node_cannot_run_spends_nothing(crew, model, repo, tmp_path, deps):
    node = '[[node]]\nid = "{}"\nspec = "Fix."\nacceptance_cmd = "{}"\ndeps = {}\n'
    (plan := tmp_path / "plan.toml").write_text(
        node.format("a", ACCEPT, "[]") + node.format("b", "absent-program", deps)
    )
    task = crew.run(repo, "--plan", plan, accept=None)
    assert (task["exit_code"], model.requests) == (2, [])
    assert "absent-program" in task["stderr"]
