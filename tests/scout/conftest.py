import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from common.home import Home
from common.settings.scout import ScoutSettings
from scout.search import search
from tests.support.web import Site

# No test may dial anything but its own servers, so a name resolves only if it is listed here.
NAMES = {"127.0.0.1": ["127.0.0.1"], "intranet.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}


async def resolver(host):
    if host not in NAMES:
        raise OSError("no such host")
    return NAMES[host]


@pytest.fixture(autouse=True)
def no_proxy_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda routes=None: stack.enter_context(Site(routes))


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def scout(home):
    def run(*sources, query="", links=(), **settings):
        settings = ScoutSettings(**{"embeddings": False, "host_requests_per_s": 1000, **settings})
        return search(home, settings, sources, query, links=links, resolver=resolver)

    return run


@pytest.fixture
def shared():
    folder = Path(__file__).parents[3] / "shared" / "feeds"
    if not folder.is_dir():
        pytest.skip("the shared feeds are absent")
    return folder
