"""Which models a task uses. Flags beat variables, which beat config.toml."""

import os
from typing import NamedTuple

from common.config import Config
from common.endpoints import name_in
from common.errors import SetupError
from common.model import providers
from common.model.types import ModelSpec
from quartet.options import Options


class Models(NamedTuple):
    main: ModelSpec
    architect: ModelSpec | None
    stronger: ModelSpec | None


class _Layer(NamedTuple):
    name: str | None
    api_base: str | None
    context_tokens: int | None = None


def choose(options: Options, config: Config) -> Models:
    layers = [
        _Layer(options.model, options.api_base, options.context_tokens),
        _Layer(os.environ.get("QUARTET_MODEL") or None, os.environ.get("QUARTET_API_BASE") or None),
        _Layer(config.model, config.api_base, config.context_tokens),
    ]
    name = next((layer.name for layer in layers if layer.name), None)
    if name is None and any(layer.api_base for layer in layers):
        raise SetupError("an API base is given, and no model", "name the server's model with --model openai/NAME")
    name = name or providers.DEFAULT_MODEL
    layers = [layer._replace(name=layer.name or name) for layer in layers]
    architect = options.architect_model or config.architect_model
    stronger = config.stronger_model
    return Models(
        _spec(name, layers),
        _spec(architect, [_Layer(config.architect_model or architect, config.architect_api_base), *layers])
        if architect
        else None,
        _spec(stronger, [_Layer(stronger, config.stronger_api_base), *layers]) if stronger else None,
    )


def _spec(name: str, layers: list[_Layer]) -> ModelSpec:
    # An address that was written for one provider must never be sent another's key.
    kin = [layer for layer in layers if (layer.name or "").partition("/")[0] == name.partition("/")[0]]
    api_base = next((layer.api_base for layer in kin if layer.api_base is not None), None)
    window = next((layer.context_tokens for layer in kin if layer.name == name and layer.context_tokens), None)
    return ModelSpec(name, None if name.startswith("local/") else api_base, window)


def validate(models: Models, *, needs_keys: bool = True) -> None:
    """Tiers that are already up use their own keys, so their client needs none."""
    for spec in filter(None, models):
        try:
            providers.validate(spec)
        except providers.MissingKey:
            if needs_keys:
                raise


def make_ready(models: Models, config: Config) -> None:
    """Download an embedded model, and check that any other server listens, unless the Sentinel starts it."""
    for spec in dict.fromkeys(filter(None, models)):
        provider, name = providers.split(spec)
        if provider == "local":
            from common.model.local.prepare import prepare

            prepare(name)
        elif not name_in(config.sentinel, spec):
            providers.reach(spec)
