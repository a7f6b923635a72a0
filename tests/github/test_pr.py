"""`quartet pr` against a bare remote and a mock of the API."""

import json
import os
import pty
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from common.messages.architect import Planned, TaskEnded, TaskNode
from common.messages.engineer import Commit, Landed
from common.messages.person import Retried
from common.messages.scout import Finding
from common.proof import Proof
from tests.support.repos import FIXED, Repo
from tests.web.records import record, submitted

WORKFLOW = Path(__file__).parents[2] / "deploy" / "github" / "quartet-verify.yml"
HOSTILE = "```\n@everyone fixes #1 <img src=x> `![](http://example.org/x)"


def land(crew, repo, task, name, parent, ending="done", findings=()):
    sha = repo.git("commit-tree", "-p", parent, "-m", name, "HEAD^{tree}")
    shas = dict.fromkeys(("base", "parent", "tree", "red_at"), parent)
    proof = Proof(task=task, node=name, kind="change", accept="pytest", rests_on="test ids", tests=(name,), **shas)
    node = f"n{sha[:7]}"
    record(
        crew,
        TaskNode(task=task, id=node, name=name, spec=name, acceptance_cmd="pytest"),
        Planned(task=task),
        Commit(task=task, sha=sha, node=node, tests_passed=(name,), logs="", proof=proof, findings=findings),
        Landed(task=task, shas=(sha,)),
        TaskEnded(task=task, state=ending, exit_code=0),
    )
    return sha


@pytest.fixture
def pr(github, own_crew):
    return lambda *args, **options: own_crew.cli("pr", *args, env=github.env, **options)


def test_an_issue_becomes_one_pull_request_that_the_workflow_verifies(github, crew, model, repo, tmp_path):
    def pr(*args):
        return crew.cli("pr", task["id"], *args, env=github.env)

    github.issues[7] = {"title": "add() subtracts", "body": "Two and three give minus one.", "user": {"login": "a"}}
    repo.write({"tests/test_add.py": (repo.path / "tests/test_add.py").read_text() + "    assert add(1, 1) == 2\n"})
    task = crew.run(repo, "--yes", goal=f"http://{github.host}/acme/calc/issues/7", env=github.env)
    assert task["state"] == "done" and "> Two and three give minus one." in model.prompts[0]

    for flags in ((), ("--yes",), ("--push",)):
        assert (refused := pr(*flags)).returncode == 2
    assert "snapshot of your uncommitted work:\n  tests/test_add.py" in refused.stderr
    assert "Closes acme/calc#7." in pr("--dry-run").stdout
    assert list(github.branches()) == ["main"] and not github.pulls

    first, second = json.loads(pr("--push", "--with-snapshot", "--json").stdout), json.loads(pr("--json").stdout)
    [pull] = github.pulls
    assert (first["created"], second["created"]) == (True, False) and first["url"] == second["url"] == pull["html_url"]
    assert (pull["title"], pull["base"]["ref"], pull["draft"]) == ("add() subtracts", "main", False)
    assert "## Plan" in pull["body"] and "red to green: tests/test_add.py::test_add" in pull["body"]
    assert str(tmp_path) not in pull["body"]

    repo.git("clone", "-q", github.bare, tmp_path / "clone")
    clone = Repo(tmp_path / "clone", files=None)
    clone.git("checkout", "-q", "--detach", pull["head"]["sha"])
    assert (clone.path / "calc.py").read_text() == FIXED
    assert "proved" in crew.ok(*WORKFLOW.read_text().rpartition("run: quartet ")[2].split(), cwd=clone.path)


