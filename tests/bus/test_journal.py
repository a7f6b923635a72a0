from contextlib import closing

from common.bus.journal import Journal
from common.home import Home
from common.messages.architect import TaskEnded
from common.messages.person import Retried
from tests.sentinel.records import submitted, write


def test_a_retry_that_came_too_late_leaves_its_task_ended(tmp_path, repo):
    home = Home(tmp_path / "home")
    for state in ("done", "failed"):
        ending = TaskEnded(task=state, state=state, exit_code=0)
        write(home, submitted(state, repo), ending, Retried(task=state, target=state))
    with closing(Journal(home)) as journal:
        assert (journal.open_tasks(), journal.ended_tasks()) == (["failed"], ["done"])
