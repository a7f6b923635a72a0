"""Stay with a task until it ends: show its progress, and put its approvals and questions to the person."""

import os
import select
import sys
import time
from typing import TYPE_CHECKING

from common import launch
from common.errors import QuartetError, Unavailable
from common.home import Home
from common.messages.calls import Streamed
from common.messages.envelope import Envelope
from common.state.task import Task
from common.state.views import state_of, task_json, task_reason
from quartet import control
from quartet.display import approval, story
from quartet.display.summary import summary
from quartet.follow import Follower
from quartet.tasks import Target, admission_notice
from quartet.terminal import Line, complain, is_terminal, note, show, show_json

if TYPE_CHECKING:
    from quartet.display.live import Footer

_TICK_S = 0.1
_CHECK_S = 1
_DOWN_PATIENCE_S = 10  # long enough for `quartet down; quartet up -d`
_BLOCKED_PATIENCE_S = 30  # with no terminal there may be nobody to answer, and a script must not hang
_TAIL_CHARS = 60
_STDIN = 0


def attend(home: Home, task_id: str, *, as_json: bool, quiet_past: bool = False, until: str = "") -> int:
    """Follow a task, or just the part of it that `until` names, then report. Returns the exit code."""
    with Follower(home, task_id, streams=True) as follower:
        attendant = _Attendant(home, task_id, follower)
        try:
            attendant.catch_up(quiet=quiet_past)
            attendant.follow(until or task_id)
        except Unavailable:
            if as_json:
                show_json(task_json(attendant.task))
            raise
        finally:
            attendant.hide_footer()
    return report(Target(attendant.task, attendant.task.find(until) or attendant.task), as_json=as_json)


def report(target: Target, *, as_json: bool) -> int:
    task, handle = target
    if as_json:
        show_json(task_json(task))
    if handle is not task:
        state = state_of(handle)
        if not as_json:
            show(f"{target.label}: {state}")
        return 0 if state == "done" else 1
    if not as_json:
        note("")
        show(*summary(task))
    if task.ended is None:
        complain(f"task {task.id} is blocked: {task_reason(task)}", f'`quartet answer {task.id} "TEXT"` lets it go on')
        return 1
    if task.ended.exit_code and task.state != "cancelled":
        hint = task.ended.hint or f"`quartet logs {task.id}` shows what was tried"
        complain(task.ended.reason or f"the task ended {task.state}", hint)
    return task.ended.exit_code


