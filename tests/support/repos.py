"""Real git repositories for tests."""

import hashlib
import os
import subprocess
from pathlib import Path

BROKEN = "def add(a, b):\n    return a - b\n\n\ndef double(x):\n    return 2 * x\n"
FIXED = BROKEN.replace("a - b", "a + b")
CALC = {
    "calc.py": BROKEN,
    "tests/test_add.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    "tests/test_double.py": "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n",
    ".gitignore": "__pycache__/\n.venv/\n",
}
ACCEPT = "python -m pytest -q tests/test_add.py"


def whole(files):
    """A model's reply that gives these files in full."""
    return "".join(f"{path}\n```\n{text}```\n\n" for path, text in files.items())


FIX = whole({"calc.py": FIXED})


class Repo:
    def __init__(self, path, files=CALC):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        if files:
            self.commit(files)

    def git(self, *args):
        command = [
            "git",
            "-c",
            "gc.auto=0",
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.org",
            *map(str, args),
        ]
        env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
        return subprocess.run(command, cwd=self.path, env=env, check=True, capture_output=True).stdout.decode().strip()

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--no-verify", "-m", message)
        return self.git("rev-parse", "HEAD")

    def show(self, revision, name):
        return subprocess.check_output(["git", "show", f"{revision}:{name}"], cwd=self.path)

    def commits_on(self, branch):
        return self.git("rev-list", "--reverse", f"HEAD..{branch}").split() if branch in self.branches() else []

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split("\n")

    def fingerprint(self):
        """Every byte of the checkout, and of git's index, config, HEAD and hooks."""
        own = (".git/index", ".git/config", ".git/HEAD", ".git/hooks/", ".git/worktrees/")
        return {
            name: hashlib.sha256(path.read_bytes()).hexdigest()
            for path in self.path.rglob("*")
            for name in [str(path.relative_to(self.path))]
            if path.is_file() and (not name.startswith(".git/") or name.startswith(own))
        }
