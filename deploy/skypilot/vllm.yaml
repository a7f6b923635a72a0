# vLLM on a rented GPU. This recipe has not been run against a cloud.
# No port is opened: the server listens on its own loopback, and config.toml beside this file tunnels to it.
name: quartet-vllm

resources:
  accelerators: {L4, A10G, L40S}
  disk_size: 100

envs:
  MODEL: Qwen/Qwen2.5-Coder-7B-Instruct
  # If Quartet's host dies for good, the server still ends after this long, and SkyPilot then removes the machine.
  MAX_RUN: 8h

setup: |
  python3 -m venv ~/vllm
  ~/vllm/bin/pip install vllm

run: |
  source ~/vllm/bin/activate
  timeout "$MAX_RUN" vllm serve "$MODEL" --host 127.0.0.1 --port 8000 --max-model-len 32768
