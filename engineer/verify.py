"""Replays the proof of each commit on a branch, from git alone."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from common.errors import SetupError
from common.git import GitError, git, resolve
from common.proof import Proof, read_proof
from engineer.proving import regression
from engineer.proving.claim import Claim
from engineer.proving.green import NotGreen
from engineer.proving.prover import Prover, changes_between, commit_changes
from engineer.running.rig import Rig

_SEARCHED_COMMITS = 1000


class Replayed(NamedTuple):
    sha: str
    subject: str
    fault: str  # empty if the proof holds


def verify(repo: str, branch: str, rig_for: Callable[[str, Proof], Rig]) -> Iterator[Replayed]:
    """`rig_for` says how a commit's commands may be run: a proof is the branch's own word, and is not trusted."""
    if (tip := resolve(repo, branch) or resolve(repo, f"origin/{branch}")) is None:
        raise SetupError(f"there is no branch or commit `{branch}`", "fetch it, or see `git branch --all`")
    base = _base(repo, tip)
    shas = git(repo, "rev-list", "--reverse", "--topo-order", f"{base}..{tip}").split() if base else []
    unchecked: list[Proof] = []
    for sha in shas or [tip]:
        tree, parents, message = git(repo, "show", "-s", "--no-show-signature", "--format=%T%n%P%n%B", sha).split(
            "\n", 2
        )
        proof = read_proof(message, tree, parents)
        if isinstance(proof, str):
            fault = proof
        else:
            unchecked.append(proof)
            fault = _replay(repo, sha, unchecked, rig_for, check=proof.checked or sha == tip)
            unchecked = [] if proof.checked else unchecked
        yield Replayed(sha, message.split("\n")[0], fault)


def _base(repo: str, tip: str) -> str | None:
    """The task's base, as the nearest proof gives it."""
    trailer = "--format=%(trailers:key=Quartet-Base,valueonly)"
    named = git(repo, "log", "--first-parent", "--no-show-signature", f"-{_SEARCHED_COMMITS}", trailer, tip).split()
    return resolve(repo, named[0]) if named else None


def _replay(repo: str, sha: str, batch: list[Proof], rig_for: Callable[[str, Proof], Rig], *, check: bool) -> str:
    proof = batch[-1]
    try:
        if git(repo, "merge-base", "--end-of-options", proof.red_at, proof.parent) != proof.red_at:
            return "its red run was on a commit that it does not descend from"
        with rig_for(sha, proof) as rig:
            if fault := _acceptance(rig, sha, proof):
                return fault
            proved = {test for each in batch for test in each.tests}
            result = regression.check(rig, batch[0].parent, sha, list(map(Claim.of, batch)), proved) if check else None
    except (SetupError, GitError) as error:
        return f"it cannot be replayed here: {error.message}" + (f" ({error.hint})" if error.hint else "")
    return result.reason if isinstance(result, regression.Regressed) else ""


def _acceptance(rig: Rig, sha: str, proof: Proof) -> str:
    claim, changes = Claim.of(proof), changes_between(rig.repo, proof.parent, sha)
    if not changes:
        return "it changes nothing"
    own_tests = {path: new for path, new in changes.items() if path in proof.own_tests}
    if refusals := Prover(rig, claim, proof.parent).unconfined(changes):
        return refusals[0]
    at_red = Prover(rig, claim, commit_changes(rig, proof.red_at, own_tests))
    if at_red.red != (proof.kind == "change"):
        return "its tests pass without it" if proof.kind == "change" else "its tests failed before it"
    at_parent = (
        at_red if proof.parent == proof.red_at else Prover(rig, claim, commit_changes(rig, proof.parent, own_tests))
    )
    if refusals := at_parent.refusals({path: new for path, new in changes.items() if path not in own_tests}):
        return refusals[0]
    verdict, _run = at_red.green(sha)
    if isinstance(verdict, NotGreen):
        return verdict.reason
    return "" if set(verdict.tests) >= set(proof.tests) else "the tests that it names did not turn green"
