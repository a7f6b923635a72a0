"""Finds the user's installed packages without running any of the repository's code."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

# -I and -S keep out the current folder, PYTHON* variables, .pth files and sitecustomize.
_ASK = "import json, site; print(json.dumps([site.getusersitepackages(), *site.getsitepackages()]))"
_TIMEOUT_S = 10


def search_path(repo: Path, env: Mapping[str, str]) -> list[Path] | None:
    """The site-packages folders that the repository's tests would see, or None if they cannot be found."""
    program = shutil.which("python", path=env.get("PATH", "")) or shutil.which("python3", path=env.get("PATH", ""))
    prefixes = [Path(env["VIRTUAL_ENV"])] if env.get("VIRTUAL_ENV") else []
    prefixes += [repo / ".venv", repo / "venv", *([Path(program).parent.parent] if program else [])]
    prefix = next((prefix for prefix in prefixes if (prefix / "pyvenv.cfg").is_file()), None)
    if prefix:
        folders = _of_virtual_environment(prefix)
    elif program and not Path(program).resolve().is_relative_to(repo.resolve()):
        folders = _of_interpreter(program, repo, env)
    else:
        return None
    # The repository's own folders are resolved from the change, never from the checkout.
    named = [Path(entry) for entry in env.get("PYTHONPATH", "").split(":") if entry.startswith("/")]
    extra = [folder for folder in named if not folder.resolve().is_relative_to(repo.resolve())]
    return [folder for folder in (*extra, *folders) if folder.is_dir()] if folders else None


def _of_virtual_environment(prefix: Path) -> list[Path]:
    lines = (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines()
    settings = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    folders = list(dict.fromkeys(folder.resolve() for folder in sorted(prefix.glob("lib*/*/site-packages"))))
    if folders and settings.get("include-system-site-packages", "").lower() == "true":
        base, version = Path(settings.get("home", "/usr/bin")).parent, folders[0].parent.name
        for pattern in (f"lib*/{version}/*-packages", "lib/python3/dist-packages", f"local/lib/{version}/*-packages"):
            folders += sorted(base.glob(pattern))
    return folders


def _of_interpreter(program: str, repo: Path, env: Mapping[str, str]) -> list[Path]:
    try:
        # In the repository, so that a version manager's shim picks the project's Python.
        command = [program, "-I", "-S", "-c", _ASK]
        done = subprocess.run(command, cwd=repo, env=env, capture_output=True, timeout=_TIMEOUT_S, check=True)
        return [Path(folder) for folder in json.loads(done.stdout)]
    except (OSError, subprocess.SubprocessError, ValueError):
        return []
