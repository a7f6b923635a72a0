"""The Engineer's worker as the handle of an actor: it sends the job, relays model calls and takes the result."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain

from msgspec import msgpack
from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.children import MAX_CRASHES
from common.errors import QuartetError, SetupError, Unavailable
from common.git import common_dir, resolve
from common.home import Home
from common.memory.store import remembered
from common.messages.engineer import AttemptEnded
from common.model.types import Reply
from common.settings.ray import RaySettings
from engineer.attempt import attempt, caller_for, ended_by
from engineer.climb import Climb
from engineer.jobs import AttemptJob
from engineer.remote import cluster, packs
from engineer.remote.node import own_version
from engineer.remote.parcels import FromNode, Greeting, Parcel, ReplyAsked, Returned, contents
from engineer.running.carried import from_checkout
from engineer.running.worktree import pin

# Each of these moves a task on, so a node's word is not enough.
_JUDGED_AGAIN = ("proved", "drafted", "satisfied", "install")


def attempt_on_cluster(home: Home, job: AttemptJob, settings: RaySettings) -> AttemptEnded:
    try:
        if reason := _why_it_stays(job):
            _log(job, f"runs here and not on Ray: {reason}")
            return attempt(home, job)
        there = _Handle(home, job, settings).run()
    except QuartetError as error:
        return ended_by(job, error)
    if there.outcome not in _JUDGED_AGAIN:
        return there
    # The gate, the user's hook and the proof are this machine's. The queue finds these runs in the cache.
    here = attempt(home, job, given=there.candidate)
    return replace(here, readings=there.readings, recalled=there.recalled, applied=there.applied)


def _why_it_stays(job: AttemptJob) -> str | None:
    repo = job.spec.toolchain.repo
    if job.spec.agent:
        return "an agent CLI needs this machine's keys"
    if lent := from_checkout(repo, environments=False).paths:
        return f"{lent[0]} is in no commit of this repository"
    return "Git LFS files are in no commit" if any((common_dir(repo) / "lfs/objects").glob("*")) else None


class _Handle:
    def __init__(self, home: Home, job: AttemptJob, settings: RaySettings) -> None:
        self._home, self._job, self._settings = home, job, settings
        self._repo, self._blobs = job.spec.toolchain.repo, Blobs(home)
        self._caller, self._model = caller_for(home, job), Climb(job).model
        self._replies: list[Reply] = []

    def run(self) -> AttemptEnded:
        origin = msgpack.encode(packs.origin_of(self._repo))
        for _ in range(MAX_CRASHES):
            try:
                with cluster.placed(self._settings, origin) as call:
                    return self._see_through(call)
            except cluster.Lost as lost:
                _log(self._job, f"lost its Ray actor: {(why := lost)}")
        hint = "see Ray's logs on the nodes, each of which needs this version of Quartet"
        raise Unavailable(f"the attempt's Ray actor was lost {MAX_CRASHES} times: {why}", hint)

    def _see_through(self, call: Callable[..., bytes]) -> AttemptEnded:
        greeting = msgpack.decode(call("greet"), type=Greeting)
        if greeting.version != own_version():
            message = f"the Ray node {greeting.node} has Quartet {greeting.version}, and this is {own_version()}"
            raise SetupError(message, "install the same version everywhere")
        _log(self._job, f"runs on the Ray node {greeting.node}")
        bought = iter(tuple(self._replies))  # by the actors before this one
        data = call("begin", msgpack.encode(self._parcel(greeting)))
        while not isinstance(said := msgpack.decode(data, type=FromNode), Returned):
            data = call("answer", msgpack.encode(self._answer(said, bought)))
        return self._take(said, greeting.node)

    def _parcel(self, greeting: Greeting) -> Parcel:
        job = self._job
        earlier = chain.from_iterable((past.base, past.result.candidate) for past in job.history)
        refs = packs.refs_for(self._repo, job.base, [job.spec.base, job.drafted, *earlier])
        last = Climb(job).previous
        digests = [last.result.readings, (last.sent_back or last.result).feedback] if last else []
        pack = packs.pack(self._repo, refs.values(), greeting.commits)
        memory = remembered(self._home, job.spec)
        return Parcel(job, job.rig(self._home).values, memory, contents(self._blobs, digests), refs, pack)

    def _answer(self, asked: FromNode, bought: Iterator[Reply]) -> Reply | int:
        if not isinstance(asked, ReplyAsked):
            return self._caller.window_tokens(self._model)
        if (reply := next(bought, None)) is None:
            self._replies.append(reply := self._caller.ask(self._model, asked.prompt))
        return reply

    def _take(self, returned: Returned, node: str) -> AttemptEnded:
        job, ended = self._job, returned.ended
        if problem := ended.problem:
            ended = replace(ended, problem=replace(problem, message=f"on the Ray node {node}: {problem.message}"))
        for data in returned.blobs:
            self._blobs.put(data)
        if ended.candidate:
            packs.take_back(self._repo, returned.pack)
            if resolve(self._repo, ended.candidate) != ended.candidate:
                raise Unavailable(f"the Ray node {node} named a commit that it did not send", "see Ray's logs there")
            pin(self._repo, job.task, job.attempt, ended.candidate)
        return replace(ended, task=job.task, attempt=job.attempt, epoch=job.epoch)


def _log(job: AttemptJob, text: str) -> None:
    print(f"attempt {job.attempt} {text}", file=sys.stderr, flush=True)
