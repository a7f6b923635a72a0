"""The `[ray]` section of config.toml."""

from typing import Annotated

from msgspec import Meta, Struct

Address = Annotated[str, Meta(pattern=r"^ray://[^\s/]+:\d{1,5}$")]
Amount = Annotated[float, Meta(gt=0, le=1e6)]


class RaySettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    address: Address | None = None  # the head's client port, as ray://HOST:10001; with it, attempts run there
    token_file: str | None = None  # the cluster's token; by default where Ray looks, ~/.ray/auth_token
    cpus: Annotated[int, Meta(gt=0)] = 1  # what each attempt reserves on its node
    wait_s: Amount = 300.0  # how long a cluster may be without any node large enough
