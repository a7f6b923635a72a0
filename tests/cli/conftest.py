import sys
from types import SimpleNamespace

import pytest

from common.home import Home
from quartet import cli, drafting
from quartet.options import from_json


@pytest.fixture
def home(tmp_path, monkeypatch, model):
    """An empty home, for code that runs in the test's own process."""
    monkeypatch.setenv("QUARTET_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("QUARTET_MODEL", "openai/scripted")
    monkeypatch.setenv("QUARTET_API_BASE", model.url)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    return Home()


@pytest.fixture
def draft(home, repo):
    return lambda **options: drafting.prepare(home, from_json({"goal": "Fix it.", "repo": str(repo.path)} | options))


@pytest.fixture
def typed(monkeypatch, capsys):
    """Runs a command in this process, which is many times quicker than starting one."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["quartet", *map(str, words)])
        code = cli.main()
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run
