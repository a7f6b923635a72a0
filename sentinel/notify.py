"""Tells a person, by command or by webhook. The text travels as data, never inside a command line."""

import json
import os
import subprocess
import time
from http.client import HTTPException
from urllib.request import Request, urlopen

from common.settings.sentinel import SentinelSettings
from sentinel.roster import plain_environment

_TIMEOUT_S = 20
_PAUSES_S = (0, 5, 60)


def notify(settings: SentinelSettings, text: str) -> None:
    line = f"Quartet on {os.uname().nodename}: {text}".replace("\0", "")
    if settings.notify_command:
        try:
            env = plain_environment() | {"QUARTET_ALERT": line}
            subprocess.run(
                settings.notify_command, shell=True, input=f"{line}\n".encode(), env=env, timeout=_TIMEOUT_S, check=True
            )
        except (OSError, subprocess.SubprocessError) as error:
            print(f"sentinel: notify_command failed: {type(error).__name__}", flush=True)
    if settings.notify_webhook:
        _post(settings.notify_webhook, line)


def _post(url: str, line: str) -> None:
    request = Request(url, json.dumps({"text": line}).encode(), {"Content-Type": "application/json"})
    for pause_s in _PAUSES_S:
        time.sleep(pause_s)
        try:
            with urlopen(request, timeout=_TIMEOUT_S):
                return
        except (OSError, ValueError, HTTPException) as error:
            # Only the kind of error, since a webhook's address is a secret.
            print(f"sentinel: notify_webhook failed: {type(error).__name__}", flush=True)
