"""What `quartet doctor` checks. No model is asked anything."""

import re
import subprocess
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from common import launch
from common.config import Config, load_config, load_repo_config
from common.endpoints import name_in
from common.errors import QuartetError, SetupError
from common.git import git
from common.home import Home
from common.model import providers
from quartet import checkout, drafting, models, snapshot
from quartet.options import Options

_OLDEST_GIT = (2, 32)


class Check(NamedTuple):
    name: str
    state: Literal["ok", "note", "failed"]
    detail: str
    hint: str = ""
    exit_code: int = 0


class _Remark(QuartetError):
    """Worth knowing, and no obstacle."""


class Checkup:
    def __init__(self, home: Home, options: Options) -> None:
        self._home, self._options = home, options
        self._config = Config()

    def run(self) -> Iterator[Check]:
        failed: set[str] = set()
        for name, look in self._checks().items():
            if name == "tests" and failed & {"git", "config", "sandbox", "repository"}:
                continue
            try:
                yield Check(name, "ok", look())
            except _Remark as remark:
                yield Check(name, "note", remark.message, remark.hint)
                failed.add(name)
            except QuartetError as error:
                yield Check(name, "failed", error.message, error.hint, error.exit_code)
                failed.add(name)

    def _checks(self) -> dict[str, Callable[[], str]]:
        return {
            "git": self._git,
            "config": self._read_config,
            "sandbox": self._sandbox,
            "model": self._model,
            "embeddings": self._embeddings,
            "tiers": self._tiers,
            "repository": self._repository,
            "tests": self._tests,
        }

    def _git(self) -> str:
        version = git("/", "--version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise SetupError(f"{version} is too old", f"install git {'.'.join(map(str, _OLDEST_GIT))} or later")
        return version

    def _read_config(self) -> str:
        self._config = load_config(self._home)
        return (
            str(self._home.config) if self._home.config.exists() else f"the defaults; there is no {self._home.config}"
        )

    def _sandbox(self) -> str:
        from engineer.sandbox import bubblewrap

        if (self._options.sandbox or self._config.sandbox) == "none":
            return "none: tests run with your own rights"
        done = subprocess.run([*bubblewrap([], "/", network=False), "true"], capture_output=True, text=True)
        if done.returncode:
            hint = "allow unprivileged user namespaces, or pass `--sandbox none` to run tests unconfined"
            raise SetupError(f"bubblewrap cannot make a sandbox: {done.stderr.strip()}", hint)
        return "bubblewrap works"

    def _model(self) -> str:
        chosen = models.choose(self._options, self._config)
        models.validate(chosen)
        found = []
        for spec in dict.fromkeys(filter(None, chosen)):
            provider, name = providers.split(spec)
            if provider == "local":
                found.append(f"{spec.name} {_embedded(name)}")
            elif endpoint := name_in(self._config.sentinel, spec):
                found.append(f"{spec.name} is started on demand, as the endpoint {endpoint}")
            elif providers.base_url(spec):
                providers.reach(spec)
                found.append(f"{spec.name}: {providers.server_label(spec)} listens")
            else:
                found.append(f"{spec.name}: {providers.key_variable(spec)} is set, and was not tried")
        return "; ".join(found)

    def _embeddings(self) -> str:
        from scout.embeddings import installed

        if not installed():
            message = "not installed, so the Scout ranks by words, and finds duplicates by MinHash and rule"
            raise _Remark(message, "to rank by meaning, install quartet-agent[embeddings]")
        return "installed"

    def _tiers(self) -> str:
        launch.check(self._home)
        return "up" if launch.is_up(self._home) else "down; `quartet run` starts them"

    @cached_property
    def _checkout(self) -> checkout.Checkout:
        return checkout.find(self._options.repo)

    def _repository(self) -> str:
        try:
            root = self._checkout.root
        except SetupError as error:
            if self._options.repo != ".":
                raise
            raise _Remark(error.message, "run this in a repository to try its tests too") from None
        load_repo_config(root)
        return f"{root} at {self._checkout.head[:10]}"

    def _tests(self) -> str:
        from engineer.trial import try_tests

        options, repo_config = self._options, load_repo_config(self._checkout.root)
        toolchain = drafting.toolchain(options, self._config, repo_config, self._checkout)
        command = options.accept or options.check or repo_config.check or None
        values = drafting.env_values(options.env)
        if options.base:
            base = drafting.base_commit(options, self._checkout)
        else:
            base = snapshot.take(self._checkout, [command or "."], [toolchain.setup]).base
        trial = try_tests(self._home, toolchain, base, command, values)
        if not trial.command:
            raise _Remark("no test suite was found", "name it with --check CMD, or as `check` in quartet.toml")
        if trial.problem:
            raise SetupError(trial.problem.message, trial.problem.hint)
        return f"`{trial.command}`: {trial.passed:,} passed, {trial.failed:,} failed"


def _embedded(hub_id: str) -> str:
    from common.model.local.prepare import is_installed, prepare
    from common.model.local.store import is_ready

    if not is_installed():
        prepare(hub_id)  # raises, and says how to install it
    return "is ready" if is_ready(hub_id) else "will be downloaded by the first task"
