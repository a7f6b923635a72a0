"""The user's config.toml, and a repository's quartet.toml."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from common import processes
from common.errors import SetupError
from common.home import Home
from common.messages.person import AgentProfile, EditFormat, Isolation
from common.settings.ray import RaySettings
from common.settings.scout import ScoutSettings
from common.settings.sentinel import SentinelSettings
from common.toml import read_toml

Count = Annotated[int, Meta(gt=0)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]

_KEPT = "config.msgpack"
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)([smhd])"


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    model: str | None = None  # PROVIDER/NAME, for every tier; by default the embedded one
    api_base: str | None = None  # that model's server
    context_tokens: Count | None = None  # that model's window, where it cannot be discovered
    architect_model: str | None = None  # another model for planning
    architect_api_base: str | None = None  # by default `api_base`, if the provider is the same
    stronger_model: str | None = None  # the last rung of the retry ladder
    stronger_api_base: str | None = None  # by default `api_base`, if the provider is the same
    edit_format: EditFormat = "auto"  # how the model writes its edits
    sandbox: Isolation = "bubblewrap"  # what isolates code under test
    jobs: Count | None = None  # attempts at once, for one task and for the whole machine
    attempts: Count | None = None  # attempts for each node
    max_tokens: Count | None = None  # tokens for a whole task
    max_cost: Dollars | None = None  # US dollars for a whole task
    timeout: str | None = None  # time for a whole task, such as "30m"
    test_timeout: str | None = None  # time for one run of the tests
    disk_quota_mb: Count = 5000  # for worktrees, environments, logs and caches
    memory: bool = True  # whether lessons are kept and recalled
    agents: dict[str, AgentProfile] = {}  # agent CLIs for --editor, one table each
    ray: RaySettings = field(default_factory=RaySettings)
    scout: ScoutSettings = field(default_factory=ScoutSettings)
    sentinel: SentinelSettings = field(default_factory=SentinelSettings)


class RepoConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """A repository comes from anywhere, so it names only commands, and these run in the sandbox."""

    accept: str | None = None  # the acceptance, for a task that is given neither --accept nor --plan
    check: str | None = None  # the suite that must not get worse
    setup: str | None = None  # builds the task's own environment
    test_timeout: str | None = None  # time for one run of the tests


def load_config(home: Home) -> Config:
    """A mistake that is saved while the system runs stops new commands. Its own processes use the kept settings."""
    try:
        return _read_config(home)
    except SetupError:
        if processes.is_supervised():
            with suppress(OSError, msgspec.DecodeError):
                return msgspec.msgpack.decode((home.root / "run" / _KEPT).read_bytes(), type=Config)
        raise


def keep_config(home: Home, config: Config) -> None:
    from common.bus.blobs import write_atomically

    with suppress(OSError):  # the disk may be full
        write_atomically(home.folder("run") / _KEPT, msgspec.msgpack.encode(config))


def _read_config(home: Home) -> Config:
    config = read_toml(home.config, Config) if home.config.exists() else Config()
    for name in ("timeout", "test_timeout"):
        if (text := getattr(config, name)) is not None:
            seconds(text, f"{home.config}: {name}")
    return config


def load_repo_config(root: Path) -> RepoConfig:
    path = root / "quartet.toml"
    config = read_toml(path, RepoConfig) if path.is_file() else RepoConfig()
    if config.test_timeout is not None:
        seconds(config.test_timeout, f"{path}: test_timeout")
    return config


def seconds(text: str, what: str) -> float:
    """A length of time, as in `90s`, `30m` or `1h30m`. A bare number is seconds, as it is for timeout(1)."""
    compact = text.replace(" ", "").lower()
    if compact.replace(".", "", 1).isdecimal():
        compact += "s"
    parts = re.findall(_AMOUNT, compact) if re.fullmatch(f"(?:{_AMOUNT})+", compact) else []
    if not (total_s := sum(float(amount) * _UNITS_S[unit] for amount, unit in parts)):
        raise SetupError(f"{what} is {text!r}, which is not a length of time", "write it as 90s, 30m, 2h or 1h30m")
    return total_s
