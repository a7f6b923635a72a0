import random

import pytest

from common.errors import SetupError
from common.messages.person import PlannedNode
from common.plan import MAX_NODES, plan_toml, read_plan, validate
from tests.architect.world import node

ONE = '[[node]]\nid = "café"\nspec = """\nFirst line.\nSecond."""\nacceptance_cmd = "pytest"\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "plan.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_plan(tmp_path / "plan.toml")

    return read


def test_a_plan_saved_on_windows_reads_the_same(read):
    windows = b"\xef\xbb\xbf" + ONE.replace("\n", "\r\n").encode()
    assert read(windows) == read(ONE) == (PlannedNode("café", "First line.\nSecond.", "pytest"),)


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("", "no nodes", "[[node]]"),
        (ONE.replace("[[node]]", "[[nodes]]"), "unknown field `nodes`", "`node`"),
        (ONE.replace("acceptance_cmd", "acceptance"), "node 'café': unknown key 'acceptance'", "`acceptance_cmd`"),
        (ONE.replace('id = "café"\n', ""), "node number 1: Object missing required field `id`", ""),
        (ONE + 'deps = "x"', "node 'café': Expected `array`, got `str` - at `deps`", ""),
        (ONE + 'kind = "refactor"', "node 'café': Invalid enum value 'refactor'", ""),
        (ONE + 'deps = ["cafe"]', "node 'café': unknown dependency 'cafe'", "`café`"),
        (ONE + 'deps = ["café"]', "cycle: café -> café", ""),
        (ONE.replace("pytest", " "), "node 'café': `acceptance_cmd` is empty", ""),
        (ONE.replace("café", "a\\u001b[2J"), "node 'a\\x1b[2J': an id is one line", ""),
        (ONE + 'files = ["../x.py"]', "node 'café': '../x.py' is not a path inside", ""),
        (ONE + 'files = [".git/config"]', "is not a path inside", ""),
        (ONE + "files = ['src\\x.py']", "holds a backslash", "/"),
    ],
)
def test_a_malformed_plan_is_refused_with_the_node_and_the_reason(read, text, message, hint):
    with pytest.raises(SetupError) as refusal:
        read(text)
    assert message in refusal.value.message
    assert hint in refusal.value.hint


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"symbols": ("calc.py::ad",)}, "calc.py does not define 'ad'"),
        ({"symbols": ("calk.py::add",)}, "no file 'calk.py'"),
        ({"test_changes": ("tests/test_ad.py",)}, "no file 'tests/test_ad.py'"),
        ({"findings": ("made-up",)}, "not a Finding"),
    ],
)
def test_files_symbols_and_citations_must_be_real(repo, fields, message):
    real = node("real", symbols=("calc.py::add", "new.py"), test_changes=("tests/*.py",), findings=("quote",))
    validate([real], repo.path, findings={"quote"})
    with pytest.raises(SetupError, match=f"node 'unreal': .*{message}"):
        validate([real, node("unreal", **fields)], repo.path, findings={"quote"})


def test_the_longest_chain_validates_and_its_cycle_is_named_briefly():
    chain = [node(f"n{at}", f"n{at + 1}") for at in range(MAX_NODES - 1)]
    validate([*chain, node(f"n{MAX_NODES - 1}")])
    with pytest.raises(SetupError, match="cycle") as refusal:
        validate([*chain, node(f"n{MAX_NODES - 1}", "n0")])
    assert len(refusal.value.message) < 200


def test_a_written_plan_reads_back_as_it_was(read):
    rng = random.Random(4)
    for _ in range(200):
        spec, command = ("x" + "".join(rng.choices("\"'\\\n\r\t\x7f\x1b é😀#]u", k=12)) for _ in range(2))
        plan = (PlannedNode("a", spec, command, retires=(spec,), kind="keep"), node("b", "a", files=("x y.py",)))
        assert read(plan_toml(plan)) == plan
