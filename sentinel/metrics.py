"""The Sentinel's report in Prometheus's text format. The server is an errand, so a slow scraper blocks nothing."""

import time
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from common import launch
from common.home import Home

_BIND_RETRY_S = 30


def render(report: Mapping[str, Any]) -> str:
    def each(section: str, key: str) -> dict[str, Any]:
        return {name: entry[key] for name, entry in report.get(section, {}).items()}

    def equal(section: str, key: str, value: str) -> dict[str, bool]:
        return {name: found == value for name, found in each(section, key).items()}

    families = (
        ("signal", "The latest value of each known signal", report.get("signals", {})),
        ("rule_tripped", "Whether the rule is tripped", each("rules", "tripped")),
        ("process_ready", "Whether the process runs and answers", each("children", "ready")),
        ("process_restarts_total", "Restarts by this Sentinel", each("children", "restarts")),
        ("breaker_open", "Whether the process is held down", equal("children", "breaker", "open")),
        ("endpoint_up", "Whether the endpoint is healthy", equal("endpoints", "state", "up")),
        ("endpoint_used_hours", "Hours used in this period of the quota", each("endpoints", "used_hours")),
        ("admitting", "Whether new attempts may start", {"": report.get("admitting")}),
        ("open_tasks", "Tasks that have not ended", {"": report.get("open_tasks")}),
        ("running_attempts", "Attempts that run now", {"": report.get("running_attempts")}),
    )
    lines = []
    for name, meaning, values in families:
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP quartet_{name} {meaning}.", f"# TYPE quartet_{name} {kind}"]
        lines += [f"quartet_{name}{_label(key)} {float(value)}" for key, value in values.items() if value is not None]
    return "\n".join(lines) + "\n"


def _label(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{{name="{escaped}"}}' if value else ""


def serve(home: Home, host: str, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            if self.path.partition("?")[0] != "/metrics":
                self.send_error(404)
                return
            body = render(launch.health(home)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    try:
        ThreadingHTTPServer((host, port), Handler).serve_forever(poll_interval=3600)
    except OSError as error:
        print(f"sentinel: cannot serve metrics on {host}:{port}: {error}", flush=True)
        time.sleep(_BIND_RETRY_S)