class _Attendant:
    def __init__(self, home: Home, task_id: str, follower: Follower) -> None:
        self._home, self._id, self._follower = home, task_id, follower
        self._footer: Footer | None = None
        self._streamed: dict[str, str] = {}
        self._shown: dict[str, object] = {}  # what each asker last put to the person
        self._notice = ""
        self._checked_at = self._drawn_at = time.monotonic()
        self._asking = ""  # the id of the task or node whose prompt is on the screen
        self._typing = sys.stdin is not None and sys.stdin.isatty() and is_terminal(sys.stderr) and _in_foreground()

    @property
    def task(self) -> Task:
        return self._follower.board.tasks[self._id]

    def catch_up(self, *, quiet: bool) -> None:
        while envelopes := self._follower.backlog():
            self._take(envelopes, quiet=quiet)

    def follow(self, handle_id: str) -> None:
        while not control.is_finished(Target(self.task, self.task.find(handle_id) or self.task)):
            self._ask()
            self._take(self._follower.next(_TICK_S, also=[_STDIN] if self._asking else []))
            if self._asking and select.select([_STDIN], [], [], 0)[0]:
                self._hear(sys.stdin.readline())
            now = time.monotonic()
            if self.task.state == "blocked" and self._no_answer_is_coming():
                return
            if now - self._checked_at > _CHECK_S and not self.task.ended:
                self._checked_at = now
                self._check_tiers()
            if now - self._drawn_at > _TICK_S:
                self._drawn_at = now
                self._draw()

    def _no_answer_is_coming(self) -> bool:
        if self._follower.down_for_s() > _CHECK_S:
            return True
        return not self._typing and time.time() - self.task.last_at > _BLOCKED_PATIENCE_S

    def _check_tiers(self) -> None:
        """A stall must never look like a hang."""
        launch.check(self._home)
        if (down_s := self._follower.down_for_s()) > _DOWN_PATIENCE_S:
            hint = "`quartet up -d` goes on with it"
            raise Unavailable(f"the tiers are down, and task {self._id} is still {self.task.state}", hint)
        notice = "the tiers are down" if down_s > _CHECK_S / 2 else admission_notice(self._home)
        if notice and notice != self._notice:
            self._print([[(f"waiting: {notice}", "yellow")]])
        self._notice = notice

    def hide_footer(self) -> None:
        if self._footer:
            self._footer.hide()

    def _take(self, envelopes: list[Envelope], *, quiet: bool = False) -> None:
        lines: list[Line] = []
        for event in map(self._follower.fold, envelopes):
            if isinstance(piece := event.body, Streamed):
                self._streamed[piece.call] = (self._streamed.get(piece.call, "") + piece.text)[-_TAIL_CHARS:]
            elif not quiet and (line := story.line(event, self.task)):
                lines.append(line)
        if lines and self._asking:
            lines.insert(0, "")
            self._asking = ""  # its prompt is shown again below these lines, if it still stands
        self._print(lines)

    def _print(self, lines: list[Line]) -> None:
        if self._footer and lines:
            self._footer.print(lines)
        else:
            note(*lines)

    def _draw(self) -> None:
        if self._asking or not is_terminal(sys.stderr):
            return
        if self._footer is None:
            from quartet.display.live import Footer

            self._footer = Footer()
        self._footer.draw(self.task, self._streamed, self._notice)

    def _ask(self) -> None:
        """Show what the task newly waits for. Work goes on meanwhile, and the answer may come from elsewhere."""
        task = self.task
        waiting: dict[str, object] = {task.id: task.approval} if task.approval else {}
        waiting |= {node: task.nodes[node].question for node in sorted(task.blocked)}
        self._shown = {asker: asked for asker, asked in self._shown.items() if waiting.get(asker) is asked}
        for asker in list(waiting)[: 1 if self._typing else None]:
            if asker not in self._shown:
                self._shown[asker] = waiting[asker]
                self._print(approval.request(task) if asker == task.id else approval.question(task.nodes[asker]))
                if not self._typing:
                    self._print([*approval.commands(task), ""])
            if self._typing and self._asking != asker:
                self._prompt(asker)

    def _prompt(self, asker: str) -> None:
        import termios

        self.hide_footer()
        self._asking = asker
        editable = ", e to edit" if self.task.approval and self.task.approval.what == "plan" else ""
        question = f"Approve? y for yes{editable}, or n and a reason: " if asker == self._id else "Your answer: "
        if asker == self._id:
            termios.tcflush(_STDIN, termios.TCIFLUSH)  # what was typed before the request was shown approves nothing
        sys.stderr.write(f"\n{question}")
        sys.stderr.flush()

    def _hear(self, typed: str) -> None:
        task, asker, self._asking = self.task, self._asking, ""
        word, _, rest = typed.strip().partition(" ")
        word = word.lower().rstrip(",.:")
        try:
            if not typed:
                self._typing = False
                self._print(approval.commands(task))
            elif asker != task.id:
                control.send(self._home, Target(task, task.nodes[asker]), "answer", typed)
            elif word in ("y", "yes") and not rest:
                control.send(self._home, Target(task, task), "approve")
            elif word in ("n", "no"):
                control.send(self._home, Target(task, task), "reject", rest)
            elif word in ("e", "edit"):
                from quartet.plan_file import edit_plan

                control.send(self._home, Target(task, task), "approve", plan=edit_plan(self._home, task))
        except QuartetError as error:
            complain(error.message, error.hint)
        self.catch_up(quiet=False)


def _in_foreground() -> bool:
    """A background job that read the terminal would be stopped."""
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return False
