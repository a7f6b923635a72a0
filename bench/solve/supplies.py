"""What the benchmarks download: environments for the baselines and the tests, and libraries' source releases."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import uv

from common.errors import SetupError
from common.home import cache_dir

_ENVIRONMENTS = {
    # Every tool runs the tasks' tests with this one. Django needs the last two.
    "tests": ("pytest==8.4.2", "asgiref==3.8.1", "sqlparse==0.5.3"),
    "mini": ("mini-swe-agent==2.4.6",),
    "data": ("--no-deps", "pip", "human-eval==1.0.3"),
}


def folder(name: str) -> Path:
    path = cache_dir() / "bench" / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def environment(name: str) -> Path:
    path = folder("envs") / name
    if not (path / "ready").exists():
        _run(uv.find_uv_bin(), "venv", "--clear", "--no-project", "--python", Path(sys.executable).resolve(), path)
        _run(uv.find_uv_bin(), "pip", "install", "--compile-bytecode", "--python", path, *_ENVIRONMENTS[name])
        (path / "ready").touch()
    return path


def source_release(requirement: str) -> Path:
    """The unpacked source of `name==version`."""
    path = folder("sources") / requirement.replace("==", "-")
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            pip = environment("data") / "bin" / "pip"
            _run(
                pip, "download", "--no-deps", "--no-binary", requirement.partition("==")[0], "-d", scratch, requirement
            )
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(Path(scratch, "tree"), filter="data")
            shutil.move(next(Path(scratch, "tree").iterdir()), path)
    return path


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SetupError(f"{Path(command[0]).name} failed: {done.stderr.strip()[-600:]}", "the first run needs PyPI")
