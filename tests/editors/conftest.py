import hashlib
import textwrap

import pytest

from common.gate.paths import is_test_path
from engineer.editors import aider_setup
from engineer.editors.choose import editor_for
from engineer.editors.interface import Brief


class Desk:
    """A worktree, and an editor at work on it."""

    def __init__(self, root):
        self.root = root
        self.files = {}

    def write(self, files):
        for path, content in files.items():
            self.files[path] = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(self.files[path])

    def brief(self, **changes):
        fields = {
            "spec": "Make the test pass.",
            "acceptance_cmd": "pytest -q tests/test_calc.py",
            "root": self.root,
            "blobs": {path: hashlib.sha1(content).hexdigest() for path, content in self.files.items()},
            "editable": lambda path: not (path in self.files and is_test_path(path)),
            "files": (),
            "symbols": (),
            "failures": (),
            "output": "",
            "feedback": "",
            "items": (),
            "window_tokens": 32_000,
            "sample": 0,
            "small_model": False,
        }
        return Brief(**fields | changes)

    def prompt(self, edit_format="auto", **changes):
        brief = self.brief(**changes)
        return editor_for(edit_format, brief).prompt(brief)

    def read(self, reply, edit_format="auto", **changes):
        brief = self.brief(**changes)
        answer = editor_for(edit_format, brief).read(brief, reply)
        on_disk = {
            str(path.relative_to(self.root)): path.read_bytes()
            for path in self.root.rglob("*")
            if path.is_file() and not path.is_symlink()
        }
        assert on_disk == self.files, "an editor wrote to the worktree"
        return answer

    def edited(self, reply, edit_format="auto", **changes):
        answer = self.read(reply, edit_format, **changes)
        assert hasattr(answer, "files"), answer
        return {path: content and content.decode() for path, content in answer.files.items()}


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """One home, so that one aider helper serves every test."""
    return tmp_path_factory.mktemp("editors-home")


@pytest.fixture(autouse=True)
def own_home(shared_home, monkeypatch):
    monkeypatch.setenv("QUARTET_HOME", str(shared_home))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "work tree")


@pytest.fixture
def aider():
    return aider_setup.install()
