"""The table of commands. Only the module of the command that was typed is imported.

A module has `add_arguments(parser) -> None` and `run(args) -> int`, which gives the exit code or raises a
QuartetError. `args.command`, `args.json` and `args.verbose` are always there.
"""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    summary: str


GROUPS: dict[str, dict[str, Command]] = {
    "Start work": {
        "run": Command("run", "Work on a goal, show progress, and exit with the result"),
        "submit": Command("submit", "Hand a goal to running tiers, and print the task's id"),
        "chat": Command("chat", "Talk about the work, start it and steer it"),
    },
    "Look at it": {
        "status": Command("status", "Show the processes and tasks, or one task"),
        "wait": Command("wait", "Follow a task to its end, and exit as run does"),
        "logs": Command("logs", "Show each prompt, reply and test output"),
        "diff": Command("diff", "Show what a task, node or attempt changed"),
        "tap": Command("tap", "Print the messages on the bus as JSON Lines"),
        "ask": Command("ask", "Ask about a piece of work without disturbing it"),
    },
    "Steer it": {
        "approve": Command("approve", "Approve a plan, a proposal or an install"),
        "reject": Command("verbs", "Reject what awaits approval, with a reason"),
        "steer": Command("verbs", "Correct running work; the text stays in force for later attempts"),
        "answer": Command("verbs", "Answer the question of a blocked node"),
        "pause": Command("verbs", "Stop work and its clock, and keep its place"),
        "resume": Command("verbs", "Go on with paused work"),
        "cancel": Command("verbs", "End work; what was proved stays on the branch"),
        "retry": Command("verbs", "Try again with a new budget"),
    },
    "Take the result": {
        "apply": Command("apply", "Put a task's result into the working tree"),
        "pr": Command("pr", "Push a task's branch and open a pull request"),
        "verify": Command("verify", "Replay the proof of each commit on a branch"),
        "gate": Command("gate", "Run the syntax gate on any commits"),
    },
    "Read and remember": {
        "scout": Command("scout", "Print findings from feeds and pages"),
        "watch": Command("watch", "Follow feeds on behalf of a repository"),
        "memory": Command("memory", "List, show or forget what was learned"),
    },
    "Keep it running": {
        "up": Command("up", "Start the tiers"),
        "down": Command("down", "Stop the tiers; open tasks are kept"),
        "doctor": Command("doctor", "Check the machine, the model and the repository's tests, spending nothing"),
        "gc": Command("gc", "Free disk space"),
        "keys": Command("keys", "Manage the keys of a bus over tcp"),
        "web": Command("web", "Serve a live page on loopback"),
        "mcp": Command("mcp", "Serve these commands to an editor's agent over stdio"),
        "completion": Command("completion", "Print the completion script for a shell"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
