"""Run each tool on each task against one model server. Run it again to resume."""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

import msgspec

from bench.solve import humaneval, mutants, report, supplies
from bench.solve.meter import Meter
from bench.solve.report import Result
from bench.solve.tasks import Task, commit_all, judge, lay_out
from bench.solve.tools import TOOLS, delivered
from common.errors import QuartetError
from common.git import git
from common.model.client import Patience, complete
from common.model.types import ModelSpec, Prompt, Turn
from engineer.editors import aider_setup

_SUITES = {"humaneval": humaneval.tasks, "mutants": mutants.tasks}


def main() -> None:
    options = _parser().parse_args()
    label = re.sub(r"[^\w.]+", "-", f"{options.model}-{options.part}-{options.seconds:g}s-{options.reply_tokens}")
    out: Path = options.out or Path(__file__).parents[1] / "results" / label
    (out / "logs").mkdir(parents=True, exist_ok=True)
    saved = out / "results.jsonl"
    lines = saved.read_bytes().splitlines() if saved.exists() else []
    results = [each for line in lines if (each := msgspec.json.decode(line, type=Result)).tool not in options.redo]
    model = ModelSpec(options.model, options.api_base, options.context_tokens)
    with Meter(model, options.reply_tokens) as meter:
        _install(options.tools)
        for suite, task in _tasks(options):
            for tool in options.tools:
                if all((each.task, each.tool) != (task.name, tool) for each in results):
                    results.append(_contest(suite, task, tool, meter, options.seconds, out / "logs"))
                    saved.with_suffix(".part").write_bytes(msgspec.json.Encoder().encode_lines(results))
                    saved.with_suffix(".part").replace(saved)
                    (out / "solved.svg").write_text(report.plot(results, options.seconds))
                    (out / "summary.md").write_text(report.table(results) + "\n")
    print(report.table([each for each in results if each.suite in options.suite and each.tool in options.tools]))
    print(f"\nResults, logs and the plot are in {out}", file=sys.stderr)


def _tasks(options: argparse.Namespace) -> Iterator[tuple[str, Task]]:
    """The suites take turns, so that a run which is stopped early has some of each."""

    def of(suite: str) -> Iterator[tuple[str, Task]]:
        return ((suite, task) for task in islice(_SUITES[suite](options.part), options.limit))

    return filter(None, chain.from_iterable(zip_longest(*map(of, options.suite))))


def _install(tools: list[str]) -> None:
    supplies.environment("tests")
    if "aider" in tools:
        aider_setup.install()
    if "mini" in tools:
        supplies.environment("mini")


def _await_server(meter: Meter) -> None:
    """Loading the model, or finishing a call that the last tool left behind, is in no tool's time.

    Ollama reads a prompt to its end even when the caller has gone. A server that is down ends the run here.
    """
    patience = Patience(first_byte_s=90 + meter.window_tokens / 5)
    complete(meter.spec, Prompt((Turn("user", "Say yes."),), reply_tokens=16), patience=patience)
    meter.take()


def _contest(suite: str, task: Task, tool: str, meter: Meter, seconds: float, logs: Path) -> Result:
    with tempfile.TemporaryDirectory(prefix="quartet-bench-", ignore_cleanup_errors=True) as scratch:
        commit_all(repo := lay_out(Path(scratch, "repo"), task.library, task.files))
        base = git(repo, "rev-parse", "HEAD")
        _await_server(meter)
        started = time.monotonic()
        claim = TOOLS[tool](task, Path(scratch), meter, seconds)
        took, spent = claim.ended - started, meter.take()
        accepted, solved = judge(task, delivered(repo, base))
    (logs / f"{task.name.replace('/', '-')}-{tool}.txt").write_text(claim.log, errors="replace")
    verdict = "solved" if solved else "wrong" if claim.done else "unsolved"
    print(f"{task.name:16} {tool:8} {verdict:9} {took:4.0f} s, {spent.calls} calls", file=sys.stderr)
    return Result(suite, task.name, tool, claim.done, accepted, solved, round(took, 1), **vars(spent))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.solve", description=__doc__)
    parser.add_argument("--model", required=True, help="PROVIDER/NAME, such as ollama/smollm2")
    parser.add_argument("--api-base")
    parser.add_argument("--context-tokens", type=int)
    parser.add_argument("--suite", nargs="+", choices=_SUITES, default=list(_SUITES))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--redo", nargs="+", choices=TOOLS, default=[], help="forget these tools' results first")
    parser.add_argument("--part", choices=("tune", "held-out"), default="held-out")
    parser.add_argument("--limit", type=int, help="tasks from each suite")
    parser.add_argument("--seconds", type=float, default=180, help="for each tool on each task")
    parser.add_argument("--reply-tokens", type=int, default=512)
    parser.add_argument("--out", type=Path, help="default: a folder under bench/results named for the settings")
    return parser


if __name__ == "__main__":
    try:
        main()
    except QuartetError as error:
        print(f"error: {error.message}\nhint: {error.hint}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
