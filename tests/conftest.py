import pytest

from tests.support.crew import Crew
from tests.support.model_server import ModelServer
from tests.support.repos import FIX, Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "project")


@pytest.fixture
def model():
    with ModelServer(FIX) as server:
        yield server


@pytest.fixture(scope="session")
def shared_crew(tmp_path_factory):
    crew = Crew(tmp_path_factory.mktemp("home"))
    try:
        crew.ok("up", "-d", "--jobs", "8")
        yield crew
    finally:
        crew.cli("down")


@pytest.fixture
def crew(shared_crew, model):
    """Running tiers that other tests use too. A test that kills, configures or counts them takes `own_crew`."""
    shared_crew.model = model
    yield shared_crew
    for task in shared_crew.status()["tasks"]:
        if task["state"] not in ("done", "partial", "failed", "cancelled"):
            shared_crew.cli("cancel", task["id"])


@pytest.fixture
def own_crew(tmp_path, model):
    """A home of its own, with the tiers down."""
    crew = Crew(tmp_path / "home", model)
    yield crew
    crew.cli("down")
