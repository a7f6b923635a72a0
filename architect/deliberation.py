"""Does one piece of slow work, in a forked process, and publishes the result."""

from architect.work import Work
from common.bus.client import Bus
from common.errors import QuartetError
from common.home import Home
from common.messages.architect import Deliberated, Step
from common.messages.engineer import Problem
from common.state.board import Board


def deliberate(home: Home, board: Board, work: Work) -> None:
    try:
        result = Deliberated(task=work.task, work=work.name, steps=tuple(_steps(home, board, work)))
    except QuartetError as error:
        result = Deliberated(
            task=work.task, work=work.name, problem=Problem(error.message, error.hint, error.exit_code)
        )
    with Bus(home, "architect") as bus:
        bus.publish(result, key=work.key)


def crashed(work: Work) -> Deliberated:
    problem = Problem(f"the Architect crashed in its `{work.kind}` step", "see the Architect's file under logs/")
    return Deliberated(task=work.task, work=work.name, problem=problem)


def _steps(home: Home, board: Board, work: Work) -> list[Step]:
    # Imported here, so that the idle tier holds neither the parser nor the model client.
    task = board.tasks[work.task]
    if work.kind == "derive":
        from architect.derive import derive

        return derive(home, task)
    if work.kind == "plan":
        from architect.planner import plan

        return plan(home, board, work)
    if work.kind == "replan":
        from architect.replanner import replan

        return replan(home, board, work)
    from architect import approval

    return approval.adopt_edit(task) if work.kind == "edit" else approval.request(task)
