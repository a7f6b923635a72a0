"""The `command` editor: any agent CLI works on a scratch copy, and its diff meets the same gate and proof."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from common.agents import uses_our_model
from common.context.clip import clip
from common.context.packer import Item, pack
from common.errors import SetupError, Unavailable
from common.messages.person import AgentProfile
from common.model.providers import key_variable
from common.model.types import ModelSpec
from engineer.editors.interface import Edits, Unusable
from engineer.lookups import edits_by
from engineer.running.environment import network_variables
from engineer.running.rig import Rig
from engineer.running.shell import Command

# The prompt is one argument, and Linux allows 128 KiB for that.
_PROMPT_TOKENS = 12_000


def agent_prompt(accept: str, items: Sequence[Item]) -> str:
    template = files("engineer").joinpath("prompts/agent.md").read_text()
    return template.format(accept=accept, context=pack(items, _PROMPT_TOKENS).text).replace("\0", "")


def run_agent(
    rig: Rig, commit: str, profile: AgentProfile, model: ModelSpec, prompt: str
) -> tuple[Edits | Unusable, str]:
    """What the agent changed, and what it printed."""
    name = profile.command[0]
    if (program := shutil.which(os.path.expanduser(name), path=rig.toolchain.path)) is None:
        raise SetupError(f"the editor `{name}` is not on PATH", "install it, or correct its profile")
    values = {"prompt": prompt, "model": model.name, "api_base": model.api_base or ""}

    def fill(text: str) -> str:
        return re.sub(r"\{(prompt|model|api_base)\}", lambda found: values[found[1]], text)

    keys = [*profile.env, *filter(None, [key_variable(model) if uses_our_model(profile) else None])]
    env = {
        **rig.values,
        **network_variables(),
        **{key: fill(text) for key, text in profile.set_env.items() if fill(text)},
    }
    env |= {key: os.environ[key] for key in keys if key in os.environ}
    paths = (Path(program), *(Path(path).expanduser() for path in profile.paths))
    text = shlex.join([program, *map(fill, profile.command[1:])])
    edits, done = edits_by(rig, commit, Command(text, profile.timeout_s, env, profile.network == "host", paths))
    output = done.output
    for secret in (os.environ[key] for key in keys if len(os.environ.get(key, "")) > 8):
        output = output.replace(secret, "[key]")
        if any(secret.encode() in (data or b"") for data in edits.files.values()):
            return Unusable("The edit holds a key from the environment. Leave it out."), output
    if done.timed_out:
        return Unusable(f"The editor did not finish in {profile.timeout_s:g} s."), output
    if done.exit_code and not edits.files:
        hint = f"it gets only these keys, from the tiers' environment: {', '.join(keys) or 'none'}"
        raise Unavailable(f"`{name}` exited with status {done.exit_code}: {clip(output.strip(), 150)}", hint)
    return edits, output
