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
        bus.publish(result, key=f"{work.task}/{work.name}")


def crashed(work: Work) -> Deliberated:
    problem = Problem(f"the Architect crashed in its `{work.kind}` step", "see the Architect's file under logs/")
    return Deliberated(task=work.task, work=work.name, problem=problem)


def _steps(home: Home, board: Board, work: Work) -> list[Step]:
    from architect.derive import derive

    return derive(home, board.tasks[work.task])
