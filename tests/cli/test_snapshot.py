import pytest

from tests.support.repos import ACCEPT, BROKEN, Repo

NEW_TEST = "def test_new():\n    assert False\n"
UNRELATED = {
    ".env": "KEY=1\n",
    "notes.txt": "todo\n",
    "scratch.py": "import calc\n",
    "scratch/cases.json": "{}",
    "env/pyvenv.cfg": "",
    "env/lib/test_inside.py": NEW_TEST,
}


def test_a_clean_checkout_needs_no_snapshot(draft, repo):
    repo.write(UNRELATED)
    spec = draft(accept=ACCEPT).spec
    assert (spec.base, spec.snapshot) == (repo.git("rev-parse", "HEAD"), ())


def test_b2_staged_unstaged_and_needed_untracked_work_becomes_one_commit(draft, repo):
    repo.write({"staged.py": "x = 1\n", "calc.py": BROKEN + "# staged\n"})
    repo.git("add", "-A")
    repo.write({"calc.py": BROKEN + "# unstaged\n", "tests/test_new.py": NEW_TEST, **UNRELATED})
    repo.write({"tests/test_other.py": NEW_TEST})
    (repo.path / "tests/test_double.py").unlink()
    before = repo.fingerprint()
    spec = draft(accept="pytest -q tests/test_new.py::test_new").spec
    assert spec.snapshot == ("calc.py", "staged.py", "tests/test_double.py", "tests/test_new.py")
    assert repo.show(spec.base, "calc.py").endswith(b"# unstaged\n")
    assert repo.git("rev-parse", f"{spec.base}^") == repo.git("rev-parse", "HEAD")
    assert repo.git("log", "-1", "--format=%(trailers:key=Quartet-Snapshot,valueonly)", spec.base) == "1"
    assert repo.fingerprint() == before


@pytest.mark.parametrize(
    ("accept", "tracked", "needed"),
    [
        ("pytest -q", {}, {"tests/test_new.py": NEW_TEST, "tests/conftest.py": ""}),
        ("cd tests && pytest -k new > notes.txt", {}, {"tests/test_new.py": NEW_TEST}),
        ("python -m unittest tests.test_new.Case", {}, {"tests/test_new.py": NEW_TEST, "tests/__init__.py": ""}),
        ("make test", {}, {"Makefile": "test:\n\tsh run.sh\n", "run.sh": "pytest\n", "tests/test_new.py": NEW_TEST}),
        (
            "pytest 'tests/test_né w.py'",
            {},
            {
                "tests/test_né w.py": 'from helpers import (\n  load,\n)\n# see "notes.txt"\nload("cases.json")\n',
                "tests/helpers.py": "from pkg import inner\n",
                "tests/data/cases.json": "{}",
                "src/pkg/__init__.py": "",
                "src/pkg/inner.py": "from . import deep\ndef broken(:\n",
                "src/pkg/deep.py": "",
            },
        ),
        (ACCEPT, {"calc.py": "import fresh\n"}, {"fresh.py": "open('table.csv')\n", "table.csv": "1\n"}),
        (
            ACCEPT,
            {"tests/test_add.py": "(HERE / 'golden').glob('*')\n"},
            {"tests/golden/a.txt": "", "tests/golden/b": ""},
        ),
        (ACCEPT, {"tests/test_double.py": "import scratch\n"}, {}),
        (
            "node --test",
            {},
            {"test/a.js": "require('../lib/sum')\n", "lib/sum.js": "import d from './d.json'\n", "lib/d.json": "1"},
        ),
    ],
)
def test_only_what_the_acceptance_needs_is_taken(draft, repo, accept, tracked, needed):
    if tracked:
        repo.commit(tracked)
    repo.write(UNRELATED | needed)
    assert set(draft(accept=accept).spec.snapshot) == set(needed)


def test_a_secret_stays_off_the_branch_even_if_a_test_names_it(draft, repo):
    secrets = {
        ".env.test": "A=1\n",
        "tests/credentials.json": "{}",
        "tests/server.txt": "-----BEGIN RSA PRIVATE KEY-----\n",
        "settings.py": "API_KEY = 'made-up-for-this-test'\n",
    }
    test = "import settings\nopen('.env.test'), open('credentials.json'), open('server.txt')\n"
    repo.write({**secrets, ".env": "B=2\n", "tests/test_secrets.py": test})
    repo.git("add", ".env")
    made = draft(accept="pytest tests/test_secrets.py")
    assert made.spec.snapshot == ("tests/test_secrets.py",)
    assert {warning.split()[0] for warning in made.warnings} == {*secrets, ".env"}


def test_a_plans_commands_count_and_base_takes_nothing(draft, repo, tmp_path):
    repo.write({"tests/test_new.py": NEW_TEST})
    plan = tmp_path / "plan.toml"
    plan.write_text('[[node]]\nid = "a"\nspec = "Do."\nacceptance_cmd = "pytest tests/test_new.py"\n')
    assert draft(plan=str(plan)).spec.snapshot == ("tests/test_new.py",)
    assert draft(plan=str(plan), base="main").spec.snapshot == ()


def test_b4_b6_a_detached_linked_worktree_of_a_shallow_clone_with_a_submodule(draft, repo, tmp_path, monkeypatch):
    library = Repo(tmp_path / "library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor")
    repo.commit({})
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", tmp_path / "shallow")
    linked = tmp_path / "mon café"
    repo.git("-C", tmp_path / "shallow", "worktree", "add", "-q", "--detach", linked)
    (linked / "tests/test_new.py").write_text(NEW_TEST)
    (linked / "calc.py").chmod(0o755)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    spec = draft(repo=str(linked / "tests"), accept="pytest test_new.py").spec
    assert (spec.toolchain.repo, spec.snapshot) == (str(linked), ("calc.py", "tests/test_new.py"))
    assert repo.git("-C", linked, "ls-tree", spec.base, "vendor").startswith("160000")
    assert repo.git("-C", linked, "status", "--short") == "M calc.py\n?? tests/test_new.py"
