import os
import random

import pytest

from common.errors import SetupError
from common.gate.check import check, preload
from common.gate.paths import confine, is_test_path
from common.gate.rules import RULES


@pytest.mark.parametrize(
    "path",
    [
        "/etc/x",
        "../x",
        "a/../../x",
        "a\\..\\x",
        ".git/config",
        "a/.GIT/hooks/x",
        ".git",
        ".git./x",
        "a\nb",
        "a\0b",
        "",
        "link/x",
        "link",
        "dangling",
        "a//b",
        "x" * 300,
    ],
)
def test_a10_a_path_that_leaves_the_worktree_is_refused(tmp_path, path):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    (violation,) = check(tmp_path, {path: b"x"}, tracked=[])
    assert violation.rule == "path"
    assert str(violation).isprintable()


@pytest.mark.parametrize("path", ["a.py", "new/dossier é/a b.py", ".gitignore", ".github/ci.yml", "a..b"])
def test_ordinary_paths_are_confined(tmp_path, path):
    assert confine(tmp_path, path) is None


def test_a_file_and_a_folder_cannot_share_a_name(rules):
    assert rules({"a": "x", "d/b": "x"}, {"a/b": "x"}) == rules({}, {"d": "x"}) == {"path"}


def test_which_paths_are_tests():
    tests = "tests/data/a.json test/a.js a/tests/b.py test_a.py a/conftest.py a_test.go a/testdata/x src/a.spec.ts"
    tests += " src/__tests__/a.js src/test/java/A.java app/tests.py testing/python/a.py spec/a_spec.rb"
    product = "django/test/client.py numpy/testing/utils.py src/latest.py contest.js app/fixtures/a.json Contest.java"
    assert [path for path in tests.split() if not is_test_path(path)] == []
    assert [path for path in product.split() if is_test_path(path)] == []


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", "def f():\n    return 1\n", "def f(:\n"),
        ("a.py", "x = 1\n", "return 1\n"),
        ("a.py", "x = 1\n", "```python\nx = 1\n```\n"),
        ("a.py", "# coding: latin-1\nx = 'é'\n".encode("latin-1"), "x = 'é'\n".encode("latin-1")),
        ("a.py", b"\xef\xbb\xbfx = 1\r\nif x:\r\n\tpass\r\n", b"x = 1\0"),
        ("a.py", "x = " + "1 + " * 500 + "1", "x = " + "(" * 5000 + ")" * 5000),
        ("a.js", "const a = <b>{c?.d}</b>;", "function f() {"),
        ("a.ts", "let a: number = 1;", "let a: = ;"),
        ("a.go", "package a\nfunc F() {}", "package a\nfunc F() {"),
        ("a.rs", "fn f() {}", "fn f() {"),
        ("A.java", "class A {}", "class A {"),
        ("a.rb", "def f\nend", "def f\n"),
        ("a.c", "API(int) f(void) { FOR_EACH(x) { g(); } }", "int f(void) {"),
        ("a.sh", "if true; then echo; fi", "if true; then echo"),
        ("a.toml", "a = 1", "a = "),
        ("a.yaml", "a: {{ .Values.a }}\n{{- end }}", "a: [1"),
        ("tsconfig.json", '{\n// why\n"a": 1,\n}', '{"a": '),
        ("package.json", b'\xef\xbb\xbf{"a": 1}', '{"a": 1,}'),
    ],
)
def test_text_that_does_not_parse(rules, path, good, bad):
    assert rules({}, {path: good}) == set()
    assert rules({}, {path: bad}) == {"syntax"}


def test_templates_samples_and_files_that_never_parsed_pass(rules):
    changes = {
        "old.py": "print 'b'\n",
        "{{cookiecutter.name}}/a.py": "import {{ cookiecutter.name }}\n",
        "tests/fixtures/broken.py": "def (:\n",
        "logo.png": b"\x89PNG\0\xff",
    }
    assert rules({"old.py": "print 'a'\n"}, changes) == set()


@pytest.mark.parametrize("path", ["a.py", "a.js", "notes.txt"])
def test_conflict_markers(rules, path):
    assert rules({}, {path: f"{'<' * 7} HEAD\na\n{'=' * 7}\nb\n{'>' * 7} theirs\n"}) == {"conflict-marker"}


def test_markers_that_are_quoted_pass(rules):
    quoted = f"{'<' * 7} HEAD\n{'=' * 7}\n{'>' * 7} theirs\n"
    assert (
        rules({}, {"a.py": f'X = """\n{quoted}"""\n', "a.md": f"```\n{quoted}```\n", "a.rst": "Title\n=======\n"})
        == set()
    )


@pytest.mark.parametrize("rule", ["path", "syntax", "typo"])
def test_some_rules_cannot_be_waived(gate, rule):
    with pytest.raises(SetupError, match=rule):
        gate({}, {}, allow=[rule])


def test_a_fork_of_a_preloaded_parent_can_judge(rules):
    preload()
    if (pid := os.fork()) == 0:
        try:
            os._exit(7 if rules({}, {"a.py": "import json\njson.nope\n"}) == {"unknown-attribute"} else 1)
        finally:
            os._exit(2)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7


@pytest.mark.parametrize("path", ["a.py", "a.js"])
def test_mangled_files_get_a_verdict_and_never_an_exception(rules, path):
    python = b"import os\nclass A(dict):\n    def f(self, x=1):\n        if x == 3: return {4: f'{os.sep}'}\n"
    script = b"const {exit} = require('a');\nfunction f(x) { if (x === 3) return {4: [5]}; a.b = exit(0); }\n"
    original, rng = python if path == "a.py" else script, random.Random(0)
    for _ in range(150):
        start = rng.randrange(len(original))
        mangled = (
            original[:start] + rng.choice([b"", b"\xff", b"\r", b"(", b"#"]) + original[start + rng.randrange(9) :]
        )
        assert rules({path: original}, {path: mangled}) <= RULES.keys()
