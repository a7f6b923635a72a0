"""A task's plan as a file that a person can edit."""

import os
import shlex
import subprocess

from common.errors import SetupError
from common.home import Home
from common.messages.person import PlannedNode
from common.plan import plan_toml, read_plan, validate
from common.state.editing import editable_plan
from common.state.task import Task


def plan_text(task: Task) -> str:
    return plan_toml(editable_plan(task))


def edit_plan(home: Home, task: Task) -> tuple[PlannedNode, ...]:
    """Open the plan in the person's editor. A file with a mistake is kept, and opened again next time."""
    path = home.folder("plans") / f"{task.id}.toml"
    if not path.exists():
        path.write_text(plan_text(task), "utf-8")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if status := subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True, check=False).returncode:
        raise SetupError(f"`{editor}` exited with {status}, so nothing was approved", "set EDITOR, or use --plan FILE")
    plan = read_plan(path)
    validate(plan, task.spec.toolchain.repo, task.tip, task.findings)
    path.unlink()
    return plan
