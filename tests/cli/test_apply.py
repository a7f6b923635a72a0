from types import SimpleNamespace

import pytest

from common.errors import QuartetError
from quartet.applying import apply
from tests.support.repos import BROKEN, FIXED


@pytest.fixture
def task(repo):
    """A result that edits a file, adds one in a new folder and removes one."""
    base = repo.git("rev-parse", "HEAD")
    repo.git("checkout", "-qb", "result")
    (repo.path / "tests/test_double.py").unlink()
    tip = repo.commit({"calc.py": FIXED, "new/é [1].bin": b"\0\1"})
    repo.git("checkout", "-q", "main")
    return SimpleNamespace(id="abc", landed=[tip], tip=tip, spec=SimpleNamespace(base=base, branch="result"))


def test_the_result_is_merged_with_later_edits_and_nothing_is_staged(repo, task):
    repo.write({"calc.py": BROKEN + "# mine\n", "notes.txt": "mine\n"})
    index = repo.fingerprint()[".git/index"]
    assert apply(task, repo.path) == ["calc.py", "new/é [1].bin", "tests/test_double.py"]
    assert (repo.path / "calc.py").read_text() == FIXED + "# mine\n"
    assert (repo.path / "new/é [1].bin").read_bytes() == b"\0\1"
    assert not (repo.path / "tests/test_double.py").exists()
    after = repo.fingerprint()
    assert after[".git/index"] == index
    assert apply(task, repo.path) == []
    assert repo.fingerprint() == after


@pytest.mark.parametrize(
    "mine",
    [
        {"calc.py": BROKEN.replace("a - b", "b - a")},
        {"tests/test_double.py": "# edited, and the result removes it\n"},
        {"new/é [1].bin": "already here"},
        {"new": "a file where the folder goes"},
        {"new/é [1].bin/inner": "a folder where the file goes"},
    ],
)
@pytest.mark.parametrize("ignored", [False, True])
def test_a_conflict_changes_nothing(repo, task, mine, ignored):
    repo.write(mine | ({".git/info/exclude": "new\n"} if ignored else {}))
    before = repo.fingerprint()
    with pytest.raises(QuartetError, match="nothing was changed") as refusal:
        apply(task, repo.path)
    assert next(iter(mine)) in refusal.value.message
    assert repo.fingerprint() == before


def test_b5_a_checkout_with_crlf_keeps_it(repo, task):
    repo.git("config", "core.autocrlf", "true")
    repo.write({"calc.py": BROKEN.replace("\n", "\r\n")})
    apply(task, repo.path)
    assert (repo.path / "calc.py").read_bytes() == FIXED.replace("\n", "\r\n").encode()
