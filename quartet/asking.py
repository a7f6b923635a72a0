"""Questions about work, answered in the client from the journal. Nothing is sent to the work itself."""

import re
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from common import launch
from common.context.clip import clip
from common.context.packer import Item, Mark, pack
from common.endpoints import endpoint_for, with_endpoint
from common.errors import QuartetError
from common.home import Home
from common.model import client, providers
from common.model.tokens import count_tokens
from common.model.types import ModelSpec, Prompt, Reply, Turn
from common.state.task import Task
from common.state.views import state_of
from quartet import logbook
from quartet.display import story, words
from quartet.display.status import detail
from quartet.tasks import Target
from quartet.terminal import one_line, render

_CONTEXT_TOKENS, _SMALL_CONTEXT_TOKENS = 8000, 1200
_REPLY_TOKENS = 400
_FRAMING_TOKENS = 64
_LATEST_EVENTS = 40
_ASK_PATIENCE = client.Patience(first_byte_s=20, between_tokens_s=20, backoff_s=(), rate_limit_s=0)
_MARKS: dict[str, Mark] = {
    "Finding": "quoted",
    **dict.fromkeys(("ModelReplied", "AttemptEnded", "QuestionAsked", "ApprovalRequested", "TaskNode"), "assumed"),
    **dict.fromkeys(("NodeClosed", "TaskEnded"), "assumed"),  # their reasons may repeat a model's
}


class Answer(NamedTuple):
    state: str  # from the journal
    answer: str = ""  # a model's words
    notice: str = ""  # why no model answered
    tokens: int = 0
    cost_usd: float = 0


def facts(target: Target) -> str:
    """The state of the work and what it is doing now, with no model."""
    task, handle = target
    now = [
        f"{story.name(task, attempt.id)} is {'waiting for the model' if _calling(task, attempt.id) else 'running'}"
        for attempt in task.running.values()
        if handle.id in (task.id, attempt.id, attempt.grant.node)
    ]
    return "\n".join([*map(render, detail(target)), *(["", f"Now: {words.some(now)}."] if now else [])])


def ask(home: Home, target: Target, question: str) -> Answer:
    state, spec = facts(target), target.task.spec.architect_model or target.task.spec.model
    # A server on this machine answers one request at a time, and a managed one would have to be started.
    if endpoint_for(home, spec) or (spec.name.startswith("ollama/") and not target.task.ended):
        return Answer(state, notice=f"{spec.name} is kept for the work, so this is the state alone")
    try:
        reply = consult(home, spec, "ask", [*state_items(home, target, question), said(question)], _ASK_PATIENCE)
    except QuartetError as error:
        return Answer(state, notice=f"this is the state alone: {error.message}")
    return Answer(state, reply.text.strip(), "", reply.prompt_tokens + reply.reply_tokens, reply.cost_usd)


def said(text: str) -> Item:
    return Item("The person says", text, "verified", required=True)


def state_items(home: Home, target: Target, question: str, relevance: float = 1) -> list[Item]:
    """The work as items for the packer. What shares words with the question is likelier to be kept."""
    task, handle = target
    asked = set(re.findall(r"\w{4,}", question.lower()))
    about = f"{state_of(handle)}; goal: {clip(task.spec.goal, 300)}; {words.spend(task)}"
    items = [Item(target.label, about, "verified", relevance=10 * relevance)]
    # Specs, questions and details may be a model's words.
    items.append(Item(f"status of {target.label}", clip(facts(target), 1500), "assumed", relevance=8 * relevance))
    latest = deque(logbook.entries(home, target), maxlen=_LATEST_EVENTS)
    for age, entry in zip(range(len(latest) - 1, -1, -1), latest, strict=True):
        bulk = clip(entry.get("reply") or entry.get("output") or "", 400)
        shared = len(asked & set(re.findall(r"\w{4,}", f"{entry['text']} {bulk}".lower())))
        label = f"{words.duration(max(0, time.time() - entry['time']))} ago, in task {task.id}"
        text = f"{entry['sender']}: {one_line(entry['text'], 300)}\n{bulk}".strip()
        items.append(Item(label, text, _MARKS.get(entry["type"], "verified"), relevance * (1 + shared), age=age))
    return items


def consult(
    home: Home, spec: ModelSpec, prompt_name: str, items: Iterable[Item], patience: client.Patience | None = None
) -> Reply:
    """One call from the client. It is the person's own, so it counts against no task's caps."""
    instructions = (Path(__file__).parent / "prompts" / f"{prompt_name}.md").read_text("utf-8")
    wanted = _SMALL_CONTEXT_TOKENS if providers.is_small(spec) else _CONTEXT_TOKENS
    room = min(wanted, client.window_tokens(spec) - _REPLY_TOKENS - _FRAMING_TOKENS - count_tokens(instructions))
    turns = (Turn("system", instructions), Turn("user", pack(items, room).text))
    if endpoint_for(home, spec):
        launch.start(home, transient=True)
    return with_endpoint(
        home, spec, lambda served: client.complete(served, Prompt(turns, _REPLY_TOKENS), None, patience)
    )


def _calling(task: Task, caller: str) -> bool:
    return any(call.asked.caller == caller for call in task.calls.values())
