"""What the page shows of a task, a node or an attempt, beyond the JSON that every interface has."""

import re
from hashlib import sha256
from typing import Any

import msgspec

from common.errors import QuartetError
from common.home import Home
from common.messages.scout import Finding
from common.proof import Proof
from common.state import views
from common.state.task import Attempt, Task
from quartet import changes, logbook, tasks
from quartet.display.summary import proof_lines
from quartet.tasks import Target
from quartet.terminal import render

_DIFF_CHARS = 400_000


def whole(task: Task) -> dict[str, Any]:
    cited = {key for node in views.current_nodes(task) for key in node.plan.findings}
    return views.task_json(task) | {
        "seq": task.last_seq,
        "last_at": task.last_at,
        "elapsed_s": task.clock_s,
        "accept": task.spec.accept,
        "budget": task.spec.budget,
        "spent": {"tokens": task.spent_tokens, "cost_usd": task.spent_usd},
        "shown": fingerprint(task),
        "commits": [{"sha": each.sha, "node": each.node, "name": each.proof.node} for each in task.landed],
        "proof": _sentences([each.proof for each in task.landed]),
        "findings": [_finding(each, cited=key in cited) for key, each in task.findings.items()],
    }


def part(home: Home, target: Target) -> dict[str, Any]:
    """A node's plan; or an attempt's diff, prompts, replies, output and proof."""
    task, handle = target
    shown = tasks.target_json(target)
    if isinstance(handle, Attempt):
        landed = next((each.proof for each in task.landed if each.attempt == handle.id), None)
        proof = landed or (handle.result.proof if handle.result else None)
        shown |= {"diff": diff(target), "log": list(logbook.entries(home, target)), "proof": proof}
        # Only the merge queue runs the whole check, so these sentences are true only of what has landed.
        return shown | {"landed": bool(landed), "sentences": _sentences([landed] if landed else [])}
    return shown | {"plan": target.node.plan if target.node else None}


def diff(target: Target) -> dict[str, Any]:
    try:
        shown = changes.span(target).as_json()
    except QuartetError as error:
        return {"diff": "", "note": f"The diff cannot be read: {error.message}"}
    if len(shown["diff"]) > _DIFF_CHARS:
        note = f"This is only the start. `quartet diff {target.handle.id}` prints it all."
        return shown | {"diff": shown["diff"][:_DIFF_CHARS], "note": note}
    return shown


def fingerprint(task: Task) -> str:
    """Of what awaits approval, so that a click approves only what was on the screen."""
    return sha256(msgspec.json.encode(task.approval)).hexdigest() if task.approval else ""


def _sentences(proofs: list[Proof]) -> list[dict[str, Any]]:
    lines = proof_lines(proofs) if proofs else []
    return [{"text": render(line).strip(), "caveat": not isinstance(line, str)} for line in lines]


def _finding(found: Finding, *, cited: bool) -> dict[str, Any]:
    shown = {name: getattr(found, name) for name in ("claim", "uri", "quote", "retrieved_at", "sha256")}
    link = found.uri if re.match(r"(?i)https?://", found.uri) else None
    return shown | {"link": link, "cited": cited, "duplicates": len(found.duplicates)}
