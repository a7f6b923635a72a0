"""What a node sets out to prove."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

from common.messages.person import Kind
from common.proof import Proof
from common.runs import Failure
from engineer.running.reports import Run


class Claim(Struct, frozen=True, kw_only=True):
    spec: str
    accept: str
    check: str = ""
    kind: Kind = "change"
    tests: tuple[str, ...] = ()  # its share of the acceptance's ids; empty for all
    test_files: tuple[str, ...] = ()  # or its share by file, where the acceptance is the whole suite
    files: tuple[str, ...] = ()
    test_changes: tuple[str, ...] = ()
    retires: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    others: tuple[str, ...] = ()  # `path::name` of the functions that other open nodes are to write

    @classmethod
    def of(cls, proof: Proof) -> "Claim":
        return cls(
            spec=proof.spec,
            accept=proof.accept,
            check=proof.check,
            kind=proof.kind,
            tests=proof.tests if proof.partial else (),
            files=proof.files,
            test_changes=proof.test_changes,
            retires=proof.retires,
            allow=proof.waived,
        )

    def share(self, *runs: Run) -> set[str]:
        """The ids, and files that cannot be collected, that are this node's alone; empty if all are."""
        by_file = {test for run in runs for test, path in run.files.items() if path in self.test_files}
        return set(self.tests) | by_file

    def failures(self, run: Run) -> list[Failure]:
        share = self.share(run)
        return [failure for failure in run.failures if not share or failure.test in share]

    def retired(self, test: str) -> bool:
        return any(test == name or test.startswith((f"{name}[", f"{name}::")) for name in self.retires)


def listed(path: str, patterns: Iterable[str]) -> bool:
    """Whether a path is among these files, folders and globs."""
    names = (pattern.removeprefix("./").rstrip("/") for pattern in patterns)
    return any(name in (path, ".") or path.startswith(name + "/") or fnmatchcase(path, name) for name in names)


def some(names: Iterable[str], most: int = 5) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (f" and {len(ordered) - most} more" if len(ordered) > most else "")
