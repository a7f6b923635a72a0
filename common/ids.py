"""Short ids for tasks, nodes, attempts, searches and messages."""

import os

_ID_BYTES = 6


def new_id() -> str:
    return os.urandom(_ID_BYTES).hex()


def derived_id(*parts: object) -> str:
    """The same id each time, so that a decision repeated after a crash names the same thing."""
    from hashlib import blake2b  # 4 MiB of OpenSSL that the Sentinel does without

    return blake2b("\0".join(map(str, parts)).encode(), digest_size=_ID_BYTES).hexdigest()
