"""Speed and memory of the embedded model: `python -m bench.local_model [HUB_ID] [--fidelity]`.

To see a processor with only AVX2, set OV_CPU_MAX_ISA=AVX2 and ONEDNN_MAX_CPU_ISA=AVX2.
It needs the `local` extra. --fidelity also needs torch and transformers, and 7 GB of memory.
"""

import argparse
import inspect
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from common.model.client import complete, preload
from common.model.local.prepare import prepare
from common.model.providers import DEFAULT_MODEL
from common.model.types import ModelSpec, Prompt, Turn

REPLY_TOKENS = 64
PROMPTS = {
    "prose": f"Explain this code step by step.\n```python\n{inspect.getsource(textwrap.dedent)}```",
    "code": f"Rename `text` to `source` and print the function.\n```python\n{inspect.getsource(textwrap.shorten)}```",
}


def timed(spec: ModelSpec, label: str, text: str) -> str:
    times = [time.monotonic()]
    prompt = Prompt((Turn("user", text),), REPLY_TOKENS, temperature=0)
    reply = complete(spec, prompt, lambda _: times.append(time.monotonic()))
    reading, writing = reply.prompt_tokens / (times[1] - times[0]), (reply.reply_tokens - 1) / (times[-1] - times[1])
    print(f"{label:14} {reading:6.0f} prompt tokens/s {writing:6.1f} reply tokens/s")
    return reply.text


def fidelity(hub_id: str, replies: dict[str, str]) -> None:
    """How many of the tokens written are the ones that transformers, unquantised, would have written there."""
    import torch  # type: ignore[import-not-found,unused-ignore]
    import transformers  # type: ignore[import-not-found,unused-ignore]

    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_id)
    model = transformers.AutoModelForCausalLM.from_pretrained(hub_id, dtype=torch.float32)
    for label, reply in replies.items():
        messages = [{"role": "user", "content": PROMPTS[label]}]
        asked = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        written = tokenizer.encode(reply, add_special_tokens=False)
        with torch.no_grad():
            best = model(torch.tensor([asked + written])).logits[0, len(asked) - 1 : -1].argmax(-1).tolist()
        same = sum(ours == theirs for ours, theirs in zip(written, best, strict=True))
        print(f"{label:14} {same} of {len(written)} tokens agree with transformers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hub_id", nargs="?", default=DEFAULT_MODEL.removeprefix("local/"))
    parser.add_argument("--fidelity", action="store_true")
    arguments = parser.parse_args()
    prepare(arguments.hub_id)
    preload()
    started = time.monotonic()
    command = [sys.executable, "-P", "-m", "common.model.local", arguments.hub_id, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
            print(f"{'start':14} {time.monotonic() - started:6.1f} s")
            spec = ModelSpec(f"local/{arguments.hub_id}", url)
            replies = {label: timed(spec, label, text) for label, text in PROMPTS.items()}
            timed(spec, "code, again", PROMPTS["code"])
            status = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{server.pid}/status").read_text()))
            peak, mapped = int(status["VmHWM"]) / 2**20, int(status["RssFile"]) / 2**20
            print(f"{'memory':14} {peak:6.2f} GiB at peak, of which {mapped:.2f} is mapped files")
        finally:
            server.terminate()
    if arguments.fidelity:
        fidelity(arguments.hub_id, replies)


if __name__ == "__main__":
    main()
