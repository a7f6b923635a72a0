"""The page's routes. Reading goes to the journal, so it works while the tiers are down."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import uvicorn
from msgspec import Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from common.errors import SetupError
from common.home import Home
from quartet import control, resident, tasks
from quartet.cli import explained
from quartet.options import Options, from_json
from quartet.web import details
from quartet.web.guard import Guard
from quartet.web.mirror import Mirror
from quartet.web.signals import Signals

_STATUS_BY_EXIT_CODE = {2: 400, 3: 503}


class _Verb(Struct, forbid_unknown_fields=True):
    verb: str
    text: str = ""
    shown: str = ""  # for approve and reject: the fingerprint of the request that the person saw


def serve(home: Home, listener: socket.socket, token: str) -> None:
    mirror, signals = Mirror(home), Signals(home)
    routes = [
        _route("GET", "/api/overview", mirror.overview),
        _route("GET", "/api/signals", signals.plots),
        _route("GET", "/api/options", _options),
        _route("GET", "/api/tasks/{id}", lambda id: mirror.task(id)),
        _route("GET", "/api/parts/{id}", lambda id: details.part(home, tasks.find(home, id))),
        _route("GET", "/api/diffs/{id}", lambda id: details.diff(tasks.find(home, id))),
        _route("POST", "/api/tasks", lambda body: _submit(home, body)),
        _route("POST", "/api/verbs/{id}", lambda id, body: _send(home, id, body)),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    app = Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)
    # An access log would hold the token.
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", lifespan="off", ws="none", proxy_headers=False, server_header=False
    )
    signals.start()
    uvicorn.Server(config).run([listener])


def _route(method: str, path: str, handler: Callable[..., object]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = {"body": await request.body()} if method == "POST" else {}
        try:
            result, status = await run_in_threadpool(handler, **request.path_params, **body), 200
        except msgspec.DecodeError as error:
            result, status = {"error": f"bad request: {error}", "hint": "reload the page"}, 400
        except Exception as error:
            known = explained(error)
            result, status = (
                {"error": known.message, "hint": known.hint},
                _STATUS_BY_EXIT_CODE.get(known.exit_code, 500),
            )
        return Response(msgspec.json.encode(result), status, media_type="application/json")

    return Route(path, endpoint, methods=[method])


def _options() -> dict[str, Any]:
    return {"options": msgspec.json.schema(Options)["$defs"]["Options"]["properties"], "repo": os.getcwd()}


def _submit(home: Home, body: bytes) -> dict[str, Any]:
    options = from_json(msgspec.json.decode(body, type=dict[str, Any]))
    return resident.submit(home, resident.prepare(home, options))


def _send(home: Home, given_id: str, body: bytes) -> dict[str, str]:
    sent = msgspec.json.decode(body, type=_Verb)
    if sent.verb not in control.VERBS:
        raise SetupError(f"there is no verb `{sent.verb}`", f"the verbs are {', '.join(control.VERBS)}")

    def as_shown(target: tasks.Target) -> None:
        if sent.verb in ("approve", "reject") and details.fingerprint(target.task) not in (sent.shown, ""):
            raise SetupError("what awaits approval has changed", "read the new request first")

    return {"said": resident.send(home, given_id, sent.verb, sent.text, as_shown)}
