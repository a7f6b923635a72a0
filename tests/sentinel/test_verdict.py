import pytest
from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.git import commit_tree
from common.home import Home
from common.messages.architect import TaskNode
from common.messages.engineer import Commit
from common.messages.envelope import seal
from common.messages.scout import Finding
from common.proof import Proof, with_trailers
from common.quotes import checksum
from common.state.board import Board
from sentinel.verdict import objection
from tests.sentinel.records import submitted


@pytest.fixture
def audit(repo, tmp_path):
    blobs, board = Blobs(Home(tmp_path / "home")), Board()
    source = {"task": "t", "claim": "", "uri": "u", "retrieved_at": "", "text": blobs.put(b"It says so.")}
    findings = [Finding(quote=quote, sha256=checksum(quote), **source) for quote in ("says so", "made up")]
    for message in (submitted("t", repo), TaskNode(task="t", id="n", name="n", spec="", acceptance_cmd="a"), *findings):
        board.apply(seal(message, "").open())
    task = board.tasks["t"]
    place = dict.fromkeys(("base", "parent", "red_at"), task.tip) | {"tree": repo.git("rev-parse", "HEAD^{tree}")}
    sound = Proof(task="t", node="n", kind="change", accept="a", rests_on="test ids", tests=("x",), **place)

    def audit(proof=None, **reported):
        proof = replace(sound, **proof or {})
        sha = commit_tree(repo.path, sound.tree, sound.parent, with_trailers("Fix", proof))
        commit = Commit(sha=sha, node="n", tests_passed=("x",), logs=blobs.put(b"1 passed"), proof=proof)
        return objection(task, replace(commit, **reported), blobs)

    return audit


def test_sound_evidence_is_accepted(audit):
    assert audit(findings=(checksum("says so"),)) == ""


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tests_passed": ()}, "no test is reported"),
        ({"tests_passed": ("y",)}, "x is not reported"),
        ({"logs": "0" * 64}, "missing or damaged"),
        ({"sha": "0" * 40}, "no such commit"),
        ({"sha": "HEAD"}, "no proof"),
        ({"node": "other"}, "not in the plan"),
        ({"findings": (checksum("made up"),)}, "not in the stored text"),
        ({"findings": ("0" * 64,)}, "did not report"),
        ({"proof": {"tree": "0" * 40}}, "files were changed"),
        ({"proof": {"parent": "0" * 40}}, "branch's tip"),
        ({"proof": {"accept": "true"}}, "another acceptance"),
        ({"proof": {"waived": ("gaming",)}}, "waives gaming"),
        ({"proof": {"test_changes": ("tests/test_add.py",)}}, "changes the tests"),
        ({"proof": {"sandboxed": False}}, "outside the sandbox"),
    ],
)
def test_unsound_evidence_is_refused_with_its_reason(audit, change, reason):
    assert reason in audit(**change)
