"""What was proved about a commit, and the trailers that bind that to the commit."""

from typing import Literal

import msgspec
from msgspec import Struct

from common.messages.person import Kind, Network

PROOF_VERSION = "1"
MAX_LISTED = 100
SNAPSHOT_TRAILER = "Quartet-Snapshot"


class Proof(Struct, frozen=True, kw_only=True, omit_defaults=True):
    task: str
    node: str  # its name
    kind: Kind
    spec: str = ""  # the gate lets a definition go if this names it
    files: tuple[str, ...] = ()
    base: str  # the task's base
    parent: str
    tree: str
    red_at: str  # the commit at which the acceptance was red, or green for a keep node
    accept: str
    rests_on: Literal["test ids", "exit status"]
    tests: tuple[str, ...] = ()  # the ids that went from red to green: all if `partial`, else at most MAX_LISTED
    partial: bool = False  # other ids of the same command belong to other nodes
    tests_by: Literal["person", "model"] = "person"
    own_tests: tuple[str, ...] = ()  # test files of this commit that were in place for the red run
    test_changes: tuple[str, ...] = ()
    retires: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    check: str = ""
    checked: bool = False  # the check ran on this very tree, and not only at the end of its batch
    old_failures: tuple[str, ...] = ()  # at most MAX_LISTED
    old_failure_count: int = 0
    flaky: tuple[str, ...] = ()
    subdir: str = ""
    setup: str = ""
    env: tuple[str, ...] = ()
    network: Network = "none"
    sandboxed: bool = True


def _seal(text: str) -> str:
    from hashlib import sha256  # 4 MiB of OpenSSL that an idle Sentinel does without

    return "Quartet-Seal: " + sha256(" ".join(text.split()).encode()).hexdigest()


def with_trailers(message: str, proof: Proof) -> str:
    trailers = {
        "Proof": PROOF_VERSION,
        "Base": proof.base,
        "Parent": proof.parent,
        "Tree": proof.tree,
        "Evidence": msgspec.json.encode(proof).decode(),
    }
    text = message.strip() + "\n\n" + "".join(f"Quartet-{key}: {value}\n" for key, value in trailers.items())
    return f"{text}{_seal(text)}\n"


def read_proof(message: str, tree: str, parent: str) -> Proof | str:
    """The proof that a commit carries, or the reason why it has none that fits."""
    text, _, last = message.rstrip().rpartition("\n")
    trailers = dict(line.split(": ", 1) for line in message.split("\n") if line.startswith("Quartet-") and ": " in line)
    if "Quartet-Proof" not in trailers:
        return "it has no proof"
    if trailers["Quartet-Proof"] != PROOF_VERSION:
        return f"its proof has version {trailers['Quartet-Proof']}, which this Quartet does not know"
    if last != _seal(text):
        return "its message was changed after the proof"
    try:
        proof = msgspec.json.decode(trailers.get("Quartet-Evidence", ""), type=Proof)
    except msgspec.DecodeError as error:
        return f"its proof cannot be read: {error}"
    if proof.tree != tree:
        return "its files were changed after the proof"
    if proof.parent != parent:
        return "it was proved on another parent"
    return proof
