"""Keys stay in the environment of the process that makes the calls. None is handed over, or journaled."""

from common.errors import SetupError
from common.model.providers import api_key, key_variable
from common.model.types import ModelSpec


def missing_key(spec: ModelSpec) -> str | None:
    """The variable that this model needs and this process lacks."""
    return None if api_key(spec) else key_variable(spec)


def require_in_tiers(*specs: ModelSpec | None) -> None:
    for spec in filter(None, specs):
        if variable := missing_key(spec):
            raise SetupError(
                f"{spec.name} needs a key, and the tiers were started without {variable}",
                "run `quartet down`, then `quartet up -d` from a shell that has it, then `quartet retry`",
            )
