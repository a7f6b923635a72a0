import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from common.errors import SetupError
from common.gate.commits import check_commits
from common.gate.environment import search_path
from common.git import git


def commit(repo, files):
    for path, text in files.items():
        (repo / path).write_text(text)
    git(repo, "add", "-A")
    git(repo, "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-qm", "Change")


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q")
    commit(tmp_path, {"lib.py": "def parse(): ...\n", "é b.py": ""})
    return tmp_path


def test_commits_are_judged_whatever_the_checkout_holds(repo):
    (repo / "link.py").symlink_to("../not python")
    commit(repo, {"é b.py": "import lib\nlib.parser()\n"})
    (repo / "lib.py").write_text("def parser(): ...\n")
    (violation,) = check_commits(repo, "HEAD~", "HEAD")
    assert (violation.path, violation.line, violation.rule) == ("é b.py", 2, "unknown-attribute")
    assert check_commits(repo, "HEAD~", "HEAD", allow=["unknown-attribute"]) == []
    assert git(repo, "status", "--porcelain") == " M lib.py"


def test_an_unknown_revision_is_named(repo):
    with pytest.raises(SetupError, match="nope"):
        check_commits(repo, "nope", "HEAD")


def test_a_virtual_environment_is_found_without_running_it(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    (site,) = (tmp_path / ".venv" / "lib").glob("*/site-packages")
    (site / "hook.pth").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n")
    assert search_path(tmp_path, {"PATH": ""}) == [site]
    assert search_path(tmp_path / "other", {"VIRTUAL_ENV": str(tmp_path / ".venv")}) == [site]
    assert search_path(tmp_path / "other", {"PATH": str(tmp_path / ".venv" / "bin")}) == [site]
    assert not (tmp_path / "ran").exists()


def test_the_python_on_path_is_asked_in_isolation(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit(1)\n")
    assert search_path(tmp_path, {"PATH": os.path.dirname(os.path.realpath(sys.executable))}) is not None
    assert search_path(tmp_path, {"PATH": ""}) is None


def quartet_gate(repo, *arguments):
    command = [Path(sys.executable).with_name("quartet"), "gate", *arguments]
    return subprocess.run(command, cwd=repo, capture_output=True, text=True, check=False)


def test_the_command_prints_json_lines_and_exits_1(repo):
    commit(repo, {"lib.py": "def other(x):\n    return y\n"})
    refused = quartet_gate(repo, "HEAD~..HEAD")
    lines = [json.loads(line) for line in refused.stdout.splitlines()]
    assert refused.returncode == 1
    assert [(line["path"], line["line"], line["rule"]) for line in lines] == [
        ("lib.py", 1, "dropped-definition"),
        ("lib.py", 2, "undefined-name"),
    ]
    passed = quartet_gate(repo, "HEAD~...", "--spec", "Remove parse", "--allow", "undefined-name")
    assert (passed.returncode, passed.stdout) == (0, "")


@pytest.mark.parametrize("text", ["HEAD", "nope..HEAD"])
def test_the_command_explains_a_bad_range(repo, text):
    refused = quartet_gate(repo, text)
    assert refused.returncode == 2
    assert "hint:" in refused.stderr
