"""All that Quartet asks of Ray: a connection, and an actor that ends with it.

The worker is a Ray client, so this machine is no node of the cluster and accepts no connection from it.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from textwrap import shorten
from typing import Any

from common.errors import QuartetError, SetupError, Unavailable
from common.settings.ray import RaySettings
from engineer.remote.node import Actor

Call = Callable[..., bytes]

_GUIDE = "deploy/ray/README.md"
# Only their words tell these from a passing fault: a head that Ray has already retried, and a refused token.
_LASTING = ("connection timeout", "authentication token")


class Lost(Exception):
    """The actor, its node or the connection went away."""


@contextmanager
def placed(settings: RaySettings, origin: bytes) -> Iterator[Call]:
    """A new actor, as a function from a method's name and arguments to its result."""
    _prepare(settings)
    import ray

    try:
        _connect(settings)
        with _translated():
            options = {"num_cpus": settings.cpus, "max_restarts": 0, "max_task_retries": 0}
            actor = ray.remote(Actor).options(**options, scheduling_strategy="SPREAD").remote(origin)
        yield lambda method, *args: _call(settings, getattr(actor, method), args)
    finally:
        with suppress(ConnectionError):
            ray.shutdown()


def _prepare(settings: RaySettings) -> None:
    if not (find_spec("ray") and find_spec("grpc")):
        hint = "install quartet-agent[ray], or take `address` out of [ray]; then `quartet down` and `quartet retry`"
        raise SetupError("config.toml names a Ray cluster, and Ray is not installed", hint)
    # Ray reads these as it is imported. By default the head keeps a dead client's actors for 30 s, and a killed
    # worker is how a pause, a steer or a cancel reaches the actor.
    os.environ.update(RAY_AUTH_MODE="token", RAY_USAGE_STATS_ENABLED="0", RAY_CLIENT_RECONNECT_GRACE_PERIOD="0")
    if settings.token_file:
        os.environ.pop("RAY_AUTH_TOKEN", None)
        os.environ["RAY_AUTH_TOKEN_PATH"] = os.path.expanduser(settings.token_file)


def _connect(settings: RaySettings) -> None:
    import ray

    try:
        ray.init(settings.address, log_to_driver=False, logging_level="error")
    except Exception as error:  # Ray's client raises its own, gRPC's and the built-in kinds
        # The head starts a process for each client, and now and then that fails.
        if isinstance(error, ConnectionError) and not any(words in str(error) for words in _LASTING):
            raise Lost(_gist(error)) from error
        message = f"cannot use the Ray cluster at {settings.address}: {_gist(error)}"
        raise Unavailable(message, f"check the address, the token and the versions ({_GUIDE})") from None


def _call(settings: RaySettings, method: Any, args: tuple[bytes, ...]) -> bytes:
    import ray

    with _translated():
        pending = method.remote(*args)
        # A busy cluster is waited for, within the task's own time.
        while not ray.wait([pending], timeout=settings.wait_s)[0]:
            if not any(node["Alive"] and node["Resources"].get("CPU", 0) >= settings.cpus for node in ray.nodes()):
                message = f"no node of the Ray cluster at {settings.address} offers {settings.cpus} CPU"
                raise Unavailable(message, "start one, or lower `cpus` in [ray]")
        result: bytes = ray.get(pending)
        return result


@contextmanager
def _translated() -> Iterator[None]:
    from ray import exceptions

    try:
        yield
    except (exceptions.RayTaskError, ImportError) as error:
        hint = f"every node needs this version of Quartet, git and bubblewrap ({_GUIDE})"
        raise SetupError(f"the attempt could not run on its Ray node: {_gist(error)}", hint) from None
    except QuartetError:
        raise
    except Exception as error:  # a broken connection, too, has no kind of its own
        raise Lost(_gist(error)) from error


def _gist(error: Exception) -> str:
    """Ray's messages hold whole tracebacks."""
    lines = [line for line in str(error).splitlines() if any(map(str.isalpha, line))]
    return shorten(lines[-1], 300, placeholder=" ...") if lines else type(error).__name__
