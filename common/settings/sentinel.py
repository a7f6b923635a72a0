"""The [sentinel] section."""

from msgspec import Struct


class SentinelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    pass
