import os

import pytest

from tests.github.mock import TOKEN, GitHub


@pytest.fixture
def github(tmp_path, repo, monkeypatch):
    """The repository's origin is a GitHub Enterprise on loopback. No real token, login or server is in reach."""
    for name in [name for name in os.environ if name.startswith(("GH_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    fake_gh = tmp_path / "bin" / "gh"
    fake_gh.parent.mkdir()
    # Like the real one, it prefers a variable to a stored login, whatever the host.
    fake_gh.write_text('#!/bin/sh\necho "${GH_ENTERPRISE_TOKEN:-$STORED_LOGIN}"\n')
    fake_gh.chmod(0o755)
    with GitHub(tmp_path / "remote.git") as server:
        server.env = {
            "GH_HOST": server.host,
            "GH_ENTERPRISE_TOKEN": TOKEN,
            "GITHUB_SERVER_URL": "",
            "GITHUB_API_URL": "",
        }
        monkeypatch.setenv("PATH", f"{fake_gh.parent}:{os.environ['PATH']}")
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        url = f"http://{server.host}/acme/calc.git"
        repo.git("remote", "add", "origin", url)
        repo.git("config", f"url.{server.bare}.insteadOf", url)
        repo.git("push", "-q", "origin", "main")
        yield server
