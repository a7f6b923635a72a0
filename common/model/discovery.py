"""What a server says about its model, found without a chat request."""

import json
from typing import Any

from common.model.prices import listed_window
from common.model.providers import CONNECT_S, api_key, base_url, is_compatible_server, is_loopback, split
from common.model.types import ModelSpec

DEFAULT_WINDOW_TOKENS = 32_000
# What Ollama allots when a request cannot name a window, as on its OpenAI-compatible path.
OLLAMA_DEFAULT_WINDOW_TOKENS = 4096

# As vLLM and the embedded server, OpenRouter and Together, Groq, and Mistral and LM Studio spell it.
_WINDOW_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length")


def window_tokens(spec: ModelSpec) -> int:
    """The user's figure, else the discovered one, else 32k."""
    return spec.context_tokens or _discovered_window(spec) or DEFAULT_WINDOW_TOKENS


def _discovered_window(spec: ModelSpec) -> int | None:
    provider, model = split(spec)
    if provider == "local":
        from common.model.local.store import stored_window

        return stored_window(model)
    if provider == "ollama":
        info = _ollama_info(spec)
        # Ollama takes memory for the whole window at once, so a larger one has to be asked for.
        return min(_count(info.get(f"{info.get('general.architecture')}.context_length")), DEFAULT_WINDOW_TOKENS)
    return (is_compatible_server(spec) and _served_window(spec)) or listed_window(spec)


def ollama_parameters(spec: ModelSpec) -> int:
    """The model's size, or 0 where the server does not say."""
    return _count(_ollama_info(spec).get("general.parameter_count"))


def _ollama_info(spec: ModelSpec) -> dict[str, Any]:
    return _table(_ask(spec, "/api/show", {"model": split(spec).model}).get("model_info"))


def _served_window(spec: ModelSpec) -> int:
    listing = _ask(spec, "/models").get("data")
    models = [_table(entry) for entry in listing] if isinstance(listing, list) else []
    # A server with one model answers to any name.
    names = (split(spec).model, f"{split(spec).model}:latest")
    entry = next((entry for entry in models if entry.get("id") in names or len(models) == 1), {})
    if entry.get("owned_by") == "library":
        return OLLAMA_DEFAULT_WINDOW_TOKENS
    llama_cpp = _table(entry.get("meta")).get("n_ctx")
    return next(filter(None, map(_count, [*map(entry.get, _WINDOW_KEYS), llama_cpp])), 0)


def _ask(spec: ModelSpec, path: str, body: dict[str, str] | None = None) -> dict[str, Any]:
    """The server's answer, or nothing. A server that is down is reported by the call that needs it."""
    from http.client import HTTPException
    from urllib.request import ProxyHandler, Request, build_opener

    request = Request(f"{(base_url(spec) or '').rstrip('/')}{path}", json.dumps(body).encode() if body else None)
    if key := api_key(spec):
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    opener = build_opener(ProxyHandler({} if is_loopback(spec) else None))
    try:
        with opener.open(request, timeout=CONNECT_S) as response:
            return _table(json.load(response))
    except (OSError, ValueError, HTTPException):
        return {}


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
