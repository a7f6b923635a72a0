import json

from architect.review import RETIRE_AFTER
from common.memory.recall import recall, with_procedures
from common.memory.store import Entry, Memory
from tests.support.crew import until
from tests.support.repos import BROKEN, FIX, FIXED, whole


def memory_after(crew, repo, tasks):
    """The repository's memory, once this many tasks have been reviewed."""

    def reviewed():
        memory = json.loads(crew.ok("memory", "list", "--json", "--repo", repo.path))
        return sum(sum(each["endings"].values()) for each in memory["summaries"]) == tasks and memory

    return until(reviewed)


def test_a_lesson_is_tied_to_its_evidence_recalled_and_retired_when_it_keeps_failing(crew, model, repo):
    crew.run(repo)
    assert memory_after(crew, repo, 1)["entries"] == []

    model.script = [whole({"calc.py": FIXED.replace("2 * x", "3 * x")}), FIX]
    task = crew.run(repo, goal="Correct the sum in calc.")
    [lesson] = memory_after(crew, repo, 2)["entries"]
    assert "test_double" in lesson["text"]
    assert lesson["evidence"][0]["commit"] == repo.git("rev-parse", task["branch"])

    model.script = "I cannot."
    crew.run(repo, "--attempts", "1", goal="Something else entirely.")
    assert lesson["id"] not in model.prompts[-1]
    for _ in range(RETIRE_AFTER):
        crew.run(repo, "--attempts", "1", goal="The sum in calc is wrong.")
        assert f"[assumed] lesson {lesson['id']}" in model.prompts[-1]
    assert memory_after(crew, repo, 3 + RETIRE_AFTER)["entries"][0]["retired"]

    crew.ok("memory", "forget", lesson["id"][:6], "--repo", repo.path)
    assert crew.cli("memory", "show", lesson["id"], "--repo", repo.path).returncode == 2


def test_a_command_that_made_a_proved_edit_becomes_a_procedure_under_the_same_proof(crew, model, repo):
    model.script = "APPLY: sed -i 's/a - b/a + b/' calc.py"
    assert repo.show(crew.run(repo)["branch"], "calc.py").decode() == FIXED
    [codemod] = memory_after(crew, repo, 1)["entries"]

    model.script = [f"APPLY: codemod_{codemod['id']} && echo >> tests/test_add.py", f"APPLY: codemod_{codemod['id']}"]
    assert crew.run(repo)["nodes"][0]["attempts"] == 2
    assert "frozen" in model.prompts[-1]
    assert (repo.path / "calc.py").read_text() == BROKEN


def test_procedures_may_call_one_another_and_a_retired_one_is_not_offered():
    entries = [
        Entry(id="a", kind="codemod", text="codemod_b; codemod_a", about="rename widgets"),
        Entry(id="b", kind="codemod", text="echo b", about="rename widgets", retired=True),
        Entry(id="c", kind="codemod", text="echo c", about="sort imports"),
    ]
    memory = Memory(entries={entry.id: entry for entry in entries})
    script = with_procedures(memory, "codemod_a")
    assert ("echo b" in script, "echo c" in script) == (True, False)
    assert [item.label for item in recall(memory, "Rename the widgets")] == ["codemod_a"]
