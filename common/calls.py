"""A worker's model calls: granted from the task's budget, logged, and never bought twice."""

import time
from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.bus.client import Bus
from common.errors import QuartetError
from common.home import Home
from common.ids import new_id
from common.messages.calls import CallGranted, ModelAsked, ModelFailed, ModelReplied, Streamed
from common.model import client
from common.model.prices import price
from common.model.tokens import prompt_tokens
from common.model.types import ModelSpec, Prompt, Reply

_STREAM_EVERY_S = 0.2


class BudgetSpent(QuartetError):
    pass


class Caller:
    def __init__(self, home: Home, sender: str, task: str, name: str, epoch: int, paid: Sequence[str]) -> None:
        """`paid` holds the replies that an earlier process of the same work received, in order."""
        self._home, self._sender, self._task, self._name, self._epoch = home, sender, task, name, epoch
        self._blobs = Blobs(home)
        self._paid = deque(paid)

    def window_tokens(self, spec: ModelSpec) -> int:
        return client.window_tokens(spec)

    def ask(self, spec: ModelSpec, prompt: Prompt) -> Reply:
        if self._paid and (reply := self._blobs.json(self._paid.popleft(), Reply)):
            return reply
        call = new_id()
        with Bus(self._home, self._sender) as bus:
            prompt = replace(prompt, reply_tokens=self._request(bus, call, spec, prompt))
            try:
                reply = self._stream(bus, call, spec, prompt)
            except QuartetError as error:
                bus.publish(ModelFailed(task=self._task, call=call, reason=error.message))
                raise
            tokens, blob = reply.prompt_tokens + reply.reply_tokens, self._blobs.put_json(reply)
            bus.publish(ModelReplied(task=self._task, call=call, reply=blob, tokens=tokens, cost_usd=reply.cost_usd))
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
