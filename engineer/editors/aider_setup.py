"""Build aider's own environment, once, in the user's cache: `python -m engineer.editors.aider_setup`."""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

from common.errors import SetupError
from common.home import cache_dir

HELPER = Path(__file__).with_name("aider_helper.py")
_PYTHONS = ">=3.11,<3.13"
_STEP_TIMEOUT_S = 1200


def environment() -> Path:
    """Named for the script's requirements, so that a change of them gets a new one."""
    requirements = HELPER.read_bytes().partition(b"\n# ///\n")[0]
    return cache_dir() / "aider" / hashlib.sha256(requirements).hexdigest()[:12]


def installed() -> Path | None:
    """The environment's Python, if it is complete."""
    python = environment() / "bin" / "python"
    return python if (environment() / "ready").exists() and python.exists() else None


def install() -> Path:
    import uv

    folder = environment()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed():
            python = folder / "bin" / "python"
            base = str(Path(sys.executable).resolve()) if sys.version_info < (3, 13) else _PYTHONS
            _run(uv.find_uv_bin(), "venv", "--quiet", "--clear", "--no-project", "--python", base, str(folder))
            _run(uv.find_uv_bin(), "pip", "install", "--quiet", "--python", str(python), "-r", str(HELPER))
            _run(str(python), "-I", "-c", "import aider.coders")
            (folder / "ready").touch()
    return folder / "bin" / "python"


def _run(*command: str) -> None:
    hint = "aider needs PyPI and Python 3.11 or 3.12, once. `--edit-format symbol` asks for edits without it."
    try:
        # Not in a repository, whose uv.toml could name another index.
        done = subprocess.run(
            command, cwd=environment().parent, capture_output=True, text=True, timeout=_STEP_TIMEOUT_S, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise SetupError(f"installing aider took over {_STEP_TIMEOUT_S} s", hint) from error
    if done.returncode:
        raise SetupError(f"could not install aider: {done.stderr.strip()[-600:]}", hint)


if __name__ == "__main__":
    try:
        print(install())
    except SetupError as failure:
        print(f"error: {failure.message}\nhint: {failure.hint}", file=sys.stderr)
        sys.exit(failure.exit_code)
