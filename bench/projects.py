"""Real projects, each with a planted bug and a scripted fix: `python -m bench.projects [NAME...]`.

Each is installed as its developers would have it. A run must end `done`, with the checkout and its
environment byte for byte as they were, and `verify` must pass. The model is scripted: this tests the harness.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import uv

from bench.solve import supplies
from tests.support.crew import Crew
from tests.support.model_server import ModelServer
from tests.support.repos import Repo


class Project(NamedTuple):
    release: str
    layout: str
    path: str
    right: str
    wrong: str
    accept: str
    needs: tuple[str, ...] = ("pytest==8.3.5",)
    check: str = ""


PROJECTS = {
    "click": Project(
        "click==8.1.8",
        "src, flit",
        "src/click/formatting.py",
        "        self.current_indent += self.indent_increment",
        "        self.current_indent -= self.indent_increment",
        "pytest -q tests/test_formatting.py",
    ),
    "markupsafe": Project(
        "markupsafe==3.0.2",
        "src, setuptools, C extension",
        "src/markupsafe/__init__.py",
        "    if s is None:",
        "    if s is not None:",
        "pytest -q tests/test_markupsafe.py",
    ),
    "humanize": Project(
        "humanize==4.11.0",
        "src, hatchling, generated version",
        "src/humanize/filesize.py",
        "    base = 1024 if (gnu or binary) else 1000",
        "    base = 1024 if (gnu and binary) else 1000",
        "pytest -q tests/test_filesize.py",
        ("pytest==8.3.5", "freezegun", "pytest-cov"),
    ),
    "tomlkit": Project(
        "tomlkit==0.13.2",
        "flat, poetry",
        "tomlkit/_utils.py",
        '            if sign == "-":',
        '            if sign == "+":',
        "pytest -q tests/test_utils.py",
        ("pytest==8.3.5", "pyyaml"),
    ),
    "django": Project(
        "django==5.2",
        "flat, setuptools, its own runner",
        "django/utils/text.py",
        '    return "".join(char2number.get(c, c) for c in phone.lower())',
        '    return "".join(char2number.get(c, c) for c in phone.upper())',
        "python tests/runtests.py utils_tests.test_text",
        ("tblib",),
        "python tests/runtests.py utils_tests basic",
    ),
    "fastify-error": Project(
        "@fastify/error@4.2.0",
        "JavaScript, node --test",
        "index.js",
        "  code = code.toUpperCase()",
        "  code = code.toLowerCase()",
        "node --test test/index.test.js",
        check="node --test",
    ),
}


def prepare(project: Project, folder: Path) -> tuple[Repo, dict[str, str]]:
    """A checkout with the bug committed, and the variables of a shell that works in it."""
    root, env = folder / "project", {}
    if "==" in project.release:
        shutil.copytree(supplies.source_release(project.release), root)
    else:
        subprocess.run(["npm", "pack", "--silent", project.release], cwd=folder, check=True, capture_output=True)
        with tarfile.open(next(folder.glob("*.tgz"))) as archive:
            archive.extractall(folder, filter="data")
        (folder / "package").rename(root)
    text = (root / project.path).read_text()
    assert text.count(project.right + "\n") == 1
    ignored = ".venv/\n*.egg-info/\n*.so\n_version.py\nbuild/\n__pycache__/\n"
    repo = Repo(root, {project.path: text.replace(project.right, project.wrong), ".gitignore": ignored})
    if "==" in project.release:
        venv, tool = root / ".venv", uv.find_uv_bin()
        subprocess.run([tool, "venv", "-q", "--no-project", "-p", Path(sys.executable).resolve(), venv], check=True)
        install = [tool, "pip", "install", "-q", "--compile-bytecode", "-p", venv, "-e", root, *project.needs]
        subprocess.run(install, check=True)
        env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{os.environ['PATH']}"}
    return repo, env


def repair(name: str, project: Project, folder: Path) -> bool:
    repo, env = prepare(project, folder)
    before = repo.fingerprint()
    block = f"{project.path}\n```\n<<<<<<< SEARCH\n{project.wrong}\n=======\n{project.right}\n>>>>>>> REPLACE\n```\n"
    with ModelServer(block) as model:
        crew, started = Crew(folder / "home", model), time.monotonic()
        check = ("--check", project.check) if project.check else ()
        task = crew.run(repo, *check, accept=project.accept, goal="Fix the failing tests.", env=env)
        took_s = time.monotonic() - started
    verified = task.get("state") == "done" and not crew.cli("verify", task["branch"], cwd=repo.path, env=env).returncode
    unchanged = repo.fingerprint() == before
    print(f"{name:14} {project.layout:34} {task.get('state')} in {took_s:5.1f} s  {unchanged=}  {verified=}")
    if not verified:
        print(task["stderr"])
    return verified and unchanged


def main() -> int:
    results = []
    for name in sys.argv[1:] or PROJECTS:
        with tempfile.TemporaryDirectory() as folder:
            results.append(repair(name, PROJECTS[name], Path(folder)))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
