"""One streamed model call, with every retry and deadline. A call is aborted by killing the process that makes it."""

import gc
import time
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from common.model import failures, tokens
from common.model.discovery import window_tokens
from common.model.failures import Failure
from common.model.prices import is_priced, price
from common.model.providers import is_compatible_server, split, validate
from common.model.types import ModelSpec, Prompt, Reply

if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, AsyncIterator

    from any_llm.types.completion import ChatCompletionChunk, CompletionUsage

__all__ = ["Patience", "complete", "preload", "window_tokens"]


@dataclass(frozen=True)
class Patience:
    # None allows for a slow CPU that reads 10 tokens a second, and for a model that thinks before it writes.
    first_byte_s: float | None = None
    between_tokens_s: float = 120
    backoff_s: tuple[float, ...] = (0.5, 2, 6)  # one pause before each retry
    silent_tries: int = 2
    rate_limit_s: float = 120  # the most that one call waits in all at the request of Retry-After

    def first_byte_for(self, prompt: Prompt) -> float:
        return self.first_byte_s or 90 + tokens.prompt_tokens(prompt) / 10 + prompt.reply_tokens / 50


@dataclass
class _Try:
    """What one request has delivered."""

    pieces: list[str] = field(default_factory=list)
    finish: str | None = None
    usage: "CompletionUsage | None" = None
    failure: Failure | None = None


def complete(
    spec: ModelSpec, prompt: Prompt, on_text: Callable[[str], None] | None = None, patience: Patience | None = None
) -> Reply:
    """Ask the model. `on_text` is for showing progress: after a dropped stream it gets the new reply from its start.

    Raises Unavailable or SetupError. A reply that the server did not finish is never returned.
    """
    import asyncio

    from common.model import dialects

    validate(spec)
    patience = patience or Patience()
    refused: set[str] = set()
    failed: list[_Try] = []
    while True:
        latest = asyncio.run(_request(spec, prompt, refused, on_text, patience))
        if latest.failure is None:
            return _reply(spec, prompt, dialects.prefill(spec, prompt), latest, failed)
        if named := failures.refused_parameters(latest.failure, dialects.OPTIONAL_PARAMETERS) - refused:
            refused |= named
            continue
        if error := failures.lasting_error(spec, latest.failure):
            raise error
        failed.append(latest)
        pause_s = _pause_s([each.failure for each in failed if each.failure], patience)
        if pause_s is None:
            raise failures.given_up(spec, latest.failure, len(failed))
        time.sleep(pause_s)


def _pause_s(history: list[Failure], patience: Patience) -> float | None:
    """How long to wait before the next try, or None to give up."""
    if len(history) > len(patience.backoff_s) or sum(each.silent for each in history) >= patience.silent_tries:
        return None
    if sum(each.retry_after_s or 0 for each in history) > patience.rate_limit_s:
        return None
    return max(history[-1].retry_after_s or 0, patience.backoff_s[len(history) - 1])


async def _request(
    spec: ModelSpec, prompt: Prompt, refused: Set[str], on_text: Callable[[str], None] | None, patience: Patience
) -> _Try:
    import asyncio
    from contextlib import aclosing

    result = _Try()
    wait_s = patience.first_byte_for(prompt)
    async with aclosing(_chunks(spec, prompt, refused)) as chunks:
        while True:
            try:
                async with asyncio.timeout(wait_s):
                    chunk = await anext(chunks)
            except StopAsyncIteration:
                failure = Failure("the stream ended before the reply did")
                break
            except TimeoutError:
                failure = Failure(f"nothing came for {wait_s:.0f} s", silent=True)
                break
            except Exception as error:  # each SDK has its own family, and a malformed chunk raises from none of them
                failure = failures.failure_of(error)
                break
            result.usage = chunk.usage or result.usage
            for choice in chunk.choices[:1]:
                result.finish = choice.finish_reason or result.finish
                if text := choice.delta.content:
                    wait_s = patience.between_tokens_s
                    result.pieces.append(text)
                    if on_text:
                        on_text(text)
    # Only the usage follows the finish reason, and that can be estimated.
    result.failure = None if result.finish else failure
    return result


async def _chunks(spec: ModelSpec, prompt: Prompt, refused: Set[str]) -> "AsyncGenerator[ChatCompletionChunk, None]":
    from common.model import dialects

    async with dialects.connected(spec) as provider:
        stream = await provider.acompletion(**dialects.arguments(spec, prompt, refused))
        async for chunk in cast("AsyncIterator[ChatCompletionChunk]", stream):
            yield chunk


def _reply(spec: ModelSpec, prompt: Prompt, prefill: str, last: _Try, failed: list[_Try]) -> Reply:
    estimate = tokens.prompt_tokens(prompt)
    text = "".join(last.pieces)
    sent = (last.usage and last.usage.prompt_tokens) or estimate
    received = (last.usage and last.usage.completion_tokens) or tokens.count_tokens(text)
    # Ollama's compatible path cuts a prompt to its window, a power of two, and says nothing.
    if is_compatible_server(spec) and sent >= 2048 and sent.bit_count() == 1 and estimate > sent * 1.1:
        raise failures.overflow(spec, f"the server read only {sent} tokens of it")
    details: Any = last.usage and last.usage.prompt_tokens_details
    cached = [getattr(details, name, None) or 0 for name in ("cached_tokens", "cache_write_tokens")]
    # A stream that broke off was still paid for.
    broken = ["".join(each.pieces) for each in failed if each.pieces]
    sent *= 1 + len(broken)
    received += sum(map(tokens.count_tokens, broken))
    # A server that refused or ignored the stop sequences has run past them.
    kept = text[: min((text.find(stop) for stop in prompt.stop if stop in text), default=len(text))]
    # A content filter cuts a reply short just as a limit does.
    whole = last.finish == "stop" or kept != text
    return Reply(prefill + kept, "stop" if whole else "length", sent, received, price(spec, sent, received, *cached))


def preload(spec: ModelSpec | None = None) -> None:
    """Import what a call needs, so that forked children do not each pay for it. No thread or loop is started.

    With a spec, that provider's SDK and the price list are loaded too. Calling it again costs nothing.
    """
    collecting = gc.isenabled()
    gc.disable()  # the SDKs define thousands of classes, and collecting among them adds a quarter to the time
    try:
        from common.model import dialects

        dialects.warm(split(spec).provider if spec else "openai")
        if spec:
            is_priced(spec)
    finally:
        gc.freeze()  # and a child's collector then leaves the shared pages alone
        if collecting:
            gc.enable()
