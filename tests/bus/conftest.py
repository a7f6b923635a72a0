import pytest

from tests.bus.hubs import HubProcess


@pytest.fixture
def hub(tmp_path):
    hub = HubProcess(tmp_path / ("deep" * 30))
    yield hub
    hub.kill()
