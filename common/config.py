"""The user's config.toml."""

from typing import Annotated

from msgspec import Meta, Struct, field

from common.home import Home
from common.messages.person import AgentProfile, EditFormat, Isolation
from common.settings.scout import ScoutSettings
from common.settings.sentinel import SentinelSettings
from common.toml import read_toml

Count = Annotated[int, Meta(gt=0)]


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    model: str | None = None
    api_base: str | None = None
    context_tokens: Count | None = None
    architect_model: str | None = None
    stronger_model: str | None = None
    edit_format: EditFormat = "auto"
    sandbox: Isolation = "bubblewrap"
    jobs: Count | None = None
    attempts: Count | None = None
    max_tokens: Count | None = None
    max_cost: Annotated[float, Meta(ge=0)] | None = None
    timeout: str | None = None
    test_timeout: str | None = None
    disk_quota_mb: Count = 5000
    memory: bool = True
    agents: dict[str, AgentProfile] = {}
    scout: ScoutSettings = field(default_factory=ScoutSettings)
    sentinel: SentinelSettings = field(default_factory=SentinelSettings)


def load_config(home: Home) -> Config:
    return read_toml(home.config, Config) if home.config.exists() else Config()
