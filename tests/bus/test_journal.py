from contextlib import closing

from common.bus.journal import Journal
from common.home import Home
from common.messages.architect import TaskEnded, Ticked
from common.messages.person import Retried
from quartet import tasks
from tests.sentinel.records import submitted, write


def test_a_retry_that_came_too_late_leaves_its_task_ended(tmp_path, repo):
    home = Home(tmp_path / "home")
    for state in ("done", "failed"):
        ending = TaskEnded(task=state, state=state, exit_code=0)
        write(home, submitted(state, repo), ending, Retried(task=state, target=state))
    with closing(Journal(home)) as journal:
        assert (journal.open_tasks(), journal.ended_tasks()) == (["failed"], ["done"])


def test_status_only_names_the_ended_tasks_that_would_make_it_slow(tmp_path, repo, monkeypatch):
    monkeypatch.setattr(tasks, "_LISTED_EVENTS", 10)
    home = Home(tmp_path / "home")
    for task, ticks in {"old": 0, "huge": 20, "new": 0}.items():
        ending = TaskEnded(task=task, state="done", exit_code=0)
        write(home, submitted(task, repo), *[Ticked(task=task)] * ticks, ending)
    status = tasks.status_json(home)
    assert ([task["id"] for task in status["tasks"]], status["not_listed"]) == (["old", "new"], ["huge"])
    assert len(tasks.status_json(home, -1)["tasks"]) == 3
