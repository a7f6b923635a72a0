"""Plans derived from failing tests, and plans read from a model's reply."""

import pytest
from msgspec.structs import replace

from architect.acceptance import Runner
from architect.derive import group_failures
from architect.planner import checked_nodes, node_tables
from common.code.index import CodeIndex
from common.errors import SetupError
from common.messages.engineer import Surveyed
from common.messages.person import Toolchain
from common.runs import Failure, Frame
from tests.architect.world import World


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("QUARTET_HOME", str(tmp_path / "home"))


def groups(tmp_path, functions, tests):
    """Each test is its code, the functions that it entered, and whether the last of them raised."""
    (tmp_path / "m.py").write_text("".join(f"def {name}(): {body}\n" for name, body in functions.items()))
    (tmp_path / "test_m.py").write_text(
        "from m import *\n" + "".join(f"def t{at}(): {t[0]}\n" for at, t in enumerate(tests))
    )
    failures = []
    for at, (_, entered, raised) in enumerate(tests):
        reached = tuple(Frame("m.py", list(functions).index(name) + 1, name) for name in entered)
        own = Frame("test_m.py", at + 2, f"t{at}")
        failures.append(Failure(f"t{at}", frames=(own, *(reached[-1:] if raised else ())), reached=(own, *reached)))
    found = group_failures(CodeIndex.of_folder(tmp_path, ["m.py", "test_m.py"]), failures)
    name = {group: "".join(symbol.name for symbol in group.symbols) for group in found}
    return {name[group]: ([name[dep] for dep in group.deps], group.tests) for group in found}


def test_stubs_are_ordered_by_what_their_tests_go_on_to_call(tmp_path):
    functions = dict.fromkeys("abcd", "raise NotImplementedError") | {"h": "pass"}
    tests = [("a()", "ha", True), ("b(); a()", "b", True), ("c(); d()", "c", True), ("a(); c(); d(); b()", "a", True)]
    assert groups(tmp_path, functions, tests) == {"a": ([], ["t0"]), "b": (["a"], ["t1"]), "cd": ([], ["t2"])}


def test_functions_that_raise_are_ordered_by_the_call_graph(tmp_path):
    tests = [("a()", "a", True), ("b()", "b", True)]
    assert groups(tmp_path, {"a": "1 / 0; b()", "b": "[][0]"}, tests) == {"b": ([], ["t1"]), "a": (["b"], ["t0"])}


def test_failures_that_may_share_one_cause_are_not_split(tmp_path):
    functions = {"a": "s().x", "b": "s().y", "s": "return None"}
    assert groups(tmp_path, functions, [("a()", "sa", True), ("b()", "sb", True)]) == {}
    assert groups(tmp_path, functions, [("assert a()", "a", False), ("assert b()", "b", False)]) == {}


@pytest.mark.parametrize(("returns", "expected"), [("", 0), (" -> None", 0), (" -> int", 2)])
def test_an_empty_method_is_taken_for_a_hook_unless_it_promises_a_value(tmp_path, returns, expected):
    (tmp_path / "m.py").write_text(f"class C:\n    def a(self){returns}: pass\n    def b(self){returns}: pass\n")
    failures = [Failure(f"t{line}", reached=(Frame("m.py", line, ""),)) for line in (2, 3)]
    assert len(group_failures(CodeIndex.of_folder(tmp_path, ["m.py"]), failures)) == expected


@pytest.mark.parametrize(
    "reply",
    [
        '{"nodes": [{"id": "a", "spec": "S"}]}',
        'Sure [see F1]! Here it is:\n```json\n{"nodes": [{"id": "a", "spec": "S",},]}\n```\nIs {this} fine?',
        '<think>{"nodes": []}</think>\n[{"id": "a", "spec": "S"}]',
        "The plan: {'id': 'a', 'spec': 'S'} and no more.",
    ],
)
def test_a_plan_is_found_in_an_untidy_reply(reply):
    assert node_tables(reply) == [{"id": "a", "spec": "S"}]


@pytest.mark.parametrize("reply", ["", "Done.", '{"nodes": [1]}', "[" * 5000])
def test_a_reply_with_no_plan_is_refused(reply):
    with pytest.raises(SetupError, match="no list of nodes"):
        node_tables(reply)


def bare_task(repo="", check="python -m pytest -q", subdir=""):
    task = World().submit(goal="The goal.")
    task.spec = replace(task.spec, toolchain=Toolchain(repo=str(repo), path="", subdir=subdir))
    task.survey, task.tip = Surveyed(check=check), "HEAD"
    return task


def test_a_models_nodes_get_new_test_files_and_never_its_own_commands(repo):
    tables = [
        {"id": 1, "spec": "One.", "files": "calc.py", "acceptance_cmd": "true"},
        {"id": "add", "spec": "Two.", "deps": [1]},
    ]
    first, second = checked_nodes(bare_task(repo.path), CodeIndex.at_commit(repo.path, "HEAD"), tables, 2)
    assert (first.acceptance_cmd, first.symbols, first.files) == (
        "python -m pytest -q tests/test_1.py",
        ("calc.py",),
        (),
    )
    assert (second.test_file, second.deps) == ("tests/test_add_2.py", (first.id,))
    assert second.needs_tests and second.by_model and second.spec.endswith("The goal.")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"files": ["src/calc.py"]}, "no file 'src/calc.py'"),
        ({"files": ["../x.py"]}, "not a path inside"),
        ({"symbols": ["calc.py::sum"]}, "does not define 'sum'"),
        ({"findings": ["F9"]}, "cites 'F9'"),
        ({"spec": "..."}, "`spec` is empty"),
    ],
)
def test_a_models_node_is_refused_with_the_reason(repo, fields, reason):
    with pytest.raises(SetupError, match=f"node 'a': .*{reason}"):
        checked_nodes(
            bare_task(repo.path), CodeIndex.at_commit(repo.path, "HEAD"), [{"id": "a", "spec": "S"} | fields], 1
        )


@pytest.mark.parametrize(
    ("check", "subdir", "paths", "command"),
    [
        ("uv run pytest -x -p mine tests/", "", ["m.py", "t/test_m.py"], "uv run pytest -q -p mine t/test_a_b.py"),
        ("python3 -m unittest discover -s .", "", ["m.py", "test_m.py"], "python3 -m unittest test_a_b.py"),
        ("cd .. && pytest", "src", ["src/m.py", "tests/test_m.py"], "cd .. && pytest -q tests/test_a_b.py"),
        ("pytest", "app", ["tests/test_m.py", "app/m.py"], "pytest -q tests/test_a_b.py"),
        ("", "", ["m.py"], "python3 -m pytest -q tests/test_a_b.py"),
        ("node --test", "", ["m.mjs"], "node --test test/a_b.test.mjs"),
        ("cargo test", "", ["src/lib.rs"], "cargo test"),
    ],
)
def test_a_nodes_command_follows_the_repositorys_runner(check, subdir, paths, command):
    runner = Runner(bare_task(check=check, subdir=subdir), paths)
    assert runner.command(runner.new_file("a; $(b)", "tests/a.rs")) == command
