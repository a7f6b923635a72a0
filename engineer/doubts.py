"""A small model's green edit that contradicts a docstring's examples is set aside while a better one is looked for.

The examples may be wrong, and are no part of the proof. So the search is short, and then the best such edit is proved.
"""

import ast

from common.code.examples import Example, examples
from common.code.syntax import Function, is_stub, parse
from common.git import git_bytes
from engineer.jobs import AttemptJob, Past
from engineer.proving.prover import Changes, Prover

_FURTHER_SAMPLES = 15


class Doubts:
    def __init__(self, job: AttemptJob) -> None:
        ends = [at + 1 for at, past in enumerate(job.history) if past.result.outcome == "proved" or past.result.settled]
        recent = job.history[max(ends, default=0) :]
        places = [at for at, past in enumerate(recent) if past.result.unmet]
        self.best: Past | None = min((recent[at] for at in places), key=lambda p: len(p.result.unmet), default=None)
        self.patient = job.has_slack and not (places and len(recent) - places[0] > _FURTHER_SAMPLES)
        # The one that was missed last is the one to show.
        self.unmet = recent[places[-1]].result.unmet if places else ()


def unmet_examples(prover: Prover, changes: Changes, candidate: str, cpu_s: int) -> dict[str, str]:
    """Of the stubs that the changes fill in. Nobody asked for these calls, so they need a closed sandbox."""
    rig = prover.rig
    if rig.toolchain.sandbox != "bubblewrap" or rig.toolchain.network == "host":
        return {}
    edited = {path: new for path, new in changes.items() if new and path.endswith(".py") and path in prover.blobs}
    found = [
        example
        for path, new in edited.items()
        for example in _of_filled_stubs(path, git_bytes(rig.repo, "cat-file", "blob", prover.blobs[path]), new)
    ]
    return rig.test(candidate, prover.claim.accept, examples=found, cpu_s=cpu_s).unmet if found else {}


def _of_filled_stubs(path: str, old: bytes, new: bytes) -> list[Example]:
    written = {each.name for each in _functions(new) if not is_stub(each)}
    filled = [each for each in _functions(old) if is_stub(each) and each.name in written]
    return [example for each in filled for example in examples(path, each.name, ast.get_docstring(each) or "")]


def _functions(source: bytes) -> list[Function]:
    tree = parse(source)
    return [each for each in (tree.body if tree else ()) if isinstance(each, Function)]
