"""Feeds signals to the ladders, applies what they decide, and tells the bus."""

from collections.abc import Callable, Mapping
from typing import Any

from common.messages.base import Message
from common.messages.sentinel import AdmissionChanged, Recovered, Remedied, Tripped
from common.settings.sentinel import Rung, SentinelSettings
from sentinel.host import Signals
from sentinel.ladder import Ladder, fitted


class Rules:
    def __init__(
        self,
        settings: SentinelSettings,
        capacities: Signals,
        apply: Callable[[Rung, str, str], str],
        tell: Callable[[Message], None],
    ) -> None:
        self._dry_run, self._apply, self._tell = settings.dry_run, apply, tell
        self._ladders = {}
        for name, rule in settings.all_rules().items():
            chosen = name in settings.rules and settings.rules[name].below is not None
            self._ladders[name] = Ladder(rule if chosen else fitted(rule, capacities.get(rule.signal or "")))
        self._reasons: dict[str, str] = {}
        self.signals: Signals = {}
        self.admitting = True
        self.calm = True

    def resume(self, standing: Mapping[str, Message], now: float) -> None:
        """Go on from what the journal says, so that an earlier Sentinel's trips end in a recovery."""
        for message in standing.values():
            if isinstance(message, AdmissionChanged) and self.admitting:
                self.admitting = message.open
            elif isinstance(message, Tripped) and message.rule in self._ladders:
                self._ladders[message.rule].resume(now)
                self._reasons.setdefault(message.rule, message.text)
            elif isinstance(message, Tripped):
                self._tell(Recovered(rule=message.rule))
        self.calm = all(ladder.calm for ladder in self._ladders.values())
        self._update_admission()

    def is_uneasy_about(self, *signals: str) -> bool:
        return not self.calm and any(each.signal in signals and not each.calm for each in self._ladders.values())

    def observe(self, signals: Signals, now: float) -> None:
        self.signals |= signals
        for name, ladder in self._ladders.items():
            if ladder.signal in signals:
                self._sample(name, ladder, signals[ladder.signal], now)
        self.calm = all(ladder.calm for ladder in self._ladders.values())
        if not self.calm or not self.admitting:
            self._update_admission()

    def report(self) -> dict[str, Any]:
        rules = {
            name: {"signal": each.signal, "tripped": bool(each.height), "rung": next(reversed(each.in_force), None)}
            for name, each in self._ladders.items()
        }
        signals = {name: None if value is None else round(value, 1) for name, value in self.signals.items()}
        return {"signals": signals, "rules": rules, "admitting": self.admitting, "dry_run": self._dry_run}

    def _sample(self, name: str, ladder: Ladder, value: float | None, now: float) -> None:
        height = ladder.height
        outcome = ladder.sample(value, now)
        if outcome.recovered:
            self._tell(Recovered(rule=name))
        if value is None or not outcome.remedies:
            return
        reason = self._reasons[name] = ladder.describe(value)
        if outcome.tripped:
            self._tell(Tripped(rule=name, signal=ladder.signal, value=value, text=reason))
        # Admission closes first, or a preempted attempt would be granted again at once.
        self._update_admission()
        for rung in ladder.rungs[height : ladder.height] if self._dry_run else outcome.remedies:
            detail = reason if self._dry_run else self._apply(rung, ladder.signal, reason)
            # A journal that is short of room is not told of every prune.
            if detail and not (rung == "prune" and rung in ladder.rungs[:height]):
                self._tell(Remedied(rule=name, rung=rung, detail=detail, dry_run=self._dry_run))

    def _update_admission(self) -> None:
        closing = [name for name, each in self._ladders.items() if "stop_admitting" in each.in_force]
        admitting = self._dry_run or not closing
        if admitting != self.admitting:
            self.admitting = admitting
            reason = "" if admitting else "; ".join(self._reasons[name] for name in closing)
            self._tell(AdmissionChanged(open=admitting, reason=reason))
