"""Reads the TOML files that people write into typed structs."""

import re
from pathlib import Path
from typing import TypeVar

import msgspec

from common.errors import SetupError

T = TypeVar("T")
MAX_BYTES = 16 << 20


def parse_toml(data: bytes, name: str, kind: type[T]) -> T:
    if len(data) > MAX_BYTES:
        raise SetupError(f"{name} is larger than {MAX_BYTES >> 20} MiB", "check that it is the right file")
    try:
        return msgspec.toml.decode(data.decode("utf-8-sig"), type=kind)
    except UnicodeDecodeError:
        raise SetupError(f"{name} is not UTF-8 text", "save it as UTF-8") from None
    except msgspec.ValidationError as error:
        raise SetupError(f"{name}: {error}", _hint(str(error), kind)) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise SetupError(f"{name} is not valid TOML: {error}", "correct that line") from None


def read_toml(path: Path, kind: type[T]) -> T:
    try:
        with path.open("rb") as file:
            return parse_toml(file.read(MAX_BYTES + 1), str(path), kind)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}", "check the path") from None


def _hint(error: str, kind: type) -> str:
    import difflib

    unknown = re.search(r"unknown field `(.*?)`", error)
    if not unknown:
        return "correct that value"
    keys = {key for part in msgspec.json.schema(kind)["$defs"].values() for key in part.get("properties", ())}
    near = difflib.get_close_matches(unknown[1], keys - {unknown[1]}, n=1)
    return f"did you mean `{near[0]}`?" if near else "remove that key, or move it to the file or section that takes it"
