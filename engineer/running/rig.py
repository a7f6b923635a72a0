"""Runs commands on any commit of one repository, and remembers the results."""

import fcntl
import os
import re
import signal
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Self

import msgspec

from common.code.examples import Example
from common.gate.environment import search_path
from common.home import Home
from common.ids import derived_id
from common.messages.person import Toolchain
from common.removal import remove
from engineer.running.carried import Carried, from_checkout
from engineer.running.environment import build_environment
from engineer.running.reports import Run, read_junit, read_probe
from engineer.running.shell import Command, Shell
from engineer.running.worktree import Worktree, blobs_of, tree_of
from engineer.sandbox import Finished


class _Orders(msgspec.Struct, frozen=True):
    """What the probe is to do beyond reporting outcomes."""

    trace: bool = False
    only: Sequence[str] = ()
    lines: bool = False
    examples: Sequence[Example] = ()


class Rig:
    def __init__(self, home: Home, toolchain: Toolchain, values: Mapping[str, str], scope: str) -> None:
        """Runs are shared within a `scope`: the user may change their environment between tasks."""
        self.home, self.toolchain, self.repo, self.values, self._scope = home, toolchain, toolchain.repo, values, scope
        self._environments: dict[str, tuple[Carried, IO[str]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "worktree" in vars(self):
            self.worktree.release()
        for _carried, held in self._environments.values():
            held.close()

    @cached_property
    def worktree(self) -> Worktree:
        return Worktree.lease(self.home, self.repo)

    @cached_property
    def _lent(self) -> Carried:
        return from_checkout(self.repo, environments=not self.toolchain.setup)

    def carried(self, commit: str) -> list[Carried]:
        # A snapshot may have committed a file that the checkout does not track.
        lent = Carried(self.repo, tuple(path for path in self._lent.paths if path not in blobs_of(self.repo, commit)))
        if not self.toolchain.setup:
            return [lent]
        if commit not in self._environments:
            self._environments[commit] = build_environment(self.home, self.toolchain, commit, self.values)
        return [lent, self._environments[commit][0]]

    def site_packages(self, commit: str) -> list[Path] | None:
        if not self.toolchain.setup:
            env = {"PATH": self.toolchain.path, "VIRTUAL_ENV": self.toolchain.virtual_env}
            return search_path(Path(self.repo), {name: value for name, value in env.items() if value})
        own = self.carried(commit)[-1]
        return [site for venv in own.venvs() for site in Path(own.source, venv).glob("lib/*/site-packages")] or None

    def remembered(self, commit: str, command: str) -> Run | None:
        path = self._memo(commit, command, _Orders())
        return _decode(path.read_bytes()) if path.exists() else None

    def test(
        self,
        commit: str,
        command: str,
        *,
        baseline: bool = False,
        trace: bool = False,
        only: Collection[str] = (),
        lines: bool = False,
        examples: Sequence[Example] = (),
        cpu_s: int = 0,
        again: bool = False,
    ) -> Run:
        """A `baseline` holds no unproved code; `only` narrows pytest to some ids; `again` skips the cache."""
        orders = _Orders(trace, sorted(only), lines, tuple(examples))
        if again:
            return self._test(commit, command, baseline, orders, cpu_s)
        with self._memo(commit, command, orders).open("a+b") as memo:
            # Whoever asks for the same run meanwhile waits for this one.
            fcntl.flock(memo, fcntl.LOCK_EX)
            memo.seek(0)
            if (run := _decode(memo.read())) and not (trace and run.failures and not run.traced):
                return run
            run = self._test(commit, command, baseline, orders, cpu_s)
            if not (cpu_s and run.timed_out) and run.exit_code != 128 + signal.SIGKILL:
                memo.truncate(0)
                memo.write(msgspec.json.encode(run))
            return run

    def _memo(self, commit: str, command: str, orders: _Orders) -> Path:
        """A traced run stands in for a plain one, so they share a place."""
        asked = list(orders.only), orders.lines, list(orders.examples)
        return self.home.folder("runs") / derived_id(self._scope, tree_of(self.repo, commit), command, asked)

    @contextmanager
    def shell(self, commit: str, *, keep_bytecode: bool = False) -> Iterator[Shell]:
        """A shell on a commit's files. Afterwards the worktree is as it was."""
        carried = self.carried(commit)
        worktree = self.worktree
        worktree.check_out(commit)
        tree, worktree.tree = worktree.tree, ""
        shell = Shell(self.home, self.toolchain, worktree, carried)
        yield shell
        for path in (worktree.root / name for name in worktree.untracked()):
            # Bytecode stays only if a baseline wrote it, so that no attempt can leave any for the next.
            if not (path.suffix == ".pyc" and (keep_bytecode or path.lstat().st_ctime_ns <= shell.started_ns)):
                remove(path)
        for name in worktree.untracked("--directory", "--exclude=__pycache__"):
            remove(worktree.root / name)
        remove(shell.scratch)
        if not any(worktree.touched(commit, shell.started_ns)):
            worktree.tree = tree
        worktree.check_out(commit)

    def _test(self, commit: str, text: str, baseline: bool, orders: _Orders, cpu_s: int) -> Run:
        with self.shell(commit, keep_bytecode=baseline) as shell:
            env = {**self.values, **self._probe_variables(shell, text)}
            if not baseline:
                env["PYTHONDONTWRITEBYTECODE"] = "1"
            (shell.scratch / "orders.json").write_bytes(msgspec.json.encode(orders))
            # A command that sets its own PYTHONPATH would otherwise drop the probe.
            text = re.sub(r"\bPYTHONPATH=", lambda _: f"PYTHONPATH={shell.seen_probe}:", text)
            limit = f"ulimit -c 0; ulimit -S -t {cpu_s}; " if cpu_s else ""
            done = shell.run(Command(limit + text, self.toolchain.test_timeout_s, env), commit)
            run = Run(exit_code=done.exit_code, output=done.output, duration_s=done.duration_s, traced=orders.trace)
            run.timed_out = done.timed_out or bool(cpu_s and _ran_out_of_cpu(done))
            read_probe(shell.scratch / "report.jsonl", run)
            if not run.runner:
                written = [self.worktree.root / name for name in self.worktree.untracked("--", ".") if ".xml" in name]
                read_junit([*written, *shell.scratch.rglob("*.xml")], run)
            run.touched = list(self.worktree.touched(commit, shell.started_ns))
        return run

    def _probe_variables(self, shell: Shell, text: str) -> dict[str, str]:
        env = {
            "QUARTET_REPORT": str(shell.seen_scratch / "report.jsonl"),
            "QUARTET_ORDERS": str(shell.seen_scratch / "orders.json"),
            "QUARTET_ROOT": os.fspath(shell.root),
            "PYTHONPATH": ":".join(filter(None, [str(shell.seen_probe), self.values.get("PYTHONPATH")])),
        }
        # The probe takes this away. It gives ids when a Makefile or `python -I` has kept the probe out.
        junit = f"--junitxml='{shell.seen_scratch}/pytest.xml' --continue-on-collection-errors"
        env["PYTEST_ADDOPTS"] = self.values.get("PYTEST_ADDOPTS", junit)
        scripts = self.worktree.read(os.path.join(self.toolchain.subdir, "package.json")) or b""
        if "--test-reporter" not in text and b"--test-reporter" not in scripts:
            reporters = ("spec", shell.seen_probe / "node_reporter.mjs")
            options = [f'--test-reporter="{name}" --test-reporter-destination=stdout' for name in reporters]
            env["NODE_OPTIONS"] = " ".join([self.values.get("NODE_OPTIONS", ""), *options]).strip()
        return env


def _ran_out_of_cpu(done: Finished) -> bool:
    """make, a pipe or a runner's own parent hides the signal, but says so."""
    said = re.search(r"CPU time limit exceeded|SIGXCPU", done.output)
    return bool(said) or done.exit_code in (128 + signal.SIGXCPU, -signal.SIGXCPU)


def _decode(data: bytes) -> Run | None:
    try:
        return msgspec.json.decode(data, type=Run)
    except msgspec.DecodeError:
        return None
