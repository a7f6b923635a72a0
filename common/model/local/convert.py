"""Turn safetensors into an 8-bit OpenVINO model: `python -m common.model.local.convert SOURCE TARGET`.

The way goes through GGUF, a tensor at a time, because the exporters that trace a model need torch and far more memory.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import msgspec
import openvino_genai
from safetensors import safe_open

from common.model.local.prepare import chat_template, rope, settings
from common.model.local.store import CARD, MAX_WINDOW_TOKENS, TOKENIZER, Card


def convert(source: Path, target: Path) -> None:
    tempfile.tempdir = str(target)  # the writer spools every tensor, and /tmp may be in memory
    packed = target / "model.gguf"
    _write_gguf(source, packed)
    try:
        # The runtime saves its own format before it looks for the device. Naming none spares compiling the model.
        openvino_genai.LLMPipeline(packed, openvino_genai.Tokenizer(target), "NONE", enable_save_ov_model=True)
    except RuntimeError as error:
        if '"NONE"' not in str(error) or not (target / "openvino_model.xml").exists():
            raise
    packed.unlink()
    shutil.copyfile(source / TOKENIZER, target / TOKENIZER)
    (target / CARD).write_bytes(msgspec.json.encode(_card(source)))
    for path in target.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _write_gguf(source: Path, path: Path) -> None:
    config = settings(source, "config.json")
    heads = config["num_attention_heads"]
    shared_heads = config.get("num_key_value_heads") or heads
    writer = gguf.GGUFWriter(path, config["model_type"], use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared_heads)
    writer.add_key_length(config.get("head_dim") or config["hidden_size"] // heads)
    writer.add_rope_freq_base(rope(config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config["model_type"].upper()], config["num_hidden_layers"])
    interleaved = {"q_proj": heads, "k_proj": shared_heads} if config["model_type"] == "llama" else {}
    for shard in sorted(source.glob("model*.safetensors")):
        for key in _open(shard).keys():  # noqa: SIM118  (not a mapping)
            if key.endswith("inv_freq"):
                continue
            # Opened anew each time, so that pages already read are let go.
            tensor = _open(shard).get_tensor(key).astype("float32")
            if count := interleaved.get(key.split(".")[-2]):
                # GGUF's llama pairs neighbouring rows for rotation, where transformers pairs the halves of a head.
                tensor = tensor.reshape(count, 2, -1, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
            name = names.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"the runtime has no place for the tensor {key}")
            kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _open(shard: Path) -> Any:
    return safe_open(shard, "np")


def _card(source: Path) -> Card:
    config = settings(source, "config.json")
    ends = settings(source, "generation_config.json").get("eos_token_id", config["eos_token_id"])
    tokenizer = settings(source, "tokenizer_config.json")
    tokens = {name: tokenizer.get(name) or "" for name in ("bos_token", "eos_token")}
    return Card(
        window_tokens=min(config["max_position_embeddings"], MAX_WINDOW_TOKENS),
        end_ids=ends if isinstance(ends, list) else [ends],
        chat_template=str(chat_template(source)),
        template_names={name: token if isinstance(token, str) else token["content"] for name, token in tokens.items()},
    )


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