@pytest.mark.parametrize(("answer", "pulls"), [("\n", 0), ("y\n", 1)])
def test_a_terminal_is_asked_and_typing_ahead_approves_nothing(github, own_crew, repo, answer, pulls):
    base = repo.commit({"notes.txt": "private"}, "Not pushed yet")
    land(own_crew, repo, task := submitted(own_crew, repo), "add", base)
    screen, terminal = pty.openpty()
    os.write(screen, b"y\n")
    with own_crew.popen("pr", task, env=github.env, stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(screen, 4096)
        os.write(screen, answer.encode())
    os.close(screen)
    assert b"Not pushed yet" in shown
    assert (len(github.pulls), len(github.branches()), process.returncode) == (pulls, 1 + pulls, 1 - pulls)


def test_a_branch_with_other_work_is_never_overwritten_or_extended(github, own_crew, repo, pr):
    base = repo.git("rev-parse", "HEAD")
    land(own_crew, repo, task := submitted(own_crew, repo), "add", base)
    for theirs in (base, repo.commit({"theirs.txt": "x"})):
        repo.git("push", "-q", "origin", f"{theirs}:refs/heads/quartet/{task}")
        assert "never overwrites" in pr(task, "--push").stderr
        assert github.branches()[f"quartet/{task}"] == theirs and not github.pulls


def test_a_retry_updates_the_draft_and_a_merged_branch_does_not_come_back(github, own_crew, repo, pr):
    task = submitted(own_crew, repo)
    assert "is still queued" in pr(task, "--push").stderr
    first = land(own_crew, repo, task, "first", repo.git("rev-parse", "HEAD"), "partial")
    github.lose_answer = True
    assert pr(task, "--push", "--into", "upstream/calc").stdout.endswith("/upstream/calc/pull/1\n")
    [pull] = github.pulls
    assert pull["draft"] and pull["head"]["label"] == f"acme:quartet/{task}"

    pull["body"] += "\nA reviewer's note."
    record(own_crew, Retried(task=task, target=task))
    second = land(own_crew, repo, task, "second", first)
    assert pr(task).returncode == 2 and github.branches()[f"quartet/{task}"] == first
    assert pr(task, "--push").returncode == 0 and github.branches()[f"quartet/{task}"] == second
    assert second in pull["body"] and pull["body"].endswith("A reviewer's note.")

    pull["state"], pull["head"]["sha"] = "closed", second
    repo.git("push", "-q", "origin", f":quartet/{task}")
    assert "(closed)" in pr(task, "--push").stderr
    assert len(github.pulls) == 1 and list(github.branches()) == ["main"]


def test_a_pre_push_hook_or_a_bad_token_stops_it(github, own_crew, repo, pr):
    land(own_crew, repo, task := submitted(own_crew, repo), "add", repo.git("rev-parse", "HEAD"))
    repo.write({".git/hooks/pre-push": "#!/bin/sh\necho a secret was found\nexit 1\n"})
    (repo.path / ".git/hooks/pre-push").chmod(0o755)
    assert "a secret was found" in pr(task, "--push").stderr
    github.env["GH_ENTERPRISE_TOKEN"] = "expired-token"
    assert "Bad credentials" in (said := pr(task, "--push").stderr) and "expired-token" not in said
    assert list(github.branches()) == ["main"] and not github.pulls


def test_quotes_are_cited_as_inert_text_within_the_limit_of_a_body(github, own_crew, repo, pr):
    task = submitted(own_crew, repo, HOSTILE)
    uris = [
        "https://me:hunter2@example.org/news?key=hunter2",
        "file:///home/hunter2/notes.md",
        "https://example.org/> @x",
    ]
    findings = [
        Finding(
            task=task, claim="c", uri=uri, quote=HOSTILE + "long " * 900 * (at > 2), retrieved_at="t", sha256=str(at)
        )
        for at, uri in enumerate(uris * 30)
    ]
    record(own_crew, *findings)
    land(own_crew, repo, task, HOSTILE, repo.git("rev-parse", "HEAD"), findings=tuple(each.sha256 for each in findings))
    assert pr(task, "--push").returncode == 0
    body = github.pulls[0]["body"]
    blocks = MarkdownIt().parse(body)
    inline = [child for block in blocks for child in block.children or ()]
    assert sum(block.type == "fence" and block.content == HOSTILE + "\n" for block in blocks) == 4
    assert not [each for each in inline if each.type != "code_inline" and set("@#<") & set(each.content)]
    assert {each.attrs["href"] for each in inline if each.type == "link_open"} == {"https://example.org/news"}
    assert "hunter2" not in body and " more" in body
