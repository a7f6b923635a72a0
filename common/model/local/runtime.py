"""The model in OpenVINO GenAI: one loop that steps every open request together."""

import itertools
import os
import random
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

import numpy
import openvino
import openvino_genai

from common.model.local.store import read_card
from common.model.local.vocabulary import Vocabulary

# Code is mostly copied from the prompt, so guessing the next tokens from it and checking them in one pass is faster.
GUESSED_TOKENS = 4
TOP_K = 50
# One step reads at most this much of a prompt, which bounds how long a hang-up goes unnoticed.
STEP_TOKENS = 256


@dataclass(eq=False)
class _Job:
    ids: list[int]
    limit: int
    temperature: float
    output: SimpleQueue[list[int] | None] = field(default_factory=SimpleQueue)
    abandoned: bool = False


class Runtime:
    def __init__(self, folder: Path) -> None:
        card = read_card(folder)
        self.window_tokens = card.window_tokens
        self.end_ids = card.end_ids
        vocabulary = Vocabulary(folder, card)
        self.encode, self.decoder = vocabulary.encode, vocabulary.decoder
        scheduler = openvino_genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.max_num_batched_tokens = STEP_TOKENS
        self._guessing = {"num_assistant_tokens": GUESSED_TOKENS, "max_ngram_size": 3} if _guessing_pays() else {}
        properties = {"prompt_lookup": bool(self._guessing), **_properties()}
        self._pipeline = openvino_genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", properties)
        self._arrivals: SimpleQueue[_Job] = SimpleQueue()
        self._waiting: deque[_Job] = deque()
        self._running: dict[_Job, Any] = {}
        self._numbers = itertools.count()
        # The first pass repacks the weights, which takes seconds.
        self._waiting.append(_Job([0], 1, 0))
        self._step()

    def generate(self, ids: list[int], limit: int, temperature: float) -> Generator[list[int], None, None]:
        """The new tokens of each step, which are none while the request waits or is being read. Close it to stop."""
        job = _Job(ids, limit, temperature)
        self._arrivals.put(job)
        try:
            yield from iter(job.output.get, None)
        finally:
            job.abandoned = True

    def run(self) -> NoReturn:
        while True:
            while not (self._arrivals.empty() and (self._waiting or self._running)):
                self._waiting.append(self._arrivals.get())
            self._step()

    def _step(self) -> None:
        self._admit()
        for job, handle in self._running.items():
            if job.abandoned:
                handle.stop()
        self._pipeline.step()
        for job in self._waiting:
            job.output.put([])
        for job, handle in list(self._running.items()):
            tokens: list[int] = []
            while handle.can_read():
                tokens += [token for output in handle.read().values() for token in output.generated_ids]
            job.output.put(tokens)
            if handle.get_status() != openvino_genai.GenerationStatus.RUNNING:
                job.output.put(None)
                del self._running[job]

    def _admit(self) -> None:
        """Start what fits in one window together, since the key-value cache grows to hold all that runs."""
        self._waiting = deque(job for job in self._waiting if not job.abandoned)
        while self._waiting:
            if sum(len(job.ids) + job.limit for job in (*self._running, self._waiting[0])) > self.window_tokens:
                return
            job = self._waiting.popleft()
            prompt = openvino.Tensor(numpy.array([job.ids], "int64"))
            self._running[job] = self._pipeline.add_request(next(self._numbers), prompt, self._config(job))

    def _config(self, job: _Job) -> Any:
        return openvino_genai.GenerationConfig(
            max_new_tokens=job.limit,
            eos_token_id=self.end_ids[0],
            stop_token_ids=set(self.end_ids),
            do_sample=job.temperature > 0,
            temperature=job.temperature or 1.0,
            top_k=TOP_K,
            rng_seed=random.getrandbits(31),  # the default seed would give the same sample every time
            **self._guessing,
        )


def _guessing_pays() -> bool:
    """With VNNI a pass over five tokens costs 1.1 times a pass over one. With plain AVX2 it costs 3.4 times."""
    return "vnni" in Path("/proc/cpuinfo").read_text() and os.environ.get("OV_CPU_MAX_ISA") != "AVX2"


def _properties() -> dict[str, Any]:
    # Tests run on the same cores, and a pinned thread cannot step aside for them.
    properties: dict[str, Any] = {"ENABLE_CPU_PINNING": False}
    # The weights are 8 bits either way. bfloat16, the default where a processor has it, measured slower.
    properties["INFERENCE_PRECISION_HINT"] = "f32"
    cpus = len(os.sched_getaffinity(0))
    if cpus <= 4:
        # By default only physical cores are used, which on a small virtual machine can mean one thread.
        properties |= {"INFERENCE_NUM_THREADS": cpus, "ENABLE_HYPER_THREADING": True}
    return properties
