"""What a model's name implies: its provider, key and address. The CLI imports this on every submit, so it is light."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from common.errors import SetupError, Unavailable
from common.model.types import ModelSpec

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALL_BILLIONS = 4.5
CONNECT_S = 5

_OLLAMA_PORT = 11434
_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "local": None,
    "ollama": None,
    "openai": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}


class MissingKey(SetupError):
    pass


class ModelName(NamedTuple):
    provider: str
    model: str


def split(spec: ModelSpec) -> ModelName:
    provider, _, model = spec.name.partition("/")
    return ModelName(provider, model)


def is_compatible_server(spec: ModelSpec) -> bool:
    """Whether this is someone else's server that speaks OpenAI's protocol."""
    return split(spec).provider == "openai" and spec.api_base is not None


def key_variable(spec: ModelSpec) -> str | None:
    """The variable that must be set. A compatible server needs none, though it is sent OPENAI_API_KEY if that is."""
    return None if is_compatible_server(spec) else _KEY_VARIABLES.get(split(spec).provider)


def api_key(spec: ModelSpec) -> str | None:
    variable = _KEY_VARIABLES.get(split(spec).provider)
    # A key read from a file often brings its line ending along.
    return os.environ.get(variable, "").strip() or None if variable else None


def base_url(spec: ModelSpec) -> str | None:
    """The server's address, or None for a provider's own service."""
    if split(spec).provider != "ollama":
        return spec.api_base
    if spec.api_base:
        return spec.api_base.rstrip("/").removesuffix("/v1")
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/") or "127.0.0.1"
    if "://" in host:
        return host
    return f"http://{host}" if re.search(r":\d+$", host) else f"http://{host}:{_OLLAMA_PORT}"


def server_label(spec: ModelSpec) -> str:
    """The server, for messages: without any password or query that its URL holds."""
    url = base_url(spec)
    return urlsplit(url).netloc.rpartition("@")[2] if url else split(spec).provider


def is_loopback(spec: ModelSpec) -> bool:
    host = urlsplit(base_url(spec) or "").hostname or ""
    return bool(re.fullmatch(r"localhost|::1|0\.0\.0\.0|127(\.\d+){3}", host))


def validate(spec: ModelSpec) -> None:
    """Refuse a model that cannot work, without touching the network."""
    provider, model = split(spec)
    if provider not in _KEY_VARIABLES or not model:
        raise SetupError(f"{spec.name!r} is not PROVIDER/NAME with a known provider", _naming_hint(provider, model))
    if (url := base_url(spec)) is not None and not _is_http_url(url):
        source = "--api-base" if spec.api_base is not None else "OLLAMA_HOST"
        raise SetupError(f"{source} is not an http or https URL", "write it as http://HOST:PORT/v1")
    if spec.context_tokens is not None and spec.context_tokens <= 0:
        raise SetupError("--context-tokens must be positive", "give the model's window, such as 32000")
    key = api_key(spec)
    if (variable := key_variable(spec)) and not key:
        raise MissingKey(f"{spec.name} needs a key, and {variable} is not set", f"export {variable}=YOUR_KEY")
    if key and not (key.isascii() and key.isprintable()):
        raise SetupError(f"{_KEY_VARIABLES[provider]} holds characters that no key has", "copy the key again")


def _naming_hint(provider: str, model: str) -> str:
    from difflib import get_close_matches

    aliases = {"google": "gemini", "ollama_chat": "ollama"}
    near = aliases.get(provider) or next(iter(get_close_matches(provider.lower(), _KEY_VARIABLES, 1, 0.7)), None)
    if near:
        return f"did you mean {near}/{model or 'NAME'}?"
    return f"the providers are {', '.join(_KEY_VARIABLES)}; for any other, use --model openai/NAME --api-base URL"


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
    except ValueError:
        return False


def reach(spec: ModelSpec) -> None:
    """Check that something listens at a server that the user runs. No request is sent."""
    import socket

    url = base_url(spec)
    if url is None or split(spec).provider == "local":
        return
    parts = urlsplit(url)
    proxied = any(value for name, value in os.environ.items() if name.lower() in (f"{parts.scheme}_proxy", "all_proxy"))
    if proxied and not is_loopback(spec):
        return  # a direct connection would prove nothing
    try:
        port = parts.port or (443 if parts.scheme == "https" else 80)
        socket.create_connection((parts.hostname, port), CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"cannot reach the model at {server_label(spec)}: {error}", server_hint(spec)) from None


def server_hint(spec: ModelSpec) -> str:
    """What to try when the server does not answer."""
    provider = split(spec).provider
    if provider == "ollama":
        return "start it with `ollama serve`, or give its address with --api-base"
    if provider == "local":
        return "run `quartet doctor` to check the embedded model"
    return "check that the server is up and that --api-base is right" if spec.api_base else "try again later"


def is_free(spec: ModelSpec) -> bool:
    """Whether calls are known to cost nothing."""
    provider, model = split(spec)
    if provider in ("local", "ollama") or model.endswith(":free"):
        return True
    # A vendor's model name on loopback means a gateway to a paid service.
    return is_loopback(spec) and not re.search(r"gpt-\d|\bo\d|codex|claude|gemini|grok", model.lower())


def is_small(spec: ModelSpec) -> bool:
    """Whether the model has a few billion parameters or fewer, and so needs short prompts and many tries."""
    provider, model = split(spec)
    billions = _billions(model)
    if billions is None and provider == "ollama":
        from common.model.discovery import ollama_parameters

        billions = ollama_parameters(spec) / 1e9 or None
    if billions is None:
        return provider == "local" or bool(re.search(r"smollm|tinyllama", model.lower()))
    return billions <= SMALL_BILLIONS


def _billions(model: str) -> float | None:
    # "8x7b" is eight experts of 7B. In "30b-a3b" the first figure is the total. "1m" is a window, not a size.
    size = re.search(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?b|\d{2,}m)(?![a-z\d])", model.lower())
    if size is None:
        return None
    return int(size[1] or 1) * float(size[2][:-1]) / (1000 if size[2].endswith("m") else 1)
