"""What a repository says that it depends on."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from common.gate.paths import is_test_path
from common.git import git_bytes
from common.ids import derived_id
from engineer.running.worktree import blobs_of

_MANIFEST = re.compile(
    r"(^|/)([\w.-]*(requirements|constraints)[\w./-]*\.(txt|in)|pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml"
    r"|package(-lock)?\.json|pnpm-lock\.yaml|Cargo\.toml|go\.(mod|sum)|Gemfile|[\w.-]+\.lock)$"
)
_DEPENDENCY_KEY = re.compile(r"depend|require|overrides|resolutions|^sources?$|^index$", re.IGNORECASE)


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def parse_settings(path: str, data: bytes | None) -> Any:
    """A TOML, JSON or INI file as nested dicts. Text that does not parse stands for itself."""
    text = (data or b"").decode("utf-8-sig", errors="replace")
    try:
        match PurePosixPath(path).suffix:
            case ".toml":
                return tomllib.loads(text)
            case ".json":
                return json.loads(text or "{}")
            case ".cfg" | ".ini":
                parser = configparser.RawConfigParser(strict=False)
                parser.read_string(text)
                return {section: dict(parser[section]) for section in parser.sections()}
    except (ValueError, configparser.Error, RecursionError):
        pass
    return text


def dependencies(path: str, data: bytes | None) -> list[str]:
    """The part of a manifest that decides what is installed."""
    settings = parse_settings(path, data)
    if path.endswith("setup.py"):
        return _setup_py(settings)
    if isinstance(settings, dict) and not path.endswith("lock.json"):
        return sorted(_dependency_values(settings))
    return [line for raw in str(settings).splitlines() if (line := re.sub(r"(^|\s)#.*", "", raw).strip())]


def _dependency_values(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if _DEPENDENCY_KEY.search(key):
            yield f"{key} = {value}"
        elif isinstance(value, dict):
            yield from _dependency_values(value)


def _setup_py(text: str) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return [text]
    named = [(n.arg or "", n.value) for n in nodes if isinstance(n, ast.keyword)]
    named += [(ast.unparse(n.targets[0]), n.value) for n in nodes if isinstance(n, ast.Assign)]
    wanted = {name for name, _ in named if _DEPENDENCY_KEY.search(name)}
    while True:
        values = [value for name, value in named if name in wanted]
        used = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
        if used <= wanted:
            return [ast.unparse(value) for value in values]
        wanted |= used


def declared(repo: str, commit: str) -> dict[str, list[str]]:
    """The dependencies in each manifest of a commit."""
    blobs = blobs_of(repo, commit)
    paths = [p for p in blobs if is_manifest(p) and (p.endswith((".txt", ".in")) or not is_test_path(p))]
    found = {path: dependencies(path, git_bytes(repo, "cat-file", "blob", blobs[path])) for path in paths}
    return {path: lines for path, lines in found.items() if lines}


def manifests_hash(repo: str, commit: str) -> str:
    return derived_id(declared(repo, commit))
