"""The audit of a Commit, by rule. It believes git and the blob store, and not the message."""

from fnmatch import fnmatchcase

from common.bus.blobs import Blobs
from common.bus.client import Bus
from common.git import GitError, git
from common.home import Home
from common.messages.engineer import Commit
from common.messages.sentinel import Verdict
from common.proof import read_proof
from common.quotes import quote_problem
from common.state.task import Task


def give_verdicts(home: Home, task: Task, commits: list[Commit]) -> None:
    with Bus(home, "sentinel") as bus:
        for commit in commits:
            reason = objection(task, commit, Blobs(home))
            verdict = Verdict(task=task.id, sha=commit.sha, accepted=not reason, reason=reason)
            bus.post(
                verdict, key=f"verdict/{task.id}/{commit.sha}/{task.round}", cause=task.event_ids.get(commit.sha, "")
            )
        bus.flush()


def objection(task: Task, commit: Commit, blobs: Blobs) -> str:
    """Why the commit may not land; empty if it may."""
    return _against_task(task, commit) or _against_evidence(task, commit, blobs) or _against_git(task, commit)


def _against_task(task: Task, commit: Commit) -> str:
    proof, node = commit.proof, task.nodes.get(commit.node)
    if node is None:
        return "its node is not in the plan"
    if node.cancelled or task.cancelled:
        return "its work was cancelled"
    if node.commit:
        return "its node has already landed"
    if (proof.task, proof.base) != (task.id, task.spec.base):
        return "its proof belongs to another task"
    if (proof.accept, proof.kind) != (node.plan.acceptance_cmd, node.plan.kind):
        return "its proof is of another acceptance than the node's"
    if not _descends_from_tip(task, commit):
        return "it was not tested on the branch's tip"
    for what, used, allowed in (
        ("waives", proof.waived, task.spec.allow),
        ("retires", proof.retires, node.plan.retires),
    ):
        if extra := sorted(set(used) - set(allowed)):
            return f"it {what} {', '.join(extra)}, which was not approved"
    declared = (*node.plan.test_changes, *task.spec.test_changes)
    if extra := [path for path in proof.test_changes if not _covered(path, declared)]:
        return f"it changes the tests in {', '.join(extra)}, which was not approved"
    if not proof.sandboxed and task.spec.toolchain.sandbox != "none":
        return "its tests ran outside the sandbox"
    return ""


def _covered(path: str, patterns: tuple[str, ...]) -> bool:
    return any(path == each or path.startswith(each.rstrip("/") + "/") or fnmatchcase(path, each) for each in patterns)


def _descends_from_tip(task: Task, commit: Commit) -> bool:
    """Directly, or through the earlier commits of its batch."""
    parent = commit.proof.parent
    for _ in task.commits:
        if parent == task.tip or parent not in task.commits:
            break
        parent = task.commits[parent].proof.parent
    return parent == task.tip


def _against_evidence(task: Task, commit: Commit, blobs: Blobs) -> str:
    if commit.proof.rests_on == "test ids":
        if not commit.tests_passed:
            return "no test is reported as passed"
        if missing := sorted(set(commit.proof.tests) - set(commit.tests_passed)):
            return f"{missing[0]} is not reported as passed"
    if blobs.get(commit.logs) is None:
        return "the log of its green run is missing or damaged"
    for digest in commit.findings:
        if (finding := task.findings.get(digest)) is None:
            return f"it cites the finding {digest[:12]}, which the Scout did not report"
        if problem := quote_problem(finding, blobs):
            return problem
    return ""


def _against_git(task: Task, commit: Commit) -> str:
    try:
        raw = git(
            task.spec.toolchain.repo, "--no-replace-objects", "cat-file", "--end-of-options", "commit", commit.sha
        )
    except GitError:
        return "the repository has no such commit"
    header, _, message = raw.partition("\n\n")
    lines = header.split("\n")
    parents = " ".join(line.removeprefix("parent ") for line in lines if line.startswith("parent "))
    proof = read_proof(message, lines[0].removeprefix("tree "), parents)
    if isinstance(proof, str):
        return proof
    return "" if proof == commit.proof else "its trailers hold another proof than the one reported"
