"""Model calls. The Architect grants each one, so that caps hold across parallel work."""

from typing import ClassVar

from common.messages.base import Message


class CallerMessage(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("architect", "engineer")

    call: str


class ModelAsked(CallerMessage, frozen=True, kw_only=True):
    caller: str  # an attempt's id, or a name for one piece of the Architect's work
    epoch: int
    model: str
    prompt: str  # a blob: a JSON `Prompt`
    prompt_tokens: int  # an estimate that errs high
    reply_tokens: int  # the most that it wants
    prompt_usd: float
    usd_per_reply_token: float


class CallGranted(Message, frozen=True, kw_only=True):
    owners: ClassVar[tuple[str, ...]] = ("architect",)

    call: str
    reply_tokens: int  # 0 refuses the call
    reason: str = ""


class ModelReplied(CallerMessage, frozen=True, kw_only=True):
    reply: str  # a blob: a JSON `Reply`
    tokens: int
    cost_usd: float


class ModelFailed(CallerMessage, frozen=True, kw_only=True):
    reason: str


class Streamed(CallerMessage, frozen=True, kw_only=True):
    journaled: ClassVar[bool] = False

    text: str
