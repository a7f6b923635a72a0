"""The environment that `--setup` builds, one for each set of manifests. The user's own is never touched."""

import fcntl
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace

from common.errors import SetupError
from common.home import Home
from common.ids import derived_id
from common.messages.person import Toolchain
from common.removal import remove
from engineer.running.carried import Carried, from_checkout
from engineer.running.manifests import declared
from engineer.running.shell import Command, Shell
from engineer.running.toolchains import named_paths
from engineer.running.worktree import Worktree, lock

_SETUP_TIMEOUT_S = 3600
# How this machine reaches its package indexes.
_NETWORK_VARIABLES = re.compile(r"(?i).*_proxy|ssl_cert_.*|.*_ca_(bundle|certs)")
_INDEX_VARIABLES = re.compile(r"(?i)(pip|uv|npm_config)_.*")
_BUILD_OUTPUT = ("build", "dist", "lib", "out", "target")
_INDEX_FILES = (".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml")


def network_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}


def build_environment(
    home: Home, toolchain: Toolchain, commit: str, values: Mapping[str, str]
) -> tuple[Carried, IO[str]]:
    """What the set-up command made, and the lock that keeps it from being pruned."""
    manifests = declared(toolchain.repo, commit)
    folder = home.folder("envs") / derived_id(
        toolchain.repo, toolchain.setup, toolchain.path, toolchain.sandbox, manifests
    )
    while not (held := lock(folder, fcntl.LOCK_SH)):
        continue
    with (folder / "building").open("a") as building:
        fcntl.flock(building, fcntl.LOCK_EX)
        record = folder / "carried.json"
        if not record.exists():
            named = _archives(named_paths(line for lines in manifests.values() for line in lines))
            made = _build(home, toolchain, Worktree(folder, toolchain.repo, held), commit, values, named)
            record.with_suffix(".new").write_bytes(msgspec.json.encode(made))
            record.with_suffix(".new").replace(record)
    return msgspec.json.decode(record.read_bytes(), type=Carried), held


def _build(
    home: Home, toolchain: Toolchain, worktree: Worktree, commit: str, values: Mapping[str, str], named: list[Path]
) -> Carried:
    worktree.check_out(commit)
    lent = from_checkout(toolchain.repo, environments=False)
    text = toolchain.setup
    if re.search(r"\bpip3?\b", text) and not re.search(r"\b(-m +|uv +)venv\b|-m +venv|virtualenv|uv sync", text):
        text = f"python3 -m venv .venv && . .venv/bin/activate && {text}"
    # Whatever the command makes at .venv comes before the submitter's own tools.
    shell = Shell(home, replace(toolchain, virtual_env=""), worktree, [lent])
    env = {name: value for name, value in os.environ.items() if _INDEX_VARIABLES.fullmatch(name)}
    env |= {**network_variables(), **values, "PATH": f"{shell.root / toolchain.subdir}/.venv/bin:{toolchain.path}"}
    paths = (*named, *(Path.home() / name for name in _INDEX_FILES))
    done = shell.run(Command(text, _SETUP_TIMEOUT_S, env, network=True, paths=paths), commit)
    remove(shell.scratch)
    if done.exit_code:
        raise SetupError(
            f"the set-up command failed with status {done.exit_code}:\n{done.output[-2000:].strip()}",
            "correct `--setup`; it can write only inside the repository, and `--env NAME` passes it a variable",
        )
    made = [path.rstrip("/") for path in worktree.untracked("--directory", "--exclude=__pycache__")]
    # The environment outlives this commit, so it must hold no copy of the code under test.
    kept = (path for path in made if not lent.covers(path) and Path(path).name not in _BUILD_OUTPUT)
    carried = Carried(str(worktree.root), tuple(kept))
    for venv in carried.venvs():
        for record in (worktree.root / venv).glob("lib/*/site-packages/*.dist-info/direct_url.json"):
            origin = json.loads(record.read_text())
            copied = "dir_info" in origin and not origin["dir_info"].get("editable")
            if copied and Path(unquote(urlsplit(origin["url"]).path)).is_relative_to(shell.root):
                raise SetupError(
                    "the set-up command installs a copy of this project, so tests would not see any edit",
                    "install it as editable: `pip install -e .`",
                )
    return carried


def _archives(paths: list[Path]) -> list[Path]:
    """A manifest may point at local packages. It is the repository's word, so it gets to see nothing else."""
    files = (each for path in paths for each in (path.iterdir() if path.is_dir() else [path]))
    return [file for file in files if file.name.endswith((".whl", ".tar.gz", ".tgz"))]
