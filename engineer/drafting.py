"""Tests that a model writes for a bare goal. They count only once they are shown red."""

from common.errors import SetupError
from common.gate.paths import confine, is_test_path
from engineer.proving.claim import listed
from engineer.proving.frozen import steers_the_runner
from engineer.proving.prover import Changes, Prover

# A test may well use a name that the work is about to create.
_FATAL_RULES = ("path", "syntax", "elision", "undefined-name")


def editable(prover: Prover, path: str) -> bool:
    new_test = is_test_path(path) and path not in prover.blobs and not steers_the_runner(path)
    return new_test or listed(path, prover.claim.test_changes)


def refusals(prover: Prover, changes: Changes) -> list[str]:
    if barred := [path for path in changes if confine(prover.rig.worktree.root, path) or not editable(prover, path)]:
        return [f"{path} is not a new test file. Write only new tests, for `{prover.claim.accept}`." for path in barred]
    return [
        f"{each.path}:{each.line}: {each.message}" for each in prover.gate(changes, []) if each.rule in _FATAL_RULES
    ]


def why_not_red(prover: Prover, changes: Changes) -> str | None:
    try:
        run = prover.before
    except SetupError as error:
        return error.message
    if not prover.red:
        return "Your tests already pass. Write tests that fail until the work is done."
    failing = {run.files.get(failure.test) for failure in run.failures} - {None}
    if failing and failing.isdisjoint(changes):
        return f"`{prover.claim.accept}` does not fail in any test that you wrote."
    return None
