"""Runs a repository's tests in the sandbox, to show that a task could, before anything is spent."""

from collections.abc import Mapping
from typing import NamedTuple

from common.errors import QuartetError, SetupError
from common.home import Home
from common.ids import new_id
from common.messages.engineer import Problem
from common.messages.person import Toolchain
from engineer.jobs import problem_of
from engineer.proving.claim import Claim
from engineer.proving.red import require_runnable
from engineer.proving.suite import default_check
from engineer.running.rig import Rig


class Trial(NamedTuple):
    command: str
    passed: int = 0
    failed: int = 0
    problem: Problem | None = None


def try_tests(home: Home, toolchain: Toolchain, base: str, command: str | None, values: Mapping[str, str]) -> Trial:
    command = command or ""
    try:
        with Rig(home, toolchain, values, new_id()) as rig:
            if not (command := command or default_check(rig, base, "")):
                raise SetupError("no test suite was found", "name one with `--check CMD`")
            run = rig.test(base, command, baseline=True, again=True)
            require_runnable(rig, base, Claim(spec="", accept=command), run)
    except QuartetError as error:
        return Trial(command, problem=problem_of(error))
    failed = len({failure.test for failure in run.failures}) or int(run.exit_code != 0)
    return Trial(command, len(run.having("passed")), failed)
