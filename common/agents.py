"""Agent CLIs that can be the Engineer's hands. `[agents.NAME]` in config.toml adds or replaces one.

In a command or a variable, `{prompt}`, `{model}` and `{api_base}` stand for the task's own.
"""

from common.messages.person import AgentProfile, TaskSpec

PROFILES = {
    "claude": AgentProfile(
        command=("claude", "--print", "{prompt}", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
        env=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
    ),
    # Its own sandbox cannot start inside ours, which confines it instead.
    "codex": AgentProfile(
        command=("codex", "exec", "--ephemeral", "--sandbox", "danger-full-access", "{prompt}"),
        env=("CODEX_API_KEY",),
    ),
    "mini-swe-agent": AgentProfile(
        command=(
            *("mini", "--yolo", "--exit-immediately", "--model", "{model}", "--task", "{prompt}"),
            *("--config", "mini_textbased.yaml", "--model-class", "litellm_textbased"),
        ),
        set_env={
            "OPENAI_API_BASE": "{api_base}",
            "OPENAI_API_KEY": "unused",
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
    ),
}


def uses_our_model(profile: AgentProfile) -> bool:
    return any("{model}" in text for text in (*profile.command, *profile.set_env.values()))


def needs_a_model(spec: TaskSpec) -> bool:
    """An agent that brings its own needs none of ours, unless there is a plan to write."""
    return spec.agent is None or not (spec.accept or spec.plan) or uses_our_model(spec.agent)
