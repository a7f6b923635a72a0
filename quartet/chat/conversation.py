"""What has been said, and the one decision that each turn makes."""

import json
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from common import launch
from common.config import load_config
from common.context.packer import Item, pack
from common.errors import QuartetError
from common.home import Home
from quartet import asking, control, models, tasks
from quartet.drafting import Draft, prepare
from quartet.options import Options

_RECENT_TASKS = 3
_MOST_TASKS = 20
_REMEMBERED = 200
_FORKED_TOKENS = 2000


class Decision(Struct):
    do: Literal["reply", "submit", "steer", "answer", "reject", "pause", "resume", "cancel", "retry"]
    text: str = ""
    id: str = ""
    accept: str | None = None
    fork: bool = True


def parse_decision(reply: str) -> Decision:
    """The first JSON object in a reply, if it is a decision. Anything else is only words, and does nothing."""
    with suppress(ValueError, RecursionError, msgspec.ValidationError):
        return msgspec.convert(json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))[0], Decision)
    return Decision("reply", reply.strip())


class Conversation:
    def __init__(self, home: Home, options: Options) -> None:
        """`options` are those of each task that it starts."""
        self.home, self.options = home, options
        self.tokens, self.cost_usd = 0, 0.0
        self._lines: list[tuple[Literal["person", "model"], str]] = []

    def decide(self, text: str) -> Decision:
        chosen = models.choose(self.options, config := load_config(self.home))
        models.validate(chosen)
        models.make_ready(chosen, config)
        items = [*self._state(text), *self._history(), asking.said(text)]
        self._remember("person", text)
        reply = asking.consult(self.home, chosen.architect or chosen.main, "chat", items)
        self.tokens += reply.prompt_tokens + reply.reply_tokens
        self.cost_usd += reply.cost_usd
        return parse_decision(reply.text)

    def carry_out(self, decision: Decision) -> str | Draft:
        """Gives what to tell the person, or the task that was started."""
        if decision.do == "submit":
            # An acceptance needs no approval, so it must be the person's own command and not a model's.
            theirs = any(who == "person" and decision.accept and decision.accept in text for who, text in self._lines)
            accept = decision.accept if theirs else self.options.accept
            return self.submit(replace(self.options, goal=decision.text, accept=accept), fork=decision.fork)
        said = decision.text or "(the model said nothing)"
        if decision.do != "reply":
            target = tasks.find(self.home, decision.id or self.only_task())
            said = control.send(self.home, target, decision.do, decision.text)
        self._remember("model", said)
        return said

    def submit(self, options: Options, *, fork: bool) -> Draft:
        notes = pack(self._history(), _FORKED_TOKENS).text if fork else ""
        draft = prepare(self.home, options, notes=notes)
        launch.start(self.home, transient=True, wait=False)
        control.submit(self.home, draft.task, draft.spec)
        self._remember("model", f"started task {draft.task}: {draft.spec.goal}")
        return draft

    def only_task(self) -> str:
        """The task that is meant when none is named: the one that is open, else the one that ended last."""
        listed = tasks.listed(self.home, recent=1)
        candidates = [task for task in listed if not task.ended] or listed
        if len(candidates) != 1:
            raise QuartetError(f"there are {len(candidates) or 'no'} open tasks", "give an id; /status lists them")
        return candidates[0].id

    def _remember(self, who: Literal["person", "model"], text: str) -> None:
        self._lines = [*self._lines[-_REMEMBERED:], (who, text)]

    def _history(self) -> list[Item]:
        ages = range(len(self._lines) - 1, -1, -1)
        return [
            Item("The person said", text, "verified", relevance=12, age=age)
            if who == "person"
            else Item("The front desk said", text, "assumed", relevance=8, age=age)
            for age, (who, text) in zip(ages, self._lines, strict=True)
        ]

    def _state(self, text: str) -> list[Item]:
        listed = tasks.listed(self.home, _RECENT_TASKS)[-_MOST_TASKS:]
        if not listed:
            return [Item("Tasks", "There are none yet.", "verified")]
        return [
            item
            for task in listed
            for item in asking.state_items(self.home, tasks.Target(task, task), text, 0.3 if task.ended else 1)
        ]
