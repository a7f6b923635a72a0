"""The task that takes a repository off the names that a release drops.

Its words and its command are built from the repository's own names. The release note travels only as a quote.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from architect.exposure import Exposure, Use
from architect.notices import notices
from common.code.graph import imported_files
from common.code.index import CodeIndex
from common.gate.paths import is_test_path
from common.git import resolve
from common.ids import derived_id
from common.manifests import declared, import_names, installed
from common.messages.person import PlannedNode, TaskSpec, Toolchain
from common.messages.scout import Finding
from common.watches import Watch

_VERSION = re.compile(r"(?<![\d.])\d+(?:\.\d+)+")
_PYTEST_FILE = re.compile(r"(^|/)test_[^/]*$|_test\.py$")


class Upgrade(NamedTuple):
    task: str
    spec: TaskSpec
    cited: tuple[Finding, ...]


@dataclass
class Breakage:
    """What one release of one package does to the repository."""

    package: str
    version: str
    only_deprecates: bool = True
    uses: dict[Use, None] = field(default_factory=dict)
    findings: dict[Finding, None] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return sorted({use.name for use in self.uses})


def upgrades(watch: Watch, findings: list[Finding]) -> Iterator[Upgrade]:
    if not watch.template or not (base := resolve(watch.repo, watch.base)):
        return
    index = CodeIndex.at_commit(Path(watch.repo), base)
    for breakage in _breakages(Exposure(index), findings):
        # The same names give the same id, so news that is repeated, or was rejected, is not proposed again.
        task = derived_id("proposal", watch.repo, breakage.names, breakage.only_deprecates)
        node = _node(watch.template, index, breakage)
        goal = node.spec.partition("\n")[0]
        branch = watch.template.branch[: -len(task)] + task
        spec = replace(watch.template, goal=goal, base=base, branch=branch, accept="", plan=(node,))
        yield Upgrade(task, replace(spec, proposed=True, yes=False, sources=(), snapshot=()), tuple(breakage.findings))


def _breakages(exposure: Exposure, findings: list[Finding]) -> list[Breakage]:
    found: dict[tuple[str, str], Breakage] = {}
    for finding in findings:
        version = next(iter(_VERSION.findall(f"{finding.claim} {finding.section}")), "")
        for notice in notices(finding):
            for use in exposure.uses(notice, finding):
                key = use.name.partition(".")[0], version
                breakage = found.setdefault(key, Breakage(*key))
                breakage.only_deprecates &= notice.is_deprecation
                breakage.uses[use] = breakage.findings[finding] = None
    # A name is deprecated before it is removed, and a first poll reads both notes.
    removed = {name for breakage in found.values() if not breakage.only_deprecates for name in breakage.names}
    return [each for each in found.values() if not (each.only_deprecates and removed.issuperset(each.names))]


def _node(template: TaskSpec, index: CodeIndex, breakage: Breakage) -> PlannedNode:
    paths = sorted({use.path for use in breakage.uses})
    release = f"{breakage.package} {breakage.version}".strip()
    verb = "deprecates" if breakage.only_deprecates else "removes"
    lines = [
        f"Stop using {', '.join(breakage.names)}, which {release} {verb}.",
        f"Change {', '.join(paths)} as the quoted release note advises, and keep the behaviour the same.",
    ]
    checks = [*_test_run(template.toolchain, index, paths), *_absence_checks(breakage, template.toolchain.subdir)]
    for manifest in _outdated_manifests(template, breakage):
        lines.append(f"In {manifest}, require version {breakage.version} of {breakage.package}.")
        checks.append(
            shlex.join(["grep", "-qF", breakage.version, "--", _relative(manifest, template.toolchain.subdir)])
        )
        paths.append(manifest)
    return PlannedNode(
        id="upgrade",
        spec="\n".join(lines),
        acceptance_cmd=template.accept or " && ".join(checks),
        files=tuple(paths),
        test_changes=(*template.test_changes, *filter(is_test_path, paths)),
        findings=tuple(dict.fromkeys(finding.sha256 for finding in breakage.findings)),
    )


def _test_run(tools: Toolchain, index: CodeIndex, paths: list[str]) -> Iterator[str]:
    """The tests of these files. If the release is installed they fail already, so "no worse" would prove nothing."""
    tests = [path for path in index.python_paths if _PYTEST_FILE.search(path)]
    near = [_relative(test, tools.subdir) for test in tests if {test, *imported_files(index, test)} & set(paths)]
    if near and _has_pytest(tools):
        yield shlex.join(["python", "-m", "pytest", "-q", *(f"./{test}" if test[0] == "-" else test for test in near)])


def _has_pytest(tools: Toolchain) -> bool:
    if tools.setup:
        return "pytest" in tools.setup or any(each.name == "pytest" for each in declared(Path(tools.repo)))
    python = shutil.which("python", path=tools.path)
    return python is not None and Path(python).with_name("pytest").exists()


def _absence_checks(breakage: Breakage, subdir: str) -> Iterator[str]:
    """Commands that fail, printing the lines, while a use remains outside a comment."""
    for pattern in sorted({use.pattern for use in breakage.uses}):
        paths = sorted({_relative(use.path, subdir) for use in breakage.uses if use.pattern == pattern})
        # The second grep decides, since the first exits 2 for a deleted file whatever it finds in the others.
        yield f"! {shlex.join(['grep', '-sHnP', f'^[^#]*{pattern}', '--', *paths])} | grep ."


def _outdated_manifests(template: TaskSpec, breakage: Breakage) -> list[str]:
    """Those that rule the release out. A new requirement can be proved only in an environment made by --setup."""
    tools = template.toolchain
    if not (tools.setup and breakage.version):
        return []
    repo = Path(tools.repo)
    return sorted(
        {
            each.manifest
            for each in declared(repo)
            if breakage.package in import_names(each.name, installed(each.name, repo, tools.virtual_env))
            and breakage.version not in SpecifierSet(each.specifier)
            and _is_behind(SpecifierSet(each.specifier), breakage.version)
        }
    )


def _is_behind(specifiers: SpecifierSet, version: str) -> bool:
    """An old note must not lower a requirement that is already past it."""
    newer = SpecifierSet(f">{version}")
    return not any(each.operator != "!=" and each.version.removesuffix(".*") in newer for each in specifiers)


def _relative(path: str, subdir: str) -> str:
    return os.path.relpath(path, subdir or ".")
