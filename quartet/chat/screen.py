"""The prompt, with events and the model's turns printed above it as they come."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from queue import Queue

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.patch_stdout import patch_stdout

from common.bus.journal import Journal
from common.home import Home
from common.messages.architect import ApprovalRequested, QuestionAsked, TaskEnded
from common.messages.calls import CallerMessage
from common.messages.envelope import Event
from common.state.task import Task
from quartet import completion, tasks
from quartet.chat import slash
from quartet.chat.conversation import Conversation
from quartet.cli import explained
from quartet.display import approval, story, summary, words
from quartet.follow import Follower
from quartet.terminal import Line, complain, is_terminal, show

_QUIT = ("/quit", "/exit")


class Screen:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._turns: Queue[str] = Queue()
        self._open: list[str] = []  # the states of the open tasks

    def run(self) -> None:
        threading.Thread(target=_guarded, args=[self._tell_events], daemon=True).start()
        if sys.stdin.isatty() and is_terminal(sys.stdout):
            self._converse()
            return
        for line in map(str.strip, sys.stdin):
            if line in _QUIT:
                return
            if line:
                _guarded(partial(self._act, line))

    def _converse(self) -> None:
        show([("Say what you want done, or ask about the work. /help lists the commands that need no model.", "dim")])
        threading.Thread(target=self._take_turns, daemon=True).start()
        completer = _Completer(self._conversation.home)
        session: PromptSession[str] = PromptSession(
            "> ", completer=completer, complete_while_typing=False, bottom_toolbar=self._toolbar, refresh_interval=0.5
        )
        with patch_stdout(raw=True), suppress(EOFError):
            while (line := _read(session)) not in _QUIT:
                # A verb must not wait behind a slow model.
                if line.startswith("/") and not line.startswith("/ask"):
                    _guarded(partial(self._act, line))
                elif line:
                    self._turns.put(line)
        if self._open:
            show(f"Still open: {words.count(len(self._open), 'task')}. `quartet status` shows more.")

    def _take_turns(self) -> None:
        while True:
            _guarded(partial(self._act, self._turns.get()))
            self._turns.task_done()

    def _act(self, line: str) -> None:
        if line.startswith("/"):
            slash.perform(self._conversation, line)
        elif isinstance(outcome := self._conversation.carry_out(self._conversation.decide(line)), str):
            show([("quartet: ", "cyan"), outcome])
        else:
            slash.started(outcome)

    def _toolbar(self) -> str:
        states = [f"{self._open.count(state)} {state}" for state in dict.fromkeys(self._open)] or ["no open tasks"]
        spent = f"chat: {words.count(self._conversation.tokens, 'token')}, {words.dollars(self._conversation.cost_usd)}"
        return " " + " | ".join([", ".join(states), spent, *(["thinking…"] if self._turns.unfinished_tasks else [])])

    def _tell_events(self) -> None:
        home = self._conversation.home
        with closing(Journal(home)) as journal:
            opened, head = journal.open_tasks(), journal.head()
            known = {task_id: tasks.load(journal, task_id, upto=head) for task_id in opened}
        with Follower(home, after=head) as follower:
            follower.board.tasks = known
            while True:
                self._open = [task.state for task in known.values()]
                for envelope in follower.next(1):
                    if envelope.address and envelope.address not in known and envelope.type != "Submitted":
                        with closing(Journal(home)) as journal:
                            known[envelope.address] = tasks.load(journal, envelope.address, upto=envelope.seq - 1)
                    event = follower.fold(envelope)
                    if task := known.get(envelope.address):
                        show(*_news(event, task))
                follower.board.forget_ended()


def _news(event: Event, task: Task) -> list[Line]:
    match event.body:
        case TaskEnded(reason=reason):
            taking = [f"/diff {task.id} shows it, and /apply {task.id} takes it"] if task.landed else []
            return [summary.headline(task), *([reason] if reason else []), *taking]
        case ApprovalRequested():
            return [*approval.request(task), f"/approve {task.id}, or /reject {task.id} REASON"]
        case QuestionAsked(node=node) if node in task.blocked:
            return [*approval.question(task.nodes[node]), f"/answer {node} TEXT"]
        case CallerMessage():
            return []
    line = story.line(event, task)
    return [[(task.id[:6], "dim"), *line]] if line else []


def _read(session: PromptSession[str]) -> str:
    try:
        return session.prompt().strip()
    except KeyboardInterrupt:
        if not session.default_buffer.text:
            raise EOFError from None
        return ""


def _guarded(action: Callable[[], None]) -> None:
    """A mistake, or a command's --help, does not end the conversation."""
    try:
        action()
    except SystemExit:
        pass
    except Exception as error:
        known = explained(error)
        complain(known.message, known.hint)


class _Completer(Completer):
    def __init__(self, home: Home) -> None:
        self._home = home

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor.split(" ")
        if not typed[0].startswith("/"):
            return
        found = {f"/{name}": "" for name in slash.NAMES if f"/{name}".startswith(typed[0])}
        if typed[1:]:
            found = completion.candidates(self._home, [typed[0][1:].replace("fork", "submit"), *typed[1:]])
        yield from (Completion(word, -len(typed[-1]), display_meta=about) for word, about in found.items())
