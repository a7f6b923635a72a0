"""The first look at a task: can its tests run here, and which of them fail?"""

import re
import shlex
from contextlib import suppress

from common.bus.blobs import Blobs
from common.errors import QuartetError, SetupError
from common.home import Home
from common.memory.recall import last_setup
from common.memory.store import remembered
from common.messages.engineer import Surveyed
from common.messages.person import TaskSpec
from engineer.jobs import TaskJob, problem_of
from engineer.proving.claim import Claim, some
from engineer.proving.prover import Prover
from engineer.proving.red import require_runnable
from engineer.proving.suite import default_check
from engineer.running.rig import Rig
from engineer.running.worktree import pin


def survey(home: Home, job: TaskJob) -> Surveyed:
    try:
        return _survey(home, job)
    except QuartetError as error:
        if "--setup CMD" in error.hint and (setup := last_setup(remembered(home, job.spec))):
            error.hint += f"; `--setup {shlex.quote(setup)}` has worked here before"
        return Surveyed(task=job.task, problem=problem_of(error))


def _survey(home: Home, job: TaskJob) -> Surveyed:
    spec, toolchain = job.spec, job.spec.toolchain
    accept = spec.accept or (spec.plan[0].acceptance_cmd if spec.plan else "")
    failures = []
    with job.rig(home) as rig:
        rig.carried(spec.base)
        check = default_check(rig, spec.base, accept) if spec.check is None else spec.check
        if spec.accept:
            claim = Claim(spec=spec.goal, accept=spec.accept, kind=spec.kind, test_changes=spec.test_changes)
            require_a_fair_start(prover := Prover(rig, claim, spec.base))
            failures = prover.before.failures
        _require_a_runnable_plan(rig, spec)
        if spec.check:
            # A check that cannot run would guard nothing.
            run = rig.test(spec.base, check, baseline=True)
            if not run.results:
                require_runnable(rig, spec.base, Claim(spec=spec.goal, accept=check), run)
    # A snapshot has no other ref, and git would collect it.
    pin(toolchain.repo, job.task, "base", spec.base)
    return Surveyed(task=job.task, check=check, failures=Blobs(home).put_json(failures))


def _require_a_runnable_plan(rig: Rig, spec: TaskSpec) -> None:
    """Each node's command is tried before anything is spent. The first attempts find these runs in the cache."""
    # A later node may need a module, script or test that an earlier one is to write.
    everything = " ".join(text for node in spec.plan for text in (node.spec, *node.files))
    for command in dict.fromkeys(node.acceptance_cmd for node in spec.plan if not node.deps):
        claim = Claim(spec=everything, accept=command)
        require_runnable(rig, spec.base, claim, rig.test(spec.base, command, baseline=True, trace=True))
    for node in spec.plan:
        program = next((word for word in node.acceptance_cmd.split() if "=" not in word), "")
        if node.deps and re.fullmatch(r"[\w.+-]+", program) and rig.test(spec.base, f"command -v {program}").exit_code:
            raise SetupError(f"node `{node.id}` needs the program `{program}`, which was not found", "install it")


def require_a_fair_start(prover: Prover) -> None:
    """A change starts red, unless it is to change the tests themselves. A keep node starts green."""
    claim, run = prover.claim, prover.before
    if claim.kind == "keep" and prover.red:
        failing = some({failure.test for failure in run.failures}) or f"exit status {run.exit_code}"
        raise SetupError(f"`{claim.accept}` must pass before a keep change: {failing}", "fix that first, as a change")
    if claim.kind == "change" and not prover.red and not claim.test_changes:
        skipped = "skips its tests" if run.having("skipped") and not run.having("passed") else "already passes"
        raise SetupError(
            f"`{claim.accept}` {skipped}, so it can prove nothing",
            "write a test that fails, or pass `--kind keep` for a refactor",
        )


def run_baseline(home: Home, job: TaskJob, check: str) -> tuple[()]:
    """Run the check at the base while the model thinks. The queue finds the result in the cache."""
    with suppress(QuartetError), job.rig(home) as rig:
        rig.test(job.spec.base, check, baseline=True)
    return ()
