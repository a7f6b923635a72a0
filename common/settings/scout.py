"""The [scout] section."""

from msgspec import Struct


class ScoutSettings(Struct, frozen=True, forbid_unknown_fields=True):
    pass
