"""The `[scout]` section of config.toml."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]


class ScoutSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    context_tokens: Count = 32_000  # the Findings of one query
    max_fetches: Count = 1_000  # requests in one search or poll
    max_search_bytes: Count = 200_000_000  # downloads in one search or poll
    search_deadline_s: Amount = 300.0  # time for one search or poll
    max_response_bytes: Count = 10_000_000  # one response, after decompression
    fetch_deadline_s: Amount = 20.0  # one response, from connecting to the last byte
    host_requests_per_s: Amount = 10.0  # to one host and port, across all proxies and processes
    host_connections: Count = 6  # requests in flight to one host in one search
    proxies: tuple[str, ...] = ()  # HTTP or SOCKS5, used in turn; by default those of the environment
    searxng: str = ""  # the URL of your SearXNG, for a query with no source
    embeddings: bool = True  # whether to rank by meaning, if the extra is installed
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"  # the model for that
    python_index: str = "https://pypi.org"  # an index with PyPI's JSON API
