"""How model calls change a task's accounts."""

from common.messages import architect, calls
from common.state.task import Call, Task

CallEvent = calls.ModelAsked | calls.CallGranted | calls.ModelReplied | calls.ModelFailed | architect.CallAbandoned

# Nobody reports what a call that was cut off had written, so the caps assume a fast model.
_CUT_OFF_TOKENS_PER_S = 200


def account(task: Task, event: CallEvent) -> None:
    match event:
        case calls.ModelAsked() if _may_ask(task, event):
            abandon_calls(task, event.caller)
            task.calls[event.call] = Call(event)
        case calls.CallGranted() if event.call in task.calls and event.reply_tokens:
            task.calls[event.call] = Call(task.calls[event.call].asked, event.reply_tokens, task.last_at)
        case calls.CallGranted() if task.calls.pop(event.call, None):
            task.exhausted = event.reason
        case calls.ModelReplied() if call := task.calls.pop(event.call, None):
            _charge(task, event.tokens, event.cost_usd)
            task.paid.setdefault((call.asked.caller, call.asked.epoch), []).append(event.reply)
        case calls.ModelFailed():
            task.calls.pop(event.call, None)
        case architect.CallAbandoned() if event.call in task.calls:
            abandon_calls(task, task.calls[event.call].asked.caller)


def abandon_calls(task: Task, caller: str) -> None:
    """A call that was cut off is charged for its prompt, which the provider may have billed."""
    for call_id in [key for key, call in task.calls.items() if call.asked.caller == caller]:
        call = task.calls.pop(call_id)
        if call.reply_tokens:
            _charge(task, call.asked.prompt_tokens, call.asked.prompt_usd)
            written = min(call.reply_tokens, int(max(0, task.last_at - call.granted_at) * _CUT_OFF_TOKENS_PER_S))
            task.spent_tokens += written
            task.spent_usd += written * call.asked.usd_per_reply_token


def _may_ask(task: Task, asked: calls.ModelAsked) -> bool:
    """A process that is about to be killed may still ask."""
    attempt = task.attempts.get(asked.caller)
    return attempt is None or (attempt.state == "running" and attempt.epoch == asked.epoch)


def _charge(task: Task, tokens: int, cost_usd: float) -> None:
    task.tokens += tokens
    task.spent_tokens += tokens
    task.cost_usd += cost_usd
    task.spent_usd += cost_usd
