"""The caps on tokens, money and time. Each model call reserves the most that it can cost before it is made."""

import math
from collections.abc import Iterator

from common.messages.calls import CallGranted, ModelAsked
from common.state.task import Task

# A shorter reply holds no edit, so its prompt would be paid for in vain.
MIN_REPLY_TOKENS = 64


def time_left_s(task: Task, now: float) -> float:
    return task.spec.budget.time_s - task.elapsed_s(now)


def grant_calls(task: Task) -> Iterator[CallGranted]:
    """Answer the waiting calls in order. One that does not fit waits for those in flight, which mostly cost less."""
    caps = task.spec.budget
    tokens, usd = caps.tokens - task.spent_tokens, caps.cost_usd - task.spent_usd
    reserved = [(call.asked, call.reply_tokens) for call in task.calls.values() if call.reply_tokens]
    for asked in (call.asked for call in task.calls.values() if call.reply_tokens is None):
        by_tokens = tokens - sum(each.prompt_tokens + reply for each, reply in reserved) - asked.prompt_tokens
        by_cost = _affordable(asked, usd - sum(e.prompt_usd + reply * e.usd_per_reply_token for e, reply in reserved))
        wanted = max(asked.reply_tokens, 1)
        allowed = int(max(0, min(wanted, by_tokens, by_cost)))
        if allowed < wanted and reserved:
            return
        if allowed < min(wanted, MIN_REPLY_TOKENS):
            cap = (
                f"{caps.tokens:,} tokens (--max-tokens)" if by_tokens <= by_cost else f"${caps.cost_usd:g} (--max-cost)"
            )
            reason = f"the budget of {cap} does not cover another model call"
            yield CallGranted(task=task.id, call=asked.call, reply_tokens=0, reason=reason)
        else:
            reserved.append((asked, allowed))
            yield CallGranted(task=task.id, call=asked.call, reply_tokens=allowed)


def _affordable(asked: ModelAsked, usd: float) -> float:
    """The reply tokens that the money buys after the prompt."""
    if asked.prompt_usd and asked.prompt_usd > usd:
        return -math.inf
    return (usd - asked.prompt_usd) / asked.usd_per_reply_token if asked.usd_per_reply_token else math.inf
