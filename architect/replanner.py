"""Turns an impasse into a subgoal, by one decision of the Architect's model. What was proved stays."""

import textwrap
import tomllib
from pathlib import Path

from msgspec.structs import replace

from architect import briefing, impasse, nodes
from architect.asking import Asker, Refused, objects_in, text_of, texts_of, wording
from architect.planner import Table, checked_nodes, node_tables
from architect.work import Work
from common.bus.blobs import Blobs
from common.calls import BudgetSpent
from common.code.index import CodeIndex
from common.config import load_config
from common.context.packer import Item
from common.errors import SetupError
from common.git import git
from common.home import Home
from common.messages.architect import NodeReopened, QuestionAsked, Step, TaskNode
from common.messages.person import PlannedNode
from common.plan import validate
from common.runs import Failure
from common.state.board import Board
from common.state.task import Node, Task

MAX_PARTS = 4
_TESTS_LISTED = 60
_REASON_CHARS = 200


class Replanner:
    def __init__(self, home: Home, task: Task, node: Node) -> None:
        self._task, self._node, self._blobs = task, node, Blobs(home)
        self.index = CodeIndex.at_commit(Path(task.spec.toolchain.repo), task.tip)
        self._tests = self._failing_tests()[:_TESTS_LISTED]
        # New tests need approval, which a task that came with its own tests was promised not to need.
        may_draft = node.plan.kind == "change" and (node.plan.by_model or task.spec.yes)
        offered = {
            "advise": True,
            "split_tests": len(self._tests) > 1,
            "split_steps": len(self._tests) <= 1 and may_draft,
            "rewrite_test": bool(node.drafted) and node.reopened.count("test") < impasse.MAX_REDRAFTS,
            "read": bool(task.spec.sources or load_config(home).scout.searxng),
            "ask": not task.spec.yes,
            "give_up": impasse.at_impasse(node),
        }
        self.choices = [choice for choice, allowed in offered.items() if allowed]

    def evidence(self) -> list[Item]:
        node = self._node
        tried = [f"{place}. {impasse.detail_of(attempt)}" for place, attempt in enumerate(node.attempts, 1)]
        items = [
            Item("The stuck node", node.plan.spec, "assumed" if node.plan.by_model else "verified", required=True),
            *(Item("The user added", text, "verified", required=True) for text in node.steers),
            Item(f"How each attempt at `{node.plan.acceptance_cmd}` ended", "\n".join(tried), "verified", relevance=3),
        ]
        if "split_tests" in self.choices:
            numbered = "\n".join(f"{number}. {test}" for number, test in enumerate(self._tests, 1))
            items.append(Item("Its failing tests", numbered, "verified", required=True))
        tested = [attempt for attempt in node.attempts if attempt.result and attempt.result.candidate]
        if tested and (result := tested[-1].result):
            span = (tested[-1].grant.base, result.candidate)
            edit = git(self._task.spec.toolchain.repo, "diff", "--no-ext-diff", "--no-textconv", "--no-color", *span)
            items.append(Item("The last edit", edit, "assumed", required=True))
            items.append(Item("Why it failed", self._blobs.text(result.feedback), "verified", required=True))
        return items

    def read(self, reply: str) -> list[Step]:
        task, node = self._task, self._node
        answer = next((each for each in objects_in(reply)[::-1] if "action" in each), None)
        if answer is None:
            return _without_a_plan(task, node, "no progress")
        action, text = text_of(answer["action"]), text_of(answer.get("text"))
        if action == "split" and {"split_tests", "split_steps"} & {*self.choices}:
            return self._split(node_tables(reply))
        if action not in self.choices or action.startswith("split") or not text:
            raise SetupError(f"{action!r} is not an action with a text", "use one of the forms given")
        steps: dict[str, Step] = {
            "advise": NodeReopened(task=task.id, node=node.id, cause="advice", advice=text),
            "rewrite_test": NodeReopened(task=task.id, node=node.id, cause="test", advice=text),
            "read": impasse.search_for(task, node, text),
            "ask": QuestionAsked(task=task.id, node=node.id, text=text),
            "give_up": impasse.give_up(
                task, node, f"the Architect's model gave up ({textwrap.shorten(text, _REASON_CHARS)})"
            ),
        }
        return [steps[action]]

    def _split(self, tables: list[Table]) -> list[Step]:
        """The node stays, behind its parts, so that its own acceptance still has the last word."""
        task, parent = self._task, self._node.plan
        if len(tables) > MAX_PARTS:
            raise SetupError(f"the split has {len(tables)} nodes", f"use at most {MAX_PARTS}")
        prefix = f"{parent.name[:40]}/{task.round}/" if task.round else f"{parent.name[:40]}/"
        for place, table in enumerate(tables, 1):
            table["id"] = prefix + (text_of(table.get("id")) or str(place))
            table["deps"] = [prefix + dep for dep in texts_of(table.get("deps"))]
            table["kind"] = "change"
        by_tests = "split_tests" in self.choices
        found = self._by_tests(tables) if by_tests else checked_nodes(task, self.index, tables, MAX_PARTS)
        if taken := next((part for part in found if part.id in task.nodes), None):
            raise SetupError(f"node {taken.name!r}: the id is in use", "give it another")
        # A part may do no more than the whole was allowed to.
        limits = {"files": parent.files, "test_changes": parent.test_changes, "retires": parent.retires}
        parts = [replace(part, deps=(*parent.deps, *part.deps), parent=parent.id, **limits) for part in found]
        revised = replace(parent, deps=(*parent.deps, *(part.id for part in parts)))
        return [*parts, revised, NodeReopened(task=task.id, node=parent.id, cause="advice")]

    def _by_tests(self, tables: list[Table]) -> list[TaskNode]:
        free = {str(number): test for number, test in enumerate(self._tests, 1)}
        planned, shares = [], []
        for table in tables:
            numbers = texts_of(table.get("tests"))
            if not numbers or not free.keys() >= set(numbers):
                raise SetupError(f"node {table['id']!r}: `tests` is wrong", "give each node some numbers of its own")
            shares.append(tuple(map(free.pop, numbers)))
            command = self._node.plan.acceptance_cmd
            planned.append(PlannedNode(table["id"], text_of(table.get("spec")), command, tuple(table["deps"])))
        validate(planned)
        parts = zip(nodes.from_plan(self._task, planned), shares, strict=True)
        return [replace(part, spec=nodes.with_goal(self._task, part.spec), tests=share) for part, share in parts]

    def _failing_tests(self) -> list[str]:
        task, plan = self._task, self._node.plan
        if plan.tests or not task.survey or plan.acceptance_cmd != task.spec.accept:
            return list(plan.tests)
        proved = {test for commit in task.landed for test in commit.proof.tests}
        failures = self._blobs.json(task.survey.failures, list[Failure]) or []
        return [failure.test for failure in failures if failure.test not in proved]


def replan(home: Home, board: Board, work: Work) -> list[Step]:
    task = board.tasks[work.task]
    node = task.nodes[work.node]
    asker, replanner = Asker(home, task, work), Replanner(home, task, node)
    forms = tomllib.loads(wording("choices.toml", most=MAX_PARTS))
    rules = wording("replan.md", choices="\n\n".join(forms[choice] for choice in replanner.choices))
    about = " ".join((node.plan.spec, *node.plan.files, *node.plan.symbols))
    items = [
        *briefing.repository(replanner.index, about, asker.room_tokens // 2, with_code=not asker.small),
        *briefing.background(board, task),
        *replanner.evidence(),
    ]
    try:
        return asker.ask(rules, items, replanner.read, '{"action": "', repairs=1)
    except BudgetSpent as spent:
        return [impasse.give_up(task, node, spent.message)]
    except Refused as refusal:
        return _without_a_plan(task, node, f"no progress, and the new plan was refused ({refusal.message})")


def _without_a_plan(task: Task, node: Node, why: str) -> list[Step]:
    if impasse.at_impasse(node):
        return [impasse.give_up(task, node, why)]
    return [NodeReopened(task=task.id, node=node.id, cause="advice")]
