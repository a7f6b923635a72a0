"""What a failed call means: wait and try again, or give up with an error that says what to do."""

import re
import time
from dataclasses import dataclass

from common.errors import QuartetError, SetupError, Unavailable
from common.model.providers import api_key, key_variable, server_hint, server_label, split
from common.model.types import ModelSpec

_DETAIL_CHARS = 400
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|prompt is too long|too many tokens|exceeds the maximum number of tokens", re.I
)


@dataclass(frozen=True)
class Failure:
    detail: str
    status: int | None = None
    retry_after_s: float | None = None
    silent: bool = False


def failure_of(error: Exception) -> Failure:
    """Read one of any-llm's unified errors, or whatever else an SDK let through."""
    cause = getattr(error, "original_exception", None) or error
    body = getattr(cause, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else None
    detail = (body.get("message") if isinstance(body, dict) else None) or str(cause) or type(cause).__name__
    headers = getattr(getattr(cause, "response", None), "headers", None) or {}
    status = getattr(error, "status_code", None)
    return Failure(str(detail), status if status and status >= 300 else None, _seconds(headers.get("retry-after")))


def _seconds(retry_after: str | None) -> float | None:
    from email.utils import parsedate_to_datetime

    if retry_after is None:
        return None
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return None


def refused_parameters(failure: Failure, optional: tuple[str, ...]) -> set[str]:
    if failure.status not in (400, 422) or _OVERFLOW.search(failure.detail):
        return set()
    return {name for name in optional if re.search(rf"\b{name}(_sequences)?\b", failure.detail)}


def lasting_error(spec: ModelSpec, failure: Failure) -> QuartetError | None:
    """The error to raise at once, or None where another try may succeed."""
    status = failure.status
    if status != 429 and (status == 413 or _OVERFLOW.search(failure.detail)):
        return overflow(spec, failure.detail)
    if status is None or status >= 500 or status in (408, 409, 429):
        return None
    message = _describe(spec, failure)
    # Gemini answers a bad key with 400.
    if status in (401, 403) or "API key" in failure.detail:
        variable = key_variable(spec) or ("OLLAMA_API_KEY" if split(spec).provider == "ollama" else "OPENAI_API_KEY")
        return Unavailable(message, f"check the key in {variable}; running tiers keep the one they were started with")
    if status == 402:
        return Unavailable(message, "check the account's credit")
    if status == 404:
        provider, model = split(spec)
        if provider == "ollama":
            return Unavailable(message, f"fetch it with `ollama pull {model}`")
        where = ", and --api-base, which usually ends in /v1" if spec.api_base else ""
        return Unavailable(message, f"check the model's name{where}")
    return SetupError(message, "check --model and --api-base")


def overflow(spec: ModelSpec, detail: str) -> SetupError:
    return SetupError(
        f"the prompt does not fit the window of {spec.name}: {_printable(spec, detail)}",
        "give the window that the server really has with --context-tokens N",
    )


def given_up(spec: ModelSpec, failure: Failure, tries: int) -> Unavailable:
    hint = "wait for the rate limit to pass, or lower --jobs" if failure.status == 429 else server_hint(spec)
    return Unavailable(f"{_describe(spec, failure)} ({tries} {'try' if tries == 1 else 'tries'})", hint)


def _describe(spec: ModelSpec, failure: Failure) -> str:
    outcome = f"answered {failure.status}" if failure.status else "failed"
    return f"the model {spec.name} at {server_label(spec)} {outcome}: {_printable(spec, failure.detail)}"


def _printable(spec: ModelSpec, detail: str) -> str:
    """A server's words on one line, without the key, which some servers quote back."""
    if key := api_key(spec):
        detail = detail.replace(key, "[key]")
    detail = re.sub(r"://[^/@\s]+@", "://", detail[: 4 * _DETAIL_CHARS])
    return " ".join("".join(c if c.isprintable() else " " for c in detail).split())[:_DETAIL_CHARS]
