"""What a call costs, from the price list that ships inside genai-prices. Nothing is fetched."""

from contextlib import suppress
from typing import TYPE_CHECKING

from common.model.providers import is_compatible_server, is_free, split
from common.model.types import ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def price(
    spec: ModelSpec, prompt_tokens: int, reply_tokens: int, cache_read_tokens: int = 0, cache_write_tokens: int = 0
) -> float:
    """US dollars; 0 for a free or unknown model. The cached tokens are a part of `prompt_tokens`."""
    found = _look_up(spec, prompt_tokens, reply_tokens, cache_read_tokens, cache_write_tokens)
    return float(found.total_price) if found else 0.0


def is_priced(spec: ModelSpec) -> bool:
    """Whether the list has a price for the model. If it has none and the model is not free, no cost cap can hold."""
    return _look_up(spec) is not None


def listed_window(spec: ModelSpec) -> int | None:
    found = _look_up(spec)
    return found.model.context_window if found else None


def _look_up(
    spec: ModelSpec, prompt: int = 0, reply: int = 0, read: int = 0, written: int = 0
) -> "PriceCalculation | None":
    if is_free(spec):
        return None
    from genai_prices import Usage, calc_price

    if read + written > prompt:
        read = written = 0  # the server's figures disagree, so claim no discount
    usage = Usage(input_tokens=prompt, output_tokens=reply, cache_read_tokens=read, cache_write_tokens=written)
    provider, model = split(spec)
    if is_compatible_server(spec):
        with suppress(LookupError):
            return calc_price(usage, model, provider_api_url=spec.api_base)
    else:
        with suppress(LookupError):
            return calc_price(usage, model, provider_id="google" if provider == "gemini" else provider)
    # Gateways pass on the maker's price.
    with suppress(LookupError):
        return calc_price(usage, model.rpartition("/")[2])
    return None
