import os
import sys
import venv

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
