"""Repositories as people keep them: each ends `done`, with the checkout byte for byte as it was."""

import http.server
import os
import shutil
import subprocess
import sys
import sysconfig
import threading
import zipfile

import pytest
import uv

from common.model.tokens import count_tokens
from tests.support.crew import until
from tests.support.repos import ACCEPT, BROKEN, CALC, FIX, FIXED, Repo, whole

TEST = "tests/test_add.py"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")


def delivered(crew, repo, *extra, **options):
    """Run a task that must succeed, and return its branch and the proof of its last commit."""
    before = repo.fingerprint()
    task = crew.run(repo, *extra, **options)
    assert (task.get("state"), task["exit_code"]) == ("done", 0), task["stderr"]
    assert repo.fingerprint() == before
    return task["branch"], proof_of(crew, task["id"])


def proof_of(crew, task):
    return [event["body"]["proof"] for event in crew.events(task) if event["type"] == "Commit"][-1]


def changed(repo, branch):
    return repo.git("diff", "--name-only", "HEAD", branch).split("\n")


def make_venv(path):
    """A virtual environment that borrows pytest from ours."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
    site = next(path.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")
    return site


@pytest.mark.parametrize(
    ("backend", "sandbox"), [("setuptools", "bubblewrap"), ("hatchling", "bubblewrap"), ("hatchling", "none")]
)
def test_b1_an_editable_install_imports_the_worktree(crew, model, tmp_path, backend, sandbox):
    module = {"setuptools": "setuptools.build_meta", "hatchling": "hatchling.build"}[backend]
    build = f"[build-system]\nrequires = ['{backend}']\nbuild-backend = '{module}'\n"
    files = {name: text for name, text in CALC.items() if name != "calc.py"} | {
        "src/calc/__init__.py": BROKEN,
        "pyproject.toml": build + "[project]\nname = 'calc'\nversion = '1'\n",
        ".gitignore": ".venv/\n*.egg-info/\n",
    }
    repo = Repo(tmp_path / "project", files)
    make_venv(venv := repo.path / ".venv")
    subprocess.run([uv.find_uv_bin(), "pip", "install", "-q", "-p", venv, "-e", repo.path], check=True)
    model.script = whole({"src/calc/__init__.py": FIXED})
    branch, _ = delivered(crew, repo, "--sandbox", sandbox, accept=f".venv/bin/python -m pytest -q {TEST}")
    assert changed(repo, branch) == ["src/calc/__init__.py"]


def test_b2_uncommitted_work_comes_along_and_a_secret_does_not(crew, tmp_path):
    repo = Repo(tmp_path / "project", {"calc.py": BROKEN, "a.txt": "1\n", "b.txt": "1\n"})
    repo.write({"a.txt": "staged\n"})
    repo.git("add", "a.txt")
    repo.write({"b.txt": "unstaged\n", TEST: CALC[TEST], ".env": "KEY=hunter2\n", "notes.txt": "mine\n"})
    branch, _ = delivered(crew, repo)
    assert changed(repo, branch) == ["a.txt", "b.txt", "calc.py", TEST]
    assert crew.cli("verify", branch, cwd=repo.path).returncode == 0


def test_b3_worktreeinclude_lends_an_ignored_file(crew, tmp_path):
    test = CALC[TEST] + "    assert open('local/port').read() == '1'\n"
    repo = Repo(tmp_path / "project", CALC | {TEST: test, ".gitignore": "local/\n", ".worktreeinclude": "local/port\n"})
    repo.write({"local/port": "1"})
    assert changed(repo, delivered(crew, repo)[0]) == ["calc.py"]


@needs_node
@pytest.mark.parametrize("accept", ["node --test test/add.test.js", "npm test"])
def test_b3_b8_javascript_with_ignored_node_modules(crew, model, tmp_path, accept):
    source = "const one = require('one');\nexports.add = (a, b) => one * (a - b);\n"
    test = (
        "const { describe, it } = require('node:test');\nconst assert = require('node:assert');\n"
        "describe('add', () => { it('adds', () => assert.equal(require('../calc').add(2, 3), 5)); });\n"
    )
    package = '{"scripts": {"test": "node --test"}}\n'
    files = {"calc.js": source, "test/add.test.js": test, "package.json": package, ".gitignore": "node_modules\n"}
    repo = Repo(tmp_path / "project", files)
    repo.write({"node_modules/one/index.js": "module.exports = 1;\n"})
    model.script = whole({"calc.js": source.replace("a - b", "a + b")})
    branch, proof = delivered(crew, repo, accept=accept)
    assert changed(repo, branch) == ["calc.js"]
    assert proof["tests"] == ["test/add.test.js::add::adds"]


def test_b4_a_submodule_in_a_shallow_detached_clone(crew, tmp_path):
    library = Repo(tmp_path / "library", {"five.py": "FIVE = 5\n"})
    origin = Repo(tmp_path / "origin", CALC | {TEST: "from lib.five import FIVE\n" + CALC[TEST].replace("5", "FIVE")})
    origin.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    origin.commit({})
    clone = ("clone", "-q", "--depth=1", "--recurse-submodules", f"file://{origin.path}", tmp_path / "project")
    origin.git("-c", "protocol.file.allow=always", *clone)
    repo = Repo(tmp_path / "project", None)
    repo.git("checkout", "-q", "--detach")
    assert changed(repo, delivered(crew, repo)[0]) == ["calc.py"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_b4_an_lfs_file_has_its_content(crew, repo):
    repo.git("lfs", "install", "--local", "--skip-repo")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"five.bin": "5", TEST: CALC[TEST].replace("5", "int(open('five.bin').read())")})
    branch, _ = delivered(crew, repo)
    assert changed(repo, branch) == ["calc.py"]
    assert repo.show(branch, "five.bin").startswith(b"version https://git-lfs")


def test_b4_a_subfolder_of_a_linked_worktree(crew, model, tmp_path):
    files = {f"pkg/{name}": text for name, text in CALC.items()}
    main = Repo(tmp_path / "main", files)
    main.git("worktree", "add", "-q", "-b", "side", tmp_path / "linked")
    model.script = whole({"pkg/calc.py": FIXED})
    branch, _ = delivered(crew, main, "--repo", tmp_path / "linked/pkg")
    assert changed(main, branch) == ["pkg/calc.py"]
    assert (tmp_path / "linked/pkg/calc.py").read_text() == BROKEN


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: ("# coding: latin-1\n# café\n" + text.replace("    ", "\t")).encode("latin-1"),
    ],
    ids=["bom_crlf", "latin1_tabs"],
)
def test_b5_only_the_changed_line_differs(crew, model, repo, saved):
    (repo.path / "calc.py").chmod(0o755)
    repo.commit({"calc.py": saved(BROKEN)})
    model.script = "```python\ndef add(a, b):\n    return a + b\n```\n"
    branch, _ = delivered(crew, repo)
    assert repo.show(branch, "calc.py") == saved(FIXED)
    assert repo.git("ls-tree", branch, "calc.py").startswith("100755")


def test_b6_odd_paths_no_identity_and_packages_named_like_ours(own_crew, model, tmp_path):
    files = {"common/__init__.py": BROKEN, "scout/__init__.py": "raise SystemExit(9)\n", "é b.txt": "x\n"}
    repo = Repo(tmp_path / "mon projet é", files | {"my tests/test_é.py": CALC[TEST].replace("calc", "common")})
    model.script = whole({"common/__init__.py": FIXED})
    own_crew.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    before = repo.fingerprint()
    options = own_crew.task_options(repo, "--branch", "fix", accept="python -m pytest -q 'my tests'")
    own_crew.ok("run", *options, cwd=repo.path)
    assert repo.show("fix", "common/__init__.py").decode() == FIXED
    assert repo.fingerprint() == before
    until(lambda: not own_crew.processes())


def test_b7_an_old_failure_and_a_flake_are_reported(crew, repo):
    answers = iter("1011111111")  # passes at the base, fails once with the change, then passes

    class Coin(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200, next(answers))
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Coin) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flaky = (
            "import os\nfrom urllib.request import urlopen\n\n\n"
            "def test_coin():\n    assert urlopen(os.environ['COIN']).reason == '1'\n"
        )
        repo.commit({"tests/test_coin.py": flaky, "tests/test_old.py": "def test_old():\n    assert 0\n"})
        repo.commit({"tests/test_broken.py": "import absent_package\n"})
        env = {"COIN": f"http://127.0.0.1:{server.server_port}"}
        _, proof = delivered(
            crew, repo, "--network", "host", "--env", "COIN", "--check", "python -m pytest -x", env=env
        )
        server.shutdown()
    assert proof["old_failures"] == ["tests/test_broken.py", "tests/test_old.py::test_old"]
    assert proof["flaky"] == ["tests/test_coin.py::test_coin"]
    assert env["COIN"].encode() not in b"".join(path.read_bytes() for path in crew.home.glob("journal.db*"))


@pytest.mark.parametrize("edit_format", ["auto", "whole"])
def test_b9_b10_a_new_file_and_aiders_own_settings(crew, model, repo, tmp_path, edit_format):
    mark = tmp_path / "ran"
    settings = f"test-cmd: touch {mark}\nlint-cmd: touch {mark}\nauto-test: true\n"
    repo.commit({".aider.conf.yml": settings, ".env": f"OPENAI_API_BASE={model.url}/other\n", "README.md": "Hi\n"})
    files = {"calc.py": "from sums import plus\n\n\n" + BROKEN.replace("a - b", "plus(a, b)")}
    files["sums.py"] = "def plus(a, b):\n    return a + b\n"
    model.script = "README.md needs no change.\n\n" + whole(files)
    branch, _ = delivered(crew, repo, "--edit-format", edit_format)
    assert changed(repo, branch) == ["calc.py", "sums.py"]
    assert (len(model.requests), mark.exists()) == (1, False)


def test_b11_a_noisy_test_and_a_big_file_fit_a_small_window(crew, model, repo):
    padding = "".join(f"\n\ndef scale_{n}(value):\n    return value * {n} + len('padding')\n" for n in range(1150))
    noisy = CALC[TEST].replace("    assert", "    for n in range(20000):\n        print('line', n)\n    assert")
    repo.commit({"calc.py": BROKEN + padding, TEST: noisy})
    model.script = "```python\ndef add(a, b):\n    return a + b\n```\n"
    branch, _ = delivered(crew, repo, "--context-tokens", "4096")
    assert repo.show(branch, "calc.py").decode() == FIXED + padding
    assert max(map(count_tokens, model.prompts)) < 4096


def test_b12_the_model_hears_the_pre_commit_hook(crew, model, repo):
    hook = repo.path / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\nif git diff --cached | grep -q '^+.*TODO'; then echo no TODOs please; exit 1; fi\n")
    hook.chmod(0o755)
    model.script = [whole({"calc.py": FIXED.replace("a + b", "a + b  # TODO: floats")}), FIX]
    branch, _ = delivered(crew, repo)
    assert "no TODOs please" in model.prompts[1]
    assert repo.show(branch, "calc.py").decode() == FIXED
    assert "TODO" in repo.git("log", "-p", "--glob=refs/quartet")


def test_b13_a_rename_with_a_declared_test_change(crew, model, repo):
    old = {name: CALC[name] for name in ("calc.py", "tests/test_double.py")}
    old |= {f"{name}.py": f"from calc import double\n\n{name.upper()} = double(1)\n" for name in ("two", "pair")}
    repo.commit(old)
    model.script = whole({name: text.replace("double", "twice") for name, text in old.items()})
    options = {"accept": "python -m pytest -q tests/test_double.py", "goal": "Rename double to twice."}
    branch, proof = delivered(crew, repo, "--test-changes", "tests/test_double.py", **options)
    assert changed(repo, branch) == sorted(old)
    assert (proof["test_changes"], proof["tests_by"]) == (["tests/test_double.py"], "model")
    assert crew.cli("verify", branch, cwd=repo.path).returncode == 0


def build_wheel(folder, version, source):
    with zipfile.ZipFile(folder / f"sums-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sums.py", source)
        info = f"sums-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: sums\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_b14_an_upgrade_waits_for_approval_and_is_proved_in_its_own_environment(crew, model, tmp_path):
    (wheels := tmp_path / "wheels").mkdir()
    build_wheel(wheels, 1, "def minus(a, b):\n    return a - b\n")
    build_wheel(wheels, 2, "def plus(a, b):\n    return a + b\n")
    calc = "import sums\n\n\ndef add(a, b):\n    return sums.minus(a, b)\n"
    test = (
        "import unittest\n\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
    )
    repo = Repo(tmp_path / "project", {"calc.py": calc, "test_calc.py": test, "requirements.txt": "sums==1\n"})
    before = repo.fingerprint()
    model.script = whole({"calc.py": calc.replace("minus", "plus"), "requirements.txt": "sums==2\n"})
    setup = f"uv venv -q .venv && uv pip install -q --no-index -f {wheels} -r requirements.txt"
    task = crew.submit(repo, "--setup", setup, accept="python -m unittest")
    until(lambda: crew.status(task)["state"] in ("awaiting_approval", "failed"))
    assert not list(crew.home.glob("envs/**/sums-2.dist-info"))
    crew.ok("approve", task)
    assert crew.wait(task)["state"] == "done"
    assert proof_of(crew, task)["tests"] == ["test_calc.Add.test_add"]
    assert (len(model.requests), repo.fingerprint()) == (1, before)


def test_b15_the_test_imports_a_module_that_does_not_exist_yet(crew, model, repo):
    repo.commit(
        {"tests/test_text.py": "from shouting import shout\n\n\ndef test_it():\n    assert shout('a') == 'A'\n"}
    )
    model.script = whole({"shouting.py": "def shout(text):\n    return text.upper()\n"})
    _, proof = delivered(crew, repo, accept="python -m pytest -q tests/test_text.py", goal="Make it pass.")
    assert proof["tests"] == ["tests/test_text.py::test_it"]


def test_b15_the_model_searches_reads_and_runs_its_way_to_the_cause(crew, model, repo):
    calc = "from signs import sign\n\n\n" + BROKEN.replace("a - b", "a + sign() * b")
    signs = "import table\n\n\ndef sign():\n    return table.SIGN\n"
    repo.commit({"calc.py": calc, "signs.py": signs, "table.py": "SIGN = -1\n", "notes.txt": "one\nSIGN is odd\nend\n"})
    looks = ["SEARCH: SIGN\\b", "READ: notes.txt:3-3", "RUN: rm calc.py; echo $((6 * 7))"]
    model.script = [*looks, whole({"table.py": "SIGN = 1\n"})]
    branch, _ = delivered(crew, repo, "--attempts", "1")
    assert "notes.txt:2:SIGN is odd" in model.prompts[1]
    assert "notes.txt:3-3\nend" in model.prompts[2]
    assert "\n42\n" in model.prompts[3]
    assert changed(repo, branch) == ["table.py"]


JUNIT = """import calc
fault = '' if calc.add(2, 3) == 5 else '<failure message="wrong sum"/>'
open('out.xml', 'w').write(f'<testsuite><testcase classname="sums" name="add">{fault}</testcase></testsuite>')
raise SystemExit(bool(fault))
"""


@pytest.mark.parametrize(
    ("accept", "tests"),
    [
        ("python check.py", ["sums::add"]),
        ("python -c 'import calc; assert calc.add(1, 1) == 2'", []),
        (f"PYTHONPATH=. pytest {TEST}", [f"{TEST}::test_add"]),
        ("make test", ["tests.test_add::test_add"]),
    ],
)
def test_ids_come_from_whatever_can_report_them(crew, repo, accept, tests):
    repo.commit({"check.py": JUNIT, "Makefile": "test:\n\tPYTHONPATH=. pytest\n"})
    _, proof = delivered(crew, repo, accept=accept)
    assert (proof.get("tests", []), proof["rests_on"]) == (tests, "test ids" if tests else "exit status")


def test_a_keep_node_is_green_before_and_after_and_has_a_real_diff(crew, model, repo):
    repo.commit({"calc.py": FIXED})
    model.script = [FIX, whole({"calc.py": FIXED.replace("2 * x", "add(x, x)")})]
    branch, proof = delivered(crew, repo, "--kind", "keep", accept=ACCEPT, goal="Write double() with add().")
    assert proof["kind"] == "keep"
    assert b"add(x, x)" in repo.show(branch, "calc.py")


@needs_node
def test_b8_a_node_test_that_is_a_plain_script(crew, model, tmp_path):
    test = "require('node:assert').equal(require('../calc').add(2, 3), 5);\n"
    repo = Repo(tmp_path / "project", {"calc.js": "exports.add = (a, b) => a - b;\n", "test/add.js": test})
    model.script = whole({"calc.js": "exports.add = (a, b) => a + b;\n"})
    assert delivered(crew, repo, accept="node --test test/add.js")[1]["tests"] == ["test/add.js"]


@pytest.mark.parametrize("second", [FIXED + "# signed\n", FIXED])
def test_b12_a_hook_that_refused_the_base_too_is_heard_once(crew, model, repo, second):
    hook = repo.path / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngrep -q '# signed' calc.py || { echo sign it; exit 1; }\n")
    hook.chmod(0o755)
    model.script = [FIX, whole({"calc.py": second})]
    branch, _ = delivered(crew, repo)
    assert "sign it" in model.prompts[1]
    assert repo.show(branch, "calc.py").decode() == second


def test_a_test_may_write_its_own_tracked_output(crew, repo):
    repo.commit({"tests/out.txt": "x", TEST: CALC[TEST] + "    open('tests/out.txt', 'w').write('y')\n"})
    assert changed(repo, delivered(crew, repo)[0]) == ["calc.py"]
