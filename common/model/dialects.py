"""How each provider is asked, through any-llm."""

import json
import ssl
from collections.abc import AsyncIterator, Set
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

import httpx
from any_llm import AnyLLM
from openai import DefaultAsyncHttpxClient

from common.model.discovery import window_tokens
from common.model.providers import api_key, base_url, is_compatible_server, is_loopback, split
from common.model.types import ModelSpec, Prompt

# Reasoning models and strict servers refuse some of these by name. A call can do without each.
OPTIONAL_PARAMETERS = ("temperature", "stop", "stream_options", "max_tokens")

_LAZY_MODULES = (
    "anyio._backends._asyncio",
    "concurrent.futures.thread",
    "httpcore2._backends.anyio",
    "openai.resources.chat.completions.completions",
    "openai.resources.chat.chat",
)


@asynccontextmanager
async def connected(spec: ModelSpec) -> AsyncIterator[AnyLLM]:
    provider = _connect(spec)
    sdk: Any = vars(provider)["client"]
    try:
        yield provider
    finally:
        # Hanging up is what tells a server to stop generating, and any-llm has no call for it.
        await (sdk.aio.aclose() if split(spec).provider == "gemini" else sdk.close())


def _connect(spec: ModelSpec) -> AnyLLM:
    """A client with the SDK's own retries and deadlines off, since `client.complete` owns both."""
    provider, url = split(spec).provider, base_url(spec)
    transport: dict[str, Any] = {}
    if url and is_loopback(spec):
        transport["trust_env"] = False  # a prompt for this machine never goes to a proxy
        if url.startswith("http:"):
            transport["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares loading the root certificates
    if provider == "ollama":
        return AnyLLM.create(provider, api_base=url, unified_exceptions=True, auth=_forbid_cutting, **transport)
    options: dict[str, Any] = {"api_key": api_key(spec), "api_base": url, "max_retries": 0, "unified_exceptions": True}
    if provider != "gemini":
        options["timeout"] = None
    if provider == "local" or is_compatible_server(spec):
        options |= {"api_key": api_key(spec) or "none", "http_client": DefaultAsyncHttpxClient(**transport)}
        provider = "openai"
    return AnyLLM.create(provider, **options)


def _forbid_cutting(request: httpx.Request) -> httpx.Request:
    """Make Ollama refuse a prompt that does not fit. Its SDK has no argument for these two fields."""
    body = json.loads(request.content) | {"truncate": False, "shift": False}
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return httpx.Request(request.method, request.url, headers=headers, json=body, extensions=request.extensions)


def prefill(spec: ModelSpec, prompt: Prompt) -> str:
    """The beginning of the reply that this server will be given to continue."""
    return prompt.prefill if split(spec).provider in ("local", "ollama") else ""


def arguments(spec: ModelSpec, prompt: Prompt, refused: Set[str]) -> dict[str, Any]:
    """The arguments of a streaming completion, without the optional parameters that the server has refused."""
    provider, model = split(spec)
    messages: list[dict[str, Any]] = [{"role": turn.role, "content": turn.content} for turn in prompt.turns]
    if begun := prefill(spec, prompt):
        messages.append({"role": "assistant", "content": begun})
    optional = {
        "temperature": prompt.temperature,
        "stop": list(prompt.stop) or None,
        "stream_options": {"include_usage": True} if provider in ("openai", "openrouter", "local") else None,
    }
    call = {"model": model, "messages": messages, "stream": True, "max_tokens": prompt.reply_tokens}
    call |= {name: value for name, value in optional.items() if value is not None and name not in refused}
    if provider == "ollama":
        # Its default penalty works against copying code.
        call |= {"num_ctx": window_tokens(spec), "repeat_penalty": 1.0}
    elif provider == "anthropic":
        _mark_stable_prefix(messages)
    elif is_compatible_server(spec) and "max_tokens" not in refused:
        # any-llm would rename it to max_completion_tokens, which many servers ignore.
        call["extra_body"] = {"max_tokens": call.pop("max_tokens")}
    return call


def _mark_stable_prefix(messages: list[dict[str, Any]]) -> None:
    """Have Anthropic cache all but the last turn, which is the one that differs between tries."""
    if len(messages) < 2 or not messages[-2]["content"]:
        return
    last_stable = messages[-2]
    # any-llm joins several system turns as strings.
    if last_stable["role"] != "system" or sum(message["role"] == "system" for message in messages) == 1:
        last_stable["content"] = [
            {"type": "text", "text": last_stable["content"], "cache_control": {"type": "ephemeral"}}
        ]


@cache
def warm(provider: str) -> None:
    """Do now what the SDKs put off until their first call."""
    AnyLLM.get_provider_class("openai" if provider == "local" else provider)
    if provider not in ("gemini", "ollama"):
        # A tenth of a second that every attempt would otherwise pay. A module that has moved only costs that again.
        for module in _LAZY_MODULES:
            with suppress(ImportError):
                import_module(module)
