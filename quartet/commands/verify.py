"""quartet verify: replay the proof of each commit on a branch."""

import argparse
import os
from functools import partial
from typing import TYPE_CHECKING

from common.bus.journal import Journal
from common.config import load_config
from common.home import Home
from common.ids import new_id
from common.messages.engineer import Commit
from common.messages.person import Submitted, Toolchain
from common.proof import Proof
from quartet import checkout
from quartet.drafting import env_values
from quartet.terminal import note, show, show_json

if TYPE_CHECKING:
    from engineer.running.rig import Rig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("branch", metavar="BRANCH")
    parser.add_argument("--repo", default=".", metavar="DIR", help="the repository (default: here)")
    parser.add_argument("--setup", metavar="CMD", help="build the environment with this, as the task did")
    parser.add_argument("--env", action="append", default=[], metavar="NAME", help="pass a variable to the tests")
    parser.add_argument("--network", choices=("none", "host"), default="none", help="let the tests reach the network")
    parser.add_argument("--sandbox", choices=("bubblewrap", "none"), help="isolation (default: bubblewrap)")


def run(args: argparse.Namespace) -> int:
    from engineer.verify import verify

    home, repo = Home(), str(checkout.find(args.repo).root)
    failed = False
    for sha, subject, fault in verify(repo, args.branch, partial(_rig, home, repo, args, new_id())):
        failed |= bool(fault)
        if args.json:
            show_json({"sha": sha, "subject": subject, "ok": not fault, "reason": fault})
        elif fault:
            show([("FAILED", "red"), f" {sha[:12]} {subject}: {fault}"])
        else:
            show([("proved", "green"), f" {sha[:12]} {subject}"])
    return int(failed)


def _rig(home: Home, repo: str, args: argparse.Namespace, scope: str, sha: str, proof: Proof) -> "Rig":
    """Anyone can write a trailer, so it is granted a network, a variable or a path only if it was made here."""
    from engineer.running.rig import Rig

    made = _made_here(home, sha, proof)
    names = (*args.env, *(name for name in (made.env if made else ()) if name in os.environ))
    toolchain = Toolchain(
        repo=repo,
        subdir="" if os.path.isabs(proof.subdir) or ".." in proof.subdir.split("/") else proof.subdir,
        path=os.environ.get("PATH", os.defpath),
        virtual_env=os.environ.get("VIRTUAL_ENV", ""),
        setup=args.setup or (made.setup if made else ""),
        env=names,
        typed=(args.setup or "", *(made.typed if made else ())),
        network="host" if made and made.network == "host" else args.network,
        sandbox=args.sandbox or load_config(home).sandbox,
    )
    lacking = [f"--env {name}" for name in proof.env if name not in names]
    lacking += [f"--setup {proof.setup!r}"] if proof.setup and not toolchain.setup else []
    lacking += ["--network host"] if proof.network == "host" != toolchain.network else []
    if lacking:
        note(f"{sha[:12]} was proved with {' '.join(lacking)}; pass that if you trust the branch")
    return Rig(home, toolchain, env_values(names), scope)


def _made_here(home: Home, sha: str, proof: Proof) -> Toolchain | None:
    """How its commands were run, if this home's journal holds the commit."""
    events = [each.open().body for each in Journal(home).read(task=proof.task, types=["Submitted", "Commit"])]
    ours = any(isinstance(event, Commit) and event.sha == sha for event in events)
    return next((event.spec.toolchain for event in events if ours and isinstance(event, Submitted)), None)
