import json

import pytest
from msgspec.structs import replace

from common.proof import read_proof, with_trailers
from tests.support.crew import Crew
from tests.support.repos import BROKEN, FIXED, Repo


@pytest.fixture
def clone(crew, repo, tmp_path):
    assert crew.run(repo, "--branch", "fix")["state"] == "done"
    repo.git("clone", "-q", "--no-local", "-b", "fix", repo.path, tmp_path / "clone")
    return Repo(tmp_path / "clone", None)


def forge(clone, files):
    """Amend the commit, and give it trailers that fit."""
    tree, parent, message = clone.git("show", "-s", "--format=%T%n%P%n%B").split("\n", 2)
    proof = read_proof(message, tree, parent)
    clone.write(files)
    clone.git("add", "-A")
    clone.git("commit", "-q", "--amend", "-m", with_trailers("Forged", replace(proof, tree=clone.git("write-tree"))))


def test_verify_passes_in_a_fresh_clone_and_fails_after_any_tampering(clone, tmp_path):
    stranger, proved = Crew(tmp_path / "other-home"), clone.git("rev-parse", "HEAD")

    def verdict():
        done = stranger.cli("verify", "fix", "--json", cwd=clone.path)
        clone.git("reset", "-q", "--hard", proved)
        return done.returncode, json.loads(done.stdout.splitlines()[-1])["reason"]

    assert verdict() == (0, "")
    clone.write({"calc.py": FIXED + "X = 1\n"})
    clone.git("commit", "-qa", "--amend", "--no-edit")
    assert verdict() == (1, "its files were changed after the proof")
    clone.git("commit", "-q", "--amend", "-m", "Other words\n" + clone.git("show", "-s", "--format=%B"))
    assert verdict() == (1, "its message was changed after the proof")
    clone.commit({"more.txt": "x\n"})
    assert verdict() == (1, "it has no proof")
    forge(clone, {"calc.py": BROKEN.replace("a - b", "a * b")})
    assert verdict() == (1, "still failing: tests/test_add.py::test_add")
    forge(clone, {"calc.py": FIXED.replace("2 * x", "x")})
    assert verdict() == (1, "the change breaks tests/test_double.py::test_double")
    forge(clone, {"calc.py": BROKEN, "tests/test_add.py": "def test_add():\n    pass\n"})
    assert "frozen" in verdict()[1]
