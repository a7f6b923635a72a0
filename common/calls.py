"""A worker's model calls: granted from the task's budget, logged, and never bought twice."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from common.bus.blobs import Blobs, write_atomically
from common.bus.client import Bus
from common.endpoints import LOCAL, with_endpoint
from common.errors import QuartetError
from common.home import Home
from common.ids import derived_id, new_id
from common.messages.calls import CallGranted, ModelAsked, ModelFailed, ModelReplied, Streamed
from common.model import client
from common.model.prices import price
from common.model.tokens import prompt_tokens
from common.model.types import ModelSpec, Prompt, Reply
from common.model_keys import require_in_tiers

_STREAM_EVERY_S = 0.2


class BudgetSpent(QuartetError):
    pass


class Caller:
    def __init__(self, home: Home, sender: str, task: str, name: str, epoch: int, paid: Sequence[str]) -> None:
        """`paid` holds the replies that an earlier process of the same work received, in order."""
        self._home, self._sender, self._task, self._name, self._epoch = home, sender, task, name, epoch
        self._blobs = Blobs(home)
        self._paid = deque(paid)
        self._asked = 0

    def window_tokens(self, spec: ModelSpec) -> int:
        require_in_tiers(spec)
        if spec.context_tokens or spec.name.startswith(LOCAL):  # known without a server
            return client.window_tokens(spec)
        return with_endpoint(self._home, spec, client.window_tokens)

    def ask(self, spec: ModelSpec, prompt: Prompt) -> Reply:
        self._asked += 1
        if self._paid and (reply := self._blobs.json(self._paid.popleft(), Reply)):
            return reply
        self._paid.clear()  # what follows a lost reply answers other prompts
        require_in_tiers(spec)
        call, receipt = new_id(), self._receipt(spec, prompt)
        with Bus(self._home, self._sender) as bus:
            prompt = replace(prompt, reply_tokens=self._request(bus, call, spec, prompt))
            try:
                reply = _read(receipt) or self._buy(bus, call, spec, prompt, receipt)
            except QuartetError as error:
                bus.publish(ModelFailed(task=self._task, call=call, reason=error.message))
                raise
            tokens, blob = reply.prompt_tokens + reply.reply_tokens, self._blobs.put_json(reply)
            bus.publish(ModelReplied(task=self._task, call=call, reply=blob, tokens=tokens, cost_usd=reply.cost_usd))
        return reply

    def _receipt(self, spec: ModelSpec, prompt: Prompt) -> Path:
        """Where a reply waits in case this process dies before the hub has journaled it."""
        name = derived_id(self._name, self._epoch, self._asked, spec.name, prompt.turns)
        return self._home.folder("receipts") / f"{self._task}-{name}"

    def _buy(self, bus: Bus, call: str, spec: ModelSpec, prompt: Prompt, receipt: Path) -> Reply:
        reply = with_endpoint(self._home, spec, lambda served: self._stream(bus, call, served, prompt))
        with suppress(OSError):
            write_atomically(receipt, msgspec.json.encode(reply))
        return reply

    def _request(self, bus: Bus, call: str, spec: ModelSpec, prompt: Prompt) -> int:
        """Wait for the Architect to say how long the reply may be."""
        size = prompt_tokens(prompt)
        asked = ModelAsked(
            task=self._task,
            call=call,
            caller=self._name,
            epoch=self._epoch,
            model=spec.name,
            prompt=self._blobs.put_json(prompt),
            prompt_tokens=size,
            reply_tokens=prompt.reply_tokens,
            prompt_usd=price(spec, size, 0),
            usd_per_reply_token=price(spec, 0, 1000) / 1000,
        )
        bus.subscribe(bus.publish(asked), task=self._task, types=[CallGranted])
        while True:
            for event in bus.receive():
                if isinstance(grant := event.body, CallGranted) and grant.call == call:
                    if not grant.reply_tokens:
                        raise BudgetSpent(grant.reason)
                    return grant.reply_tokens

    def _stream(self, bus: Bus, call: str, spec: ModelSpec, prompt: Prompt) -> Reply:
        pending, sent_at = "", time.monotonic()

        def on_text(text: str) -> None:
            nonlocal pending, sent_at
            pending += text
            if time.monotonic() - sent_at >= _STREAM_EVERY_S:
                bus.post(Streamed(task=self._task, call=call, text=pending))
                pending, sent_at = "", time.monotonic()

        return client.complete(spec, prompt, on_text)


def _read(receipt: Path) -> Reply | None:
    try:
        return msgspec.json.decode(receipt.read_bytes(), type=Reply)
    except (OSError, msgspec.DecodeError):
        return None
