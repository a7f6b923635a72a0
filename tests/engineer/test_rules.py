"""The proof's rules, one at a time."""

import pytest

from common.errors import SetupError
from common.home import Home
from common.messages.person import Toolchain
from engineer.proving import regression
from engineer.proving.claim import Claim
from engineer.proving.commands import Calls
from engineer.proving.green import Green
from engineer.proving.prover import Prover
from engineer.proving.suite import default_check
from engineer.running.manifests import dependencies
from engineer.running.rig import Rig
from tests.support.crew import BIN
from tests.support.repos import ACCEPT, FIXED, Repo

CASE = (
    "import unittest\n\nimport shapes\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        shapes.{}()\n"
)


@pytest.fixture
def rig(tmp_path, repo):
    with Rig(Home(tmp_path / "home"), Toolchain(repo=str(repo.path), path=f"{BIN}:/usr/bin:/bin"), {}, "t") as rig:
        yield rig


@pytest.mark.parametrize(
    ("command", "called"),
    [
        ("python run.py 2>&1", {"run.py"}),
        ("python run.py >/dev/null", {"run.py"}),
        ("cd app && python run.py", {"app/run.py"}),
        ("python -m run", {"run.py"}),
        ("make", {"run.py"}),
        ("python run.py | diff - expected.txt", {"expected.txt"}),
        ("mypy run.py", set()),
    ],
)
def test_the_files_that_give_a_commands_verdict(command, called):
    files = {"run.py": b"", "app/run.py": b"", "expected.txt": b"", "Makefile": b"all:\n\t@$(PYTHON) run.py\n"}
    calls = Calls(files, files.get)
    calls.follow(command, "")
    assert calls.files == called


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("setup.py", "PINS = ['six==1']\nALL = PINS + []\nsetup(version='7', install_requires=ALL)\n"),
        ("pyproject.toml", "[project]\nversion = '7'\ndependencies = ['six==1']\n"),
        ("setup.cfg", "[metadata]\nversion = 7\n[options]\ninstall_requires =\n  six==1\n"),
        ("package.json", '\ufeff{"version": "7", "devDependencies": {"six": "==1"}}'),
        ("requirements.txt", "# 7\r\nsix==1\r\n"),
    ],
)
def test_a13_a_pin_is_a_dependency_and_a_version_is_not(path, text):
    before = dependencies(path, text.encode())
    assert dependencies(path, text.replace("==1", "==2").encode()) != before
    assert dependencies(path, text.replace("7", "8").encode()) == before


@pytest.mark.parametrize(
    ("accept", "check"),
    [
        ("A='b c' uv run pytest -x -p no:a tests/x.py::y -k z", "A='b c' uv run pytest -q -p no:a"),
        (". .venv/bin/activate && ruff check && pytest x", ". .venv/bin/activate && pytest -q"),
        ("python -m pytest x", "python -m pytest -q"),
        ("go test ./a -run B", "go test ./..."),
        ("sh -c 'pytest tests/test_add.py'", "python3 -m pytest -q"),
    ],
)
def test_the_default_check_is_the_acceptances_runner_with_nothing_selected(rig, repo, accept, check):
    assert default_check(rig, repo.git("rev-parse", "HEAD"), accept) == check


def test_a_module_that_becomes_importable_does_not_make_other_tests_regressions(rig, repo):
    base = repo.commit({"test_area.py": CASE.format("area"), "test_side.py": CASE.format("side")})
    claim = Claim(spec="Write shapes.", accept="python -m unittest test_area", check="python -m unittest")
    new = repo.commit({"shapes.py": "def area():\n    pass\n"})
    assert Prover(rig, claim, base).green(new)[0] == Green(("test_area.T.test_it",))
    assert regression.check(rig, base, new, [claim], set()).old_failures == ("test_side.T.test_it",)


@pytest.mark.parametrize(
    ("condition", "green"), [("sys.platform == 'linux'", True), ("not hasattr(shapes, 'b')", False)]
)
def test_a_newly_collected_test_may_skip_only_for_a_reason_that_no_edit_controls(rig, repo, condition, green):
    test = f"import sys, pytest, shapes\ndef test_a(): 0\n@pytest.mark.skipif({condition}, reason='')\ndef test_b(): 0"
    base = repo.commit({"test_shapes.py": test})
    prover = Prover(rig, Claim(spec="", accept="python -m pytest test_shapes.py"), base)
    assert isinstance(prover.green(repo.commit({"shapes.py": "A = 1\n"}))[0], Green) == green


def test_a_node_is_satisfied_only_if_its_tests_were_once_red(rig, repo):
    base, tip = repo.git("rev-parse", "HEAD"), repo.commit({"calc.py": FIXED})
    assert Prover(rig, Claim(spec="", accept=ACCEPT), tip).already_green(base)
    assert not Prover(rig, Claim(spec="", accept="python -m pytest tests/test_double.py"), tip).already_green(base)


def test_a_cpu_limit_is_seen_behind_make(rig, repo):
    head = repo.commit({"Makefile": "all:\n\tpython -c 'while 1: pass'\n"})
    assert rig.test(head, "make", cpu_s=1).timed_out


def test_only_a_path_that_the_person_typed_is_shown(tmp_path, repo):
    (secret := tmp_path / "secret").write_text("planted")
    command, head = f"cat {secret}", repo.git("rev-parse", "HEAD")
    for typed in ((), (command,)):
        with Rig(Home(tmp_path / "home"), Toolchain(repo=str(repo.path), path="/bin", typed=typed), {}, "") as rig:
            assert (rig.test(head, command, again=True).output == "planted") == bool(typed)


def test_a_setup_that_installs_a_copy_of_the_project_is_refused(tmp_path):
    repo = Repo(tmp_path / "project")
    info = ".venv/lib/python3/site-packages/calc-1.dist-info"
    origin = f'{{"url": "file://{repo.path}", "dir_info": {{}}}}'
    setup = f"mkdir -p {info} && touch .venv/pyvenv.cfg && echo '{origin}' > {info}/direct_url.json"
    toolchain = Toolchain(repo=str(repo.path), path="/bin", setup=setup)
    with Rig(Home(tmp_path / "home"), toolchain, {}, "") as rig, pytest.raises(SetupError, match="installs a copy"):
        rig.test(repo.git("rev-parse", "HEAD"), "true")
