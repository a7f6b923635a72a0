"""The `[scout]` section of config.toml."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]


class ScoutSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    context_tokens: Count = 32_000
    max_fetches: Count = 1_000
    max_search_bytes: Count = 200_000_000
    search_deadline_s: Amount = 300.0
    max_response_bytes: Count = 10_000_000
    fetch_deadline_s: Amount = 20.0
    host_requests_per_s: Amount = 10.0
    host_connections: Count = 6
    proxies: tuple[str, ...] = ()
    searxng: str = ""
    embeddings: bool = True
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    python_index: str = "https://pypi.org"
