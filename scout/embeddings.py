"""Similarity of meaning, from a child process: ending it is the only way to get torch's memory back."""

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from common.settings.scout import ScoutSettings

# The lowest of about 90 rewordings that pass the rule scored 0.67.
_ALIKE_COSINE = 0.6


def installed() -> bool:
    return importlib.util.find_spec("sentence_transformers") is not None


class Embedder:
    """Starts the model at the first question. Without it, every answer is None."""

    def __init__(self, settings: ScoutSettings, warn: Callable[[str], None]) -> None:
        self._model = settings.embedding_model
        self._usable = settings.embeddings and installed()
        self._warn = warn
        self._child: subprocess.Popen[str] | None = None

    def similarities(self, query: str, texts: list[str]) -> list[float] | None:
        if not self._usable:
            return None
        if self._child is None:
            command = [sys.executable, "-P", "-m", __name__, self._model]
            self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._child.stdin and self._child.stdout
        try:
            print(json.dumps([query, *texts]), file=self._child.stdin, flush=True)
            return [float(score) for score in json.loads(self._child.stdout.readline())]
        except (OSError, ValueError):
            self._usable = False
            self._warn(f"the embedding model {self._model} did not load; comparing by words alone")
            return None

    def alike(self, a: str, b: str) -> bool:
        # A repost that holds the other word for word is not worth the seconds that the model takes to load.
        if a.lower() in b.lower() or b.lower() in a.lower():
            return True
        scores = self.similarities(a, [b])
        return scores is None or scores[0] >= _ALIKE_COSINE

    def close(self) -> None:
        if self._child:
            self._child.kill()
            with suppress(OSError):
                self._child.communicate()
            self._child = None


def _serve(name: str) -> None:
    os.environ.update(HF_HUB_DISABLE_IMPLICIT_TOKEN="1", HF_HUB_DISABLE_TELEMETRY="1", TRANSFORMERS_VERBOSITY="error")
    answers, sys.stdout = sys.stdout, sys.stderr
    load = importlib.import_module("sentence_transformers").SentenceTransformer
    importlib.import_module("transformers.utils.logging").disable_progress_bar()
    try:
        model = load(name, device="cpu", local_files_only=True)
    except OSError:
        model = load(name, device="cpu")
    for line in sys.stdin:
        vectors = model.encode(json.loads(line), normalize_embeddings=True)
        print(json.dumps((vectors[1:] @ vectors[0]).tolist()), file=answers, flush=True)


if __name__ == "__main__":
    try:
        _serve(sys.argv[1])
    except (OSError, ValueError, ImportError) as error:
        sys.exit(str(error).partition("\n")[0])
