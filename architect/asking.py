"""Asks the Architect's model for JSON, within the context budget and with bounded repair."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from string import Template
from typing import Any, TypeVar

import json_repair

from architect.work import Work
from common.calls import Caller
from common.context.clip import clip
from common.context.packer import Item, pack
from common.errors import SetupError
from common.home import Home
from common.model.providers import is_small
from common.model.tokens import prompt_tokens
from common.model.types import Prompt, Turn
from common.state.task import Task

T = TypeVar("T")

CONTEXT_TOKENS = 200_000
MAX_REPAIRS = 2
# A small model is lost in a long prompt, and slow on a CPU.
_SMALL_PACK_TOKENS = 1200
_SMALL_REPLY_TOKENS = 400
_REPLY_TOKENS = 16_000  # thinking included
_REPAIR_SHARE = 6  # of the room for items, one part in this many is kept for showing a refused answer
_REPAIR_TEMPERATURE = 0.6  # at 0 a small model gives the same answer again


class Refused(SetupError):
    """The model answered, but with nothing that can be used."""


def wording(name: str, **values: object) -> str:
    text = (Path(__file__).parent / "prompts" / name).read_text(encoding="utf-8")
    return Template(text).safe_substitute(values).strip()


class Asker:
    def __init__(self, home: Home, task: Task, work: Work) -> None:
        self._model = task.spec.architect_model or task.spec.model
        self._caller = Caller(home, "architect", task.id, work.name, 0, task.paid.get((work.name, 0), ()))
        self._window = min(CONTEXT_TOKENS, self._caller.window_tokens(self._model))
        self.small = is_small(self._model)
        self._reply_tokens = min(_SMALL_REPLY_TOKENS if self.small else _REPLY_TOKENS, self._window // 4)
        # Planning must leave most of the task's tokens for the work.
        share = max((task.spec.budget.tokens - task.spent_tokens) // 8, _SMALL_PACK_TOKENS)
        self.room_tokens = min(self._window - self._reply_tokens, _SMALL_PACK_TOKENS if self.small else share)

    def ask(self, rules: str, items: list[Item], read: Callable[[str], T], prefill: str, repairs: int) -> T:
        """What `read` makes of the reply. If it raises SetupError, the model is told why and asked again."""
        refused: list[Item] = []
        seen: set[str] = set()
        while True:
            reply = self._caller.ask(self._model, self._prompt(rules, [*items, *refused], prefill, bool(refused)))
            try:
                if reply.finish == "length":
                    raise SetupError("the answer was cut off", "give a shorter one")
                return read(reply.text)
            except SetupError as error:
                if reply.text in seen or len(seen) >= repairs:
                    raise Refused(error.message) from None
                seen.add(reply.text)
                shown = clip(reply.text, self.room_tokens // _REPAIR_SHARE)
                refused = [
                    Item("Your last answer", shown, "assumed", required=True),
                    Item("Why it was refused", f"{error.message}; {error.hint}", "verified", required=True),
                ]

    def _prompt(self, rules: str, items: Iterable[Item], prefill: str, again: bool) -> Prompt:
        frame = Prompt((Turn("system", rules), Turn("user", "")), self._reply_tokens, prefill=prefill)
        room = min(self.room_tokens, self._window - self._reply_tokens - prompt_tokens(frame))
        if room < _SMALL_REPLY_TOKENS // 4:
            hint = "use a model with a larger window, or give --accept or --plan"
            raise SetupError(f"a window of {self._window} tokens is too small to plan in", hint)
        packed = pack(items, room)
        return Prompt(
            (Turn("system", rules), Turn("user", packed.text)),
            self._reply_tokens,
            temperature=(_REPAIR_TEMPERATURE if again else 0.0) if self.small else None,
            prefill=prefill if self.small else "",
            packed=packed.packed,
            left_out=packed.left_out,
        )


def objects_in(reply: str) -> list[dict[str, Any]]:
    """The JSON objects in a reply, which may have prose, fences and slips of syntax around and in them."""
    answer = reply.rpartition("</think>")[2]
    fenced = re.findall(r"^```(?:json)?[ \t]*\r?\n(\s*[{\[].*?)^```", answer, re.DOTALL | re.MULTILINE)
    try:
        found = json_repair.loads(fenced[-1] if fenced else answer)
    except (ValueError, RecursionError):
        return []
    values = found if isinstance(found, list) else [found]
    flat = [each for value in values for each in (value if isinstance(value, list) else [value])]
    return [each for each in flat if isinstance(each, dict)]


def text_of(value: object) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""


def texts_of(value: object) -> tuple[str, ...]:
    """A list of strings, where a model may have given one string, numbers or null."""
    return tuple(dict.fromkeys(filter(None, map(text_of, value if isinstance(value, list) else [value]))))
