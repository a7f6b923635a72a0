#!/bin/sh
# Import SmolLM2-1.7B-Instruct into a running Ollama as `smollm2`, from the same weights as the embedded model.
#
#   micromamba create -y -p DIR -c conda-forge 'ollama=0.24.0=cpu*'
#   export PATH=DIR/bin:$PATH; ollama serve &
#   bench/ollama_setup.sh
#
# It needs uv, and a server on this machine. OLLAMA_HOST is honoured.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

weights=$(uv run --quiet --no-project --with huggingface-hub python -c '
from huggingface_hub import snapshot_download
print(snapshot_download("HuggingFaceTB/SmolLM2-1.7B-Instruct", allow_patterns=["*.json", "model.safetensors"]))')
# Ollama refuses the links that the hub's cache is made of.
cp -RL "$weights" "$work/weights"
echo "FROM $work/weights" >"$work/Modelfile"
ollama create smollm2-import --quantize q8_0 --file "$work/Modelfile"

# The import records the pre-tokenizer as `default`, which splits digits differently from the model's training.
imported=$(ollama show --modelfile smollm2-import | sed -n 's/^FROM //p')
uv run --quiet --no-project --with gguf gguf-new-metadata --pre-tokenizer smollm "$imported" "$work/model.gguf"

# The last turn is left open, so that a reply which has been begun is continued.
cat >"$work/Modelfile" <<END
FROM $work/model.gguf
TEMPLATE """{{- range \$i, \$_ := .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if ne (len (slice \$.Messages \$i)) 1 }}<|im_end|>
{{ else if ne .Role "assistant" }}<|im_end|>
<|im_start|>assistant
{{ end }}{{ end }}"""
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
END
ollama create smollm2 --file "$work/Modelfile"
ollama rm smollm2-import
