"""The Sentinel reports only its latest readings, so their history is kept here, from the time the page starts."""

import threading
import time
from collections import deque
from typing import Any

from common import launch
from common.config import load_config
from common.home import Home

_PERIOD_S = 2
_KEPT_S = 1800


class Signals:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._samples: deque[tuple[int, dict[str, float | None]]] = deque(maxlen=_KEPT_S // _PERIOD_S)

    def start(self) -> None:
        threading.Thread(target=self._sample, daemon=True).start()

    def _sample(self) -> None:
        while True:
            self._samples.append((round(time.time()), launch.health(self._home).get("signals", {})))
            time.sleep(_PERIOD_S)

    def plots(self) -> dict[str, Any]:
        report, samples = launch.health(self._home), list(self._samples)
        rules, states = load_config(self._home).sentinel.all_rules(), report.get("rules", {})
        names = dict.fromkeys(name for _, values in samples for name, value in values.items() if value is not None)
        plots = [
            {
                "signal": name,
                "points": [(at, values.get(name)) for at, values in samples],
                "rules": [
                    {"name": key, "above": rule.above, "below": rule.below} | states.get(key, {})
                    for key, rule in rules.items()
                    if rule.signal == name
                ],
            }
            for name in names
        ]
        return {"plots": plots, "children": report.get("children", {}), "endpoints": report.get("endpoints", {})}
