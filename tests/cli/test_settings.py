import pytest

from common.config import Config, seconds
from common.home import Home
from common.model.providers import DEFAULT_MODEL
from common.model.types import ModelSpec
from quartet.drafting import prepare
from quartet.models import choose
from quartet.options import Options
from tests.support.repos import ACCEPT

LAN = "http://gpu.test/v1"


@pytest.fixture
def no_variables(monkeypatch):
    for name in ("QUARTET_MODEL", "QUARTET_API_BASE"):
        monkeypatch.delenv(name, raising=False)


def test_flags_beat_variables_which_beat_files(no_variables, monkeypatch):
    config = Config(model="openai/file", api_base=LAN)
    assert choose(Options(), Config()).main.name == DEFAULT_MODEL
    assert choose(Options(), config).main == ModelSpec("openai/file", LAN)
    monkeypatch.setenv("QUARTET_MODEL", "openai/variable")
    assert choose(Options(), config).main == ModelSpec("openai/variable", LAN)
    assert choose(Options(model="openai/flag", api_base="http://b"), config).main == ModelSpec(
        "openai/flag", "http://b"
    )


def test_one_providers_key_never_goes_to_anothers_address(no_variables):
    config = Config(model="openai/qwen", api_base=LAN, context_tokens=4096, stronger_model="gemini/pro")
    assert choose(Options(model="anthropic/claude"), config).main == ModelSpec("anthropic/claude")
    chosen = choose(Options(architect_model="openai/bigger"), config)
    assert chosen == (ModelSpec("openai/qwen", LAN, 4096), ModelSpec("openai/bigger", LAN), ModelSpec("gemini/pro"))


def test_default_caps_are_finite_and_a_free_model_gets_more_attempts(draft, model):
    free, paid = draft().spec.budget, draft(model="openai/gpt-5", api_base=model.url).spec.budget
    assert (free.attempts, paid.attempts) == (40, 8)
    assert (free.tokens, free.cost_usd, free.time_s) == (2_000_000, 5, 3600)
    assert draft(max_cost=0).spec.budget.cost_usd == 0
    small = draft(model="ollama/qwen:1.5b", api_base=model.url).spec
    assert (small.jobs, small.budget.attempts) == (1, 200)


def test_an_agent_that_brings_its_own_model_needs_none_of_ours(draft, no_variables):
    spec = draft(editor="claude", accept=ACCEPT).spec
    assert (spec.agent.command[0], spec.model.name, spec.budget.attempts) == ("claude", DEFAULT_MODEL, 8)


def test_files_saved_on_windows_read_the_same(draft, home, repo):
    home.config.write_bytes(b'\xef\xbb\xbfattempts = 3\r\ntimeout = "2h"\r\n')
    repo.commit({"quartet.toml": b'\xef\xbb\xbfcheck = "make test"\r\nsetup = "make env"\r\n'})
    spec = draft(setup="").spec
    assert (spec.budget.attempts, spec.budget.time_s, spec.check, spec.toolchain.setup) == (3, 7200, "make test", "")


@pytest.mark.parametrize(("text", "value"), [("90", 90), ("1.5s", 1.5), ("30m", 1800), ("1h 30M", 5400), ("1d", 86400)])
def test_lengths_of_time(text, value):
    assert seconds(text, "--timeout") == value


def test_a_branch_named_quartet_does_not_stop_the_default_name(draft, repo):
    assert (first := draft()).spec.branch == f"quartet/{first.task}"
    repo.git("branch", "quartet")
    assert (second := draft()).spec.branch == f"quartet-{second.task}"


def test_b4_paths_are_taken_as_seen_from_a_subfolder(draft, repo):
    spec = draft(repo=str(repo.path / "tests"), accept=ACCEPT, test_changes="test_add.py").spec
    assert (spec.toolchain.repo, spec.toolchain.subdir) == (str(repo.path), "tests")
    assert spec.test_changes == ("tests/test_add.py",)


@pytest.fixture
def up(crew, home, repo, model):
    """Drafts a task for the shared tiers, which have eight jobs and no key."""
    given = {"goal": "Fix it.", "repo": str(repo.path)}
    return lambda **options: prepare(Home(crew.home), Options(**given | options))


def test_a_tasks_jobs_follow_those_of_up_unless_its_model_is_local(up, model):
    assert (up().spec.jobs, up(jobs=2).spec.jobs, up(model="ollama/q:7b", api_base=model.url).spec.jobs) == (8, 2, 1)


@pytest.mark.parametrize("key", ["", "made-up"])
def test_running_tiers_use_their_own_keys_and_say_when_they_have_none(crew, repo, model, key):
    options = ("--model", "anthropic/claude", "--api-base", model.url)
    task = crew.run(repo, *options, env={"ANTHROPIC_API_KEY": key})
    assert (task["state"], task["exit_code"], model.requests) == ("failed", 2, [])
    assert "the tiers were started without ANTHROPIC_API_KEY" in task["reason"] and "quartet down" in task["hint"]
