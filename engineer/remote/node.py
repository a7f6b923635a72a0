"""The actor: one ordinary attempt, on a node's own copy of the repository."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from queue import SimpleQueue

from msgspec import json, msgpack
from msgspec.structs import asdict, replace

from common.bus.blobs import Blobs, write_atomically
from common.calls import Caller
from common.config import Config
from common.disk import sweep
from common.git import git
from common.home import Home, cache_dir
from common.memory.store import memory_file
from common.model.types import ModelSpec, Prompt, Reply
from engineer.jobs import AttemptJob
from engineer.remote import packs
from engineer.remote.parcels import FromNode, Greeting, Origin, Parcel, ReplyAsked, Returned, WindowAsked, contents

_TIDY_EVERY_S = 3600


def own_version() -> str:
    return version("quartet-agent")


class Actor:
    """The worker calls `greet`, `begin`, and then `answer` until it is handed a result."""

    def __init__(self, origin: bytes) -> None:
        self._origin = msgpack.decode(origin, type=Origin)
        self._home = Home(cache_dir() / "ray")
        self._copy = self._home.folder("repos", self._origin.name)
        self._relay = _Relay()

    def greet(self) -> bytes:
        with self._alone():
            commits = packs.make_copy(self._copy, self._origin)
            self._tidy()
        return msgpack.encode(Greeting(os.uname().nodename, own_version(), commits))

    def begin(self, parcel: bytes) -> bytes:
        threading.Thread(target=self._work, args=(msgpack.decode(parcel, type=Parcel),), daemon=True).start()
        return self._next()

    def answer(self, answer: bytes) -> bytes:
        self._relay.answers.put(answer)
        return self._next()

    def _next(self) -> bytes:
        if isinstance(said := self._relay.said.get(), BaseException):
            raise said
        return msgpack.encode(said)

    def _work(self, parcel: Parcel) -> None:
        try:
            from engineer.attempt import attempt  # the head imports this module too, for every connection

            ended = attempt(self._home, self._unpack(parcel), self._relay)
            blobs = contents(Blobs(self._home), (ended.feedback, ended.logs, ended.readings))
            pack = packs.pack(self._copy, [ended.candidate], [parcel.job.base]) if ended.candidate else b""
            self._relay.said.put(Returned(ended, blobs, pack))
        except BaseException as error:
            self._relay.said.put(error)

    def _unpack(self, parcel: Parcel) -> AttemptJob:
        with self._alone():
            packs.fill_copy(self._copy, parcel.pack, parcel.refs)
        for data in parcel.blobs:
            Blobs(self._home).put(data)
        self._home.folder("memory")
        write_atomically(memory_file(self._home, self._copy), json.encode(parcel.memory))
        spec, path = parcel.job.spec, os.environ.get("PATH", os.defpath)
        here = replace(spec.toolchain, repo=str(self._copy), path=path, virtual_env=os.environ.get("VIRTUAL_ENV", ""))
        return _NodeJob(**asdict(replace(parcel.job, spec=replace(spec, toolchain=here))), sent_values=parcel.values)

    def _tidy(self) -> None:
        """A node has no Sentinel to keep its caches under the quota."""
        stamp = self._copy.with_suffix(".tidied")
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > _TIDY_EVERY_S:
            stamp.touch()
            sweep(self._home, Config().disk_quota_mb << 20)
            git(self._copy, "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._copy.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


class _NodeJob(AttemptJob, frozen=True, kw_only=True):
    """Keeps the values of `--env` off the disk, where a killed actor would leave them."""

    sent_values: Mapping[str, str]

    def _values(self, home: Home) -> dict[str, str]:
        return dict(self.sent_values)


class _Relay(Caller):
    """Hands each call to the worker, which has the keys, the budget and the bus."""

    def __init__(self) -> None:
        self.said: SimpleQueue[FromNode | BaseException] = SimpleQueue()
        self.answers: SimpleQueue[bytes] = SimpleQueue()

    def window_tokens(self, spec: ModelSpec) -> int:
        self.said.put(WindowAsked())
        return msgpack.decode(self.answers.get(), type=int)

    def ask(self, spec: ModelSpec, prompt: Prompt) -> Reply:
        self.said.put(ReplyAsked(prompt))
        return msgpack.decode(self.answers.get(), type=Reply)
