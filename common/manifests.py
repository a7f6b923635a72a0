"""The Python packages that a repository declares, and what its environment knows of them. Nothing is run."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from common.errors import SetupError
from common.git import git_paths

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|Pipfile|(requirements/[^/]+|[^/]*requirements[^/]*)\.(txt|in))$"
)


class Dependency(NamedTuple):
    name: str
    specifier: str
    manifest: str


def declared(repo: Path) -> list[Dependency]:
    found = []
    for path in filter(_MANIFEST.search, git_paths(repo, "ls-files", "-co", "--exclude-standard")):
        try:
            lines = list(_requirement_lines(path, (repo / path).read_text("utf-8-sig")))
        except FileNotFoundError:
            continue
        except (OSError, ValueError, AttributeError, TypeError, configparser.Error) as error:
            raise SetupError(f"cannot read {path}: {error}", "correct it, and save it as UTF-8") from error
        for line in lines:
            with suppress(InvalidRequirement):  # Options, paths and includes name no release.
                requirement = Requirement(re.split(r"\s+(?:#|--|\\)", line.strip())[0])
                found.append(Dependency(canonicalize_name(requirement.name), str(requirement.specifier), path))
    return found


def installed(name: str, repo: Path, virtual_env: str) -> Distribution | None:
    roots = [Path(virtual_env)] if virtual_env else [repo / ".venv", repo / "venv"]
    folders = [str(folder) for root in roots for folder in root.glob("lib/python*/site-packages")]
    return next(iter(Distribution.discover(name=name, path=folders)), None)


def import_names(name: str, distribution: Distribution | None) -> tuple[str, ...]:
    files = (distribution.files or []) if distribution else []
    tops = {file.parts[0].removesuffix(".py") for file in files if file.suffix == ".py"}
    return tuple(sorted(filter(str.isidentifier, tops))) or (name.replace("-", "_"),)


def _requirement_lines(path: str, text: str) -> Iterator[str]:
    if path.endswith("setup.cfg"):
        config = configparser.ConfigParser(interpolation=None)
        config.read_string(text)
        yield from config.get("options", "install_requires", fallback="").splitlines()
    elif path.endswith((".toml", "Pipfile")):
        yield from _toml_lines(tomllib.loads(text))
    else:
        yield from text.splitlines()


def _toml_lines(data: dict[str, Any]) -> Iterator[str]:
    project = data.get("project", {})
    groups = {**project.get("optional-dependencies", {}), "": project.get("dependencies", [])}
    for lines in (*groups.values(), *data.get("dependency-groups", {}).values()):
        yield from (line for line in lines if isinstance(line, str))
    poetry = data.get("tool", {}).get("poetry", {})
    tables = [group.get("dependencies", {}) for group in (poetry, *poetry.get("group", {}).values())]
    for table in (*tables, data.get("packages", {}), data.get("dev-packages", {})):
        yield from (name for name in table if name != "python")
