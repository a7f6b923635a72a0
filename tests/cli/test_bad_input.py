import socket

import pytest

from tests.support.repos import ACCEPT, Repo


def refused(result, code, *words):
    error, hint = result.err.splitlines()
    assert (result.code, result.out) == (code, "")
    assert error.startswith("error: ") and hint.startswith("hint: ")
    assert all(word in result.err for word in words), result.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--acept", "x"], ["--acept", "did you mean `--accept`"]),
        (["--time", "5m"], ["--time"]),
        (["now"], ["now", "quotes"]),
        (["--kind", "new"], ["--kind", "keep"]),
        (["--jobs", "0"], ["--jobs"]),
        (["--max-cost", "nan"], ["--max-cost"]),
        (["--max-tokens", "9" * 30], ["--max-tokens"]),
        (["--timeout", "soon"], ["soon", "30m"]),
        (["--timeout", "0s"], ["--timeout"]),
        (["--accept", " "], ["--accept", "empty"]),
        (["--check", "caf\udce9"], ["UTF-8"]),
        (["--check", "pytest\xa0-q"], ["no-break space"]),
        (["--branch", "main"], ["main", "exists"]),
        (["--branch", "main/next"], ["beside"]),
        (["--branch", "a b"], ["valid"]),
        (["--branch", "HEAD"], ["valid"]),
        (["--base", "nowhere"], ["nowhere"]),
        (["--allow", "exit"], ["exit", "exits"]),
        (["--allow", "syntax"], ["cannot be waived"]),
        (["--env", "NOT_SET_ANYWHERE"], ["NOT_SET_ANYWHERE"]),
        (["--test-changes", "tests/test_nope.py"], ["test_nope.py"]),
        (["--source", "example.org/feed"], ["https://example.org/feed"]),
        (["--plan", "nope.toml"], ["nope.toml"]),
        (["--editor", "nope"], ["nope"]),
        (["--model", "gpt"], ["PROVIDER/NAME"]),
        (["--model", "anthropic/claude"], ["ANTHROPIC_API_KEY"]),
    ],
)
def test_a_bad_option_gets_one_error_and_changes_nothing(typed, home, repo, model, options, words):
    before = repo.fingerprint()
    refused(typed("submit", "Fix it.", "--repo", repo.path, "--accept", ACCEPT, *options), 2, *words)
    assert (repo.fingerprint(), repo.branches(), model.requests) == (before, ["main"], [])
    assert list(home.root.iterdir()) == []


def test_a_value_given_to_env_is_not_repeated(typed, home, repo):
    result = typed("submit", "Fix it.", "--repo", repo.path, "--env", "TOKEN=hunter2")
    refused(result, 2, "export TOKEN")
    assert "hunter2" not in result.err


def test_no_goal_no_repository_no_commits(typed, home, repo, tmp_path):
    refused(typed("submit", "--repo", repo.path), 2, "no goal")
    refused(typed("submit", "x", "--repo", tmp_path), 2, "not in a git repository")
    refused(typed("submit", "x", "--repo", tmp_path / "nope"), 2, "not a folder")
    refused(typed("submit", "x", "--repo", Repo(tmp_path / "new", files=None).path), 2, "no commits")


def test_a_merge_in_progress(typed, home, repo):
    repo.git("checkout", "-qb", "other")
    repo.commit({"other.txt": "x"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "--no-commit", "other")
    refused(typed("submit", "x", "--repo", repo.path), 2, "merge is in progress", "--base")


def test_a_model_that_does_not_listen(typed, home, repo):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        refused(typed("submit", "x", "--repo", repo.path, "--api-base", url), 3, "cannot reach")


def test_no_bubblewrap(typed, home, repo, tmp_path, monkeypatch):
    import shutil

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    refused(typed("submit", "x", "--repo", repo.path), 2, "bubblewrap", "--sandbox none")


def test_submit_needs_the_tiers(typed, home, repo):
    refused(typed("submit", "x", "--repo", repo.path), 3, "quartet up -d")


def test_a_misspelt_command_or_config_key(typed, home, repo):
    refused(typed("stauts"), 2, "did you mean `status`")
    home.config.write_text('modle = "x"\n')
    refused(typed("submit", "x", "--repo", repo.path), 2, "modle", "did you mean `model`")


@pytest.mark.parametrize("line", ['api_base = "http://x"', 'sandbox = "none"', 'env = ["KEY"]', 'network = "host"'])
def test_a_repository_cannot_name_an_endpoint_a_variable_or_a_weaker_sandbox(typed, home, repo, line):
    repo.commit({"quartet.toml": line})
    refused(typed("submit", "x", "--repo", repo.path), 2, "quartet.toml", line.split()[0])


@pytest.mark.parametrize("command", ["status", "wait", "logs", "diff", "cancel", "approve", "apply", "tap"])
def test_an_unknown_id(typed, home, command):
    refused(typed(command, "abc123"), 2, "unknown id", "abc123")
    refused(typed(command, ""), 2, "unknown id")


def test_a_traceback_needs_verbose(typed, home):
    assert "Traceback" in typed("status", "abc", "--verbose").err


@pytest.mark.parametrize("option", ["--api-base", "--source"])
@pytest.mark.parametrize("start", ["http://me:hunter2", "HTTPS://hunter2", "ftp://me:hunter2", "me:hunter2"])
def test_a_password_in_a_url_is_refused_and_not_repeated(typed, home, repo, option, start):
    result = typed("submit", "Fix it.", "--repo", repo.path, option, f"{start}@127.0.0.1:9/v1")
    refused(result, 2, "password")
    assert "hunter2" not in result.err
