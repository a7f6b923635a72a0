import shutil
import subprocess
from pathlib import Path

import pytest

from common.config import Config
from common.endpoints import name_in
from common.model.types import ModelSpec
from common.toml import read_toml

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_finds_no_fault_in_the_units():
    done = subprocess.run(["systemd-analyze", "verify", *DEPLOY.glob("systemd/*")], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "quartet" in line]) == (0, [])


def test_the_gpu_recipe_is_a_valid_configuration_whose_model_uses_its_endpoint():
    config = read_toml(DEPLOY / "skypilot/config.toml", Config)
    assert name_in(config.sentinel, ModelSpec(config.model, config.api_base)) == "gpu"
    assert config.sentinel.endpoints["gpu"].quota_s == 40 * 3600
