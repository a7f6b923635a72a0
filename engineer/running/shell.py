"""A command in a worktree, seeing the repository at its usual path and little else."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from common.git import common_dir
from common.home import Home
from common.messages.person import Toolchain
from common.removal import remove
from engineer import sandbox
from engineer.running.carried import Carried
from engineer.running.toolchains import editable_sources, named_paths, visible_paths
from engineer.running.worktree import Worktree

PROBE = Path(__file__).parents[1] / "probe"


@dataclass(frozen=True)
class Command:
    text: str
    timeout_s: float
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    paths: tuple[Path, ...] = ()  # more of the host to show; never taken from a model's text
    at_root: bool = False


class Shell:
    """One command's surroundings. `scratch` is its private /tmp, git folder and report folder."""

    def __init__(self, home: Home, toolchain: Toolchain, worktree: Worktree, carried: Iterable[Carried]) -> None:
        self._home, self._toolchain, self._worktree, self._carried = home, toolchain, worktree, list(carried)
        self._confined = toolchain.sandbox == "bubblewrap"
        self.scratch = worktree.folder / "scratch"
        remove(self.scratch)
        for name in ("tmp", "git/objects/info", "git/refs"):
            (self.scratch / name).mkdir(parents=True)
        # Where the command sees these.
        self.root = Path(toolchain.repo) if self._confined else worktree.root
        self.seen_scratch = Path("/quartet/run") if self._confined else self.scratch
        self.seen_probe = Path("/quartet/probe") if self._confined else PROBE
        self.started_ns = 0

    def run(self, command: Command, head: str) -> sandbox.Finished:
        """Run with `head` as git's HEAD, and the worktree's files as its index."""
        self._lend_git(head)
        env = {**self._environment(), **command.env}
        if not self._confined:
            env["PYTHONPATH"] = ":".join(filter(None, [env.get("PYTHONPATH"), *self._import_roots()]))
        subdir = "" if command.at_root else self._toolchain.subdir
        (self._worktree.root / subdir).mkdir(parents=True, exist_ok=True)
        if self._confined:
            network = command.network or self._toolchain.network == "host"
            launcher = sandbox.bubblewrap(self._mounts(command, env), str(self.root / subdir), network=network)
        else:
            launcher = sandbox.unconfined()
            self._link_carried()
        (marker := self.scratch / "started").touch()
        self.started_ns = marker.stat().st_ctime_ns
        argv = [*launcher, "/bin/sh", "-c", command.text]
        try:
            return sandbox.execute(argv, env, self._worktree.root / subdir, command.timeout_s)
        finally:
            remove(self._worktree.root / ".git")

    def _lend_git(self, head: str) -> None:
        """A throwaway git folder: history can be read, and the user's config, with any token in it, cannot."""
        own, shared = self.scratch / "git", common_dir(self._toolchain.repo)
        sha256 = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" if len(head) == 64 else ""
        (own / "config").write_text(f"[core]\n{sha256}")
        (own / "HEAD").write_text(head + "\n")
        (own / "objects/info/alternates").write_text("/quartet/objects" if self._confined else str(shared / "objects"))
        shutil.copy2(self._worktree.index, own)
        for name in ("packed-refs", "shallow"):
            if (shared / name).exists():
                shutil.copyfile(shared / name, own / name)
        if (shared / "refs/tags").is_dir():
            shutil.copytree(shared / "refs/tags", own / "refs/tags")
        (self._worktree.root / ".git").write_text(f"gitdir: {self.seen_scratch / 'git'}\n")

    def venv(self) -> str:
        """The task's own virtual environment, else the submitter's, else the one that lies in the checkout."""
        found = [Path(self.root if self._confined else c.source, path) for c in self._carried for path in c.venvs()]
        lying = str(min(found, key=lambda path: (len(path.parts), path.name != ".venv"))) if found else ""
        return (lying if self._toolchain.setup else "") or self._toolchain.virtual_env or lying

    def _environment(self) -> dict[str, str]:
        env = {"PATH": self._toolchain.path, "HOME": str(Path.home()), "LANG": "C.UTF-8", "TERM": "dumb"}
        if venv := self.venv():
            env["VIRTUAL_ENV"] = venv
            if f"{venv}/bin" not in self._toolchain.path.split(":") or self._toolchain.setup:
                env["PATH"] = f"{venv}/bin:{env['PATH']}"
        if not self._confined:
            env["TMPDIR"] = str(self.scratch / "tmp")
        return env

    def _mounts(self, command: Command, env: Mapping[str, str]) -> list[str]:
        repo = Path(self._toolchain.repo)
        mounts = ["--bind", str(self.scratch / "tmp"), "/tmp", "--tmpfs", str(Path.home())]
        named = [*named_paths([*self._toolchain.typed, *command.env.values()]), *command.paths]
        named += [Path(c.source, path, "bin") for c in self._carried for path in c.venvs()]
        shown = [path for path in visible_paths(env["PATH"], named, repo) if not path.is_relative_to(self._home.root)]
        for path in shown:
            mounts += ["--ro-bind", str(path), str(path)]
        if any(self._home.root.is_relative_to(path) for path in (*shown, *map(Path, sandbox.SYSTEM))):
            mounts += sandbox.hide(str(self._home.root))
        mounts += ["--bind", str(self._worktree.root), str(repo)]
        for carried in self._carried:
            for name in carried.paths:
                mounts += ["--ro-bind-try", f"{carried.source}/{name}", str(repo / name)]
                if name.endswith("node_modules") and os.path.isdir(f"{carried.source}/{name}/.cache"):
                    mounts += ["--tmpfs", str(repo / name / ".cache")]
        mounts += ["--bind", str(self.scratch), str(self.seen_scratch), "--ro-bind", str(PROBE), str(self.seen_probe)]
        return [*mounts, "--ro-bind", str(common_dir(str(repo)) / "objects"), "/quartet/objects"]

    def _link_carried(self) -> None:
        for carried in self._carried:
            for name in carried.paths:
                link = self._worktree.root / name
                link.parent.mkdir(parents=True, exist_ok=True)
                remove(link)
                link.symlink_to(Path(carried.source, name))

    def _import_roots(self) -> list[str]:
        """Unconfined, an editable install would import the checkout. These come before it."""
        sources = [c.source for c in self._carried]
        inside = re.compile("|".join(map(re.escape, [self._toolchain.repo, *sources])) + "(?=/|$)")
        roots = [self._worktree.root / "src"] if (self._worktree.root / "src").is_dir() else []
        for path in editable_sources(Path(self.venv())) if self.venv() else ():
            folder = path.parent if path.is_file() or (path / "__init__.py").exists() else path
            if inside.match(str(folder)):
                roots.append(Path(inside.sub(lambda _: str(self._worktree.root), str(folder), count=1)))
        return [*map(str, dict.fromkeys(roots)), str(self._worktree.root)]
