"""Make a model ready to serve: download it and convert it, once."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from common.errors import SetupError, Unavailable
from common.model.local.store import TOKENIZER, is_ready, model_dir
from common.model.providers import DEFAULT_MODEL

# The architectures that OpenVINO GenAI builds from a GGUF file.
ARCHITECTURES = ("llama", "qwen2", "qwen3")
NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

_MODULES = ("openvino_genai", "gguf", "huggingface_hub", "jinja2", "ml_dtypes", "safetensors", "tokenizers")
_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json", "chat_template.jinja", TOKENIZER)
_OTHER_MODEL = f"try {DEFAULT_MODEL}, or serve the model with Ollama and use --model ollama/NAME"


def is_installed() -> bool:
    return all(find_spec(module) for module in _MODULES)


def prepare(hub_id: str) -> Path:
    """Return the converted model's folder, at once if it exists. Progress goes to stderr."""
    target = model_dir(hub_id)
    if not is_installed():
        raise SetupError(
            "the embedded model needs the `local` extra, which is not installed",
            "install Quartet again as 'quartet-agent[local]' (in a checkout: pip install '.[local]'), "
            "or name another model with --model PROVIDER/NAME",
        )
    if not is_ready(hub_id):
        source = _download(hub_id)
        print(f"Converting {hub_id} to 8 bits. This is done once.", file=sys.stderr)
        install(source, target)
    return target


def _download(hub_id: str) -> Path:
    os.environ.update(NO_TELEMETRY)
    from huggingface_hub import errors, hf_hub_download, list_repo_files

    try:
        files = list_repo_files(hub_id)
        weights = [name for name in files if name.startswith("model") and name.endswith(".safetensors")]
        if not weights or not {"config.json", "tokenizer_config.json", TOKENIZER} <= set(files):
            raise SetupError(f"{hub_id} does not have safetensors weights and a {TOKENIZER}", _OTHER_MODEL)
        source = Path(hf_hub_download(hub_id, "config.json")).parent
        # The snapshot's folder is named for its commit; pinning it keeps all the files of one version.
        for name in set(_SETTINGS) & set(files):
            hf_hub_download(hub_id, name, revision=source.name)
        check_supported(hub_id, source)
        print(f"Downloading {hub_id} from Hugging Face.", file=sys.stderr)
        for name in weights:
            hf_hub_download(hub_id, name, revision=source.name)
    except SetupError:
        raise
    except Exception as error:  # the hub's client raises from three libraries
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            hint = "check the id; a gated model needs its licence accepted and HF_TOKEN set"
            raise SetupError(f"Hugging Face has no model {hub_id} that you may download", hint) from None
        hint = "check the network and the free disk space, then run the command again"
        raise Unavailable(f"cannot download {hub_id}: {error}", hint) from error
    return source


def settings(source: Path, name: str) -> dict[str, Any]:
    """One of the model's JSON files, or nothing where it has none."""
    return dict(json.loads((source / name).read_bytes())) if (source / name).exists() else {}


def rope(config: dict[str, Any]) -> dict[str, Any]:
    """The position encoding, in either of the layouts that transformers has written."""
    stated = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000.0), "rope_type": stated.get("type", "default"), **stated}


def chat_template(source: Path) -> object:
    file = source / "chat_template.jinja"
    return file.read_text("utf-8") if file.exists() else settings(source, "tokenizer_config.json").get("chat_template")


def check_supported(hub_id: str, source: Path) -> None:
    """Refuse, before the weights are fetched, a model that would convert into one that writes nonsense."""
    config = settings(source, "config.json")
    if config.get("model_type") not in ARCHITECTURES:
        fault = f"its architecture is {config.get('model_type')!r}, not one of {', '.join(ARCHITECTURES)}"
    elif rope(config)["rope_type"] != "default":
        fault = "it scales its position encoding"
    elif config.get("quantization_config"):
        fault = "its weights are already quantised"
    elif not isinstance(chat_template(source), str):
        fault = "it has no chat template; use its Instruct variant"
    else:
        return
    raise SetupError(f"the embedded runtime cannot serve {hub_id}: {fault}", _OTHER_MODEL)


def install(source: Path, target: Path) -> None:
    """Convert `source` into `target`, which appears whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.partial")
    with target.with_name(f"{target.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists() and any(target.iterdir()):
            return  # another command converted it while this one waited
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            # A process of its own gives the memory back; it shares the lock in case it outlives this one.
            command = [sys.executable, "-P", "-m", "common.model.local.convert", str(source), str(partial)]
            done = subprocess.run(
                command, env=os.environ | NO_TELEMETRY, capture_output=True, text=True, pass_fds=[lock.fileno()]
            )
            if done.returncode:
                cause = (done.stderr.strip() or f"exit status {done.returncode}").splitlines()[-1]
                hint = f"it needs about 2 bytes of disk in {target.parent} and 3 of memory for each parameter"
                raise SetupError(f"cannot convert the model: {cause}", hint)
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
