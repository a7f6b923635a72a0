"""The record of a piece of work: each event, with the prompts, replies and test output that it points to."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from common.bus.blobs import Blobs
from common.bus.journal import Journal
from common.home import Home
from common.messages import calls, engineer, person, scout
from common.messages.architect import ApprovalRequested, TaskEnded, TaskNode
from common.messages.base import Message
from common.model.types import Prompt, Reply
from common.runs import Failure
from common.state.task import Task
from quartet.display import story, words
from quartet.tasks import Target, replay

PRUNED = "(no longer kept)"


def entries(home: Home, target: Target) -> Iterator[dict[str, Any]]:
    """Oldest first. Besides `text`, an entry may have `prompt`, `packed`, `left_out`, `reply`, `output`, `feedback`."""
    blobs = Blobs(home)
    callers: dict[str, str] = {}
    with closing(Journal(home)) as journal:
        for event, task in replay(journal, target.task.id):
            body = event.body
            if isinstance(body, calls.ModelAsked):
                callers[body.call] = body.caller
            about = _concerns(body, task, callers)
            if target.handle.id not in about.values():
                continue
            if text := _text(body) or story.tell(event, task)[0]:
                header = {"seq": event.seq, "time": event.time, "sender": event.sender, "type": type(body).__name__}
                yield header | about | {"text": text} | _bulk(body, blobs)


def _concerns(body: Message, task: Task, callers: dict[str, str]) -> dict[str, str]:
    """The ids of the task, and of the node, attempt and search that a message is about."""
    ids = [getattr(body, field, "") for field in ("id", "node", "attempt", "search", "target")]
    ids.append(callers.get(getattr(body, "call", ""), ""))
    if commit := task.commits.get(getattr(body, "sha", "")):
        ids.append(commit.node)
    ids += [task.attempts[each].grant.node for each in ids if each in task.attempts]
    return {"task": task.id} | {type(found).__name__.lower(): each for each in ids if (found := task.find(each))}


def _text(body: Message) -> str:
    """For what the progress lines leave out."""
    match body:
        case person.Submitted():
            return f"submitted: {body.spec.goal}"
        case TaskNode():
            return f"node {body.name} ({body.id}), accepted by `{body.acceptance_cmd}`"
        case scout.Finding():
            return f"{body.claim} ({body.uri})"
        case engineer.Surveyed(problem=problem) if problem:
            return problem.message
        case TaskEnded():
            return f"{body.state}: {body.reason}".removesuffix(": ")
    return ""


def _bulk(body: Message, blobs: Blobs) -> dict[str, Any]:
    match body:
        case calls.ModelAsked():
            if (prompt := blobs.json(body.prompt, Prompt)) is None:
                return {"output": PRUNED}
            turns = [{"role": turn.role, "content": turn.content} for turn in prompt.turns]
            turns += [{"role": "assistant", "content": prompt.prefill}] if prompt.prefill else []
            return {"prompt": turns, "packed": prompt.packed, "left_out": prompt.left_out}
        case calls.ModelReplied():
            reply = blobs.json(body.reply, Reply)
            return {"reply": reply.text, "finish": reply.finish} if reply else {"output": PRUNED}
        case engineer.Surveyed() if body.failures:
            failures = blobs.json(body.failures, list[Failure]) or []
            reports = [f"{each.test}\n{each.text or each.error}".strip() for each in failures]
            return {"output": "\n\n".join([words.count(len(failures), "failure"), *reports])} if failures else {}
        case engineer.AttemptEnded() if body.logs:
            return {"output": blobs.text(body.logs) or PRUNED, "feedback": blobs.text(body.feedback)}
        case engineer.AttemptEnded() | engineer.SentBack() if body.feedback:
            return {"output": blobs.text(body.feedback) or PRUNED}
        case engineer.Commit():
            return {"output": blobs.text(body.logs) or PRUNED}
        case scout.Finding():
            return {"output": body.quote}
        case ApprovalRequested():
            return {"output": body.text}
    return {}
