"""`quartet status` for a person: the whole system, or one task, node, attempt or search."""

import os
import time

from common import launch
from common.home import Home
from common.state.task import Attempt, Node, Search, Task
from common.state.views import attempt_detail, attempts_spent, state_of
from quartet import tasks
from quartet.display import approval, story, summary, words
from quartet.tasks import Target
from quartet.terminal import Line, Piece, one_line, table


def overview(home: Home, recent: int) -> list[Line]:
    listed = tasks.listed(home, recent)
    lines = _system(home, waiting=any(not task.ended for task in listed))
    if left_out := tasks.too_long(home, recent):
        lines += ["", f"Ended, and too long to list without --all: {', '.join(left_out)}"]
    if left_out and not listed:
        return lines
    if not listed:
        return [*lines, "", 'No tasks yet. Start one with: quartet run "GOAL" --accept "TEST COMMAND"']
    rows: list[list[Piece]] = [
        [(title, "bold") for title in ("TASK", "STATE", "NODES", "TOKENS", "COST", "REPO", "GOAL")]
    ]
    for task in listed:
        nodes = [node.state for node in task.nodes.values() if node.state != "superseded"]
        spent = f"{nodes.count('done')}/{len(nodes)}", f"{task.tokens:,}", words.dollars(task.cost_usd)
        repo = one_line(os.path.basename(task.spec.toolchain.repo), 20)
        rows.append([task.id, words.state(task.state), *spent, repo, one_line(task.spec.goal, 50)])
    needy: list[Line] = [
        [(f"Task {task.id} waits for you: quartet status {task.id}", "yellow")]
        for task in listed
        if task.approval or task.blocked
    ]
    return [*lines, "", *table(rows), *([""] if needy else []), *needy]


def _system(home: Home, *, waiting: bool) -> list[Line]:
    running = launch.processes(home)
    if not running:
        return ["The tiers are down." + (" `quartet up -d` goes on with the open tasks." if waiting else "")]
    lines: list[Line] = [[("up", "green"), "  ", ", ".join(f"{name} {each['pid']}" for name, each in running.items())]]
    lines += [
        [(text, "dim" if text.startswith(("signals:", "rules:")) else "yellow")] for text in launch.health_lines(home)
    ]
    if notice := tasks.admission_notice(home):
        lines.append([(notice, "yellow")])
    return lines


def detail(target: Target) -> list[Line]:
    task, handle = target
    if isinstance(handle, Task):
        return _task(task)
    lines: list[Line] = [[words.state(state_of(handle)), f"  {target.label} of task {task.id}"]]
    if isinstance(handle, Search):
        found = [each for each in task.findings.values() if each.search == handle.id]
        lines += _facts({"sources": ", ".join(handle.request.sources), "query": handle.request.query}, handle.steers)
        lines += [[(f"  {error}", "yellow")] for error in (handle.result.errors if handle.result else ())]
        return lines + [f"  {one_line(each.claim)}  {each.uri}" for each in found]
    assert target.node
    node = target.node
    lines += [["  ", piece] for piece in approval.details(task, node)]
    lines += _facts({"commit": node.commit, "reason": node.reason}, node.steers)
    attempts = [handle] if isinstance(handle, Attempt) else node.attempts
    lines += ["", *table([_attempt_row(task, attempt) for attempt in attempts], "  ")] if attempts else []
    return lines + (approval.question(node) + approval.commands(task) if node.question else [])


def _task(task: Task) -> list[Line]:
    spec, budget = task.spec, task.spec.budget
    caps = f"{words.count(budget.attempts, 'attempt')} a node, {words.count(budget.tokens, 'token')}"
    facts = {
        "goal": one_line(spec.goal, 300),
        "repo": spec.toolchain.repo,
        "branch": spec.branch,
        "accept": spec.accept,
        "model": spec.model.name,
        "caps": f"{caps}, {words.dollars(budget.cost_usd)}, {words.duration(budget.time_s)}",
        "started": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(task.submitted_at)),
        "reason": task.ended.reason if task.ended else "",
        "hint": task.ended.hint if task.ended else "",
    }
    lines = [summary.headline(task), *_facts(facts, task.steers)]
    rows = [_search_row(search) for search in task.searches.values()]
    for node in task.nodes.values():
        rows.append(_node_row(node))
        if node.latest and node.latest.state != "ended":
            rows.append(_attempt_row(task, node.latest))
    if rows and not (task.approval and task.approval.what == "plan"):
        lines += ["", *table(rows, "  ")]
    lines += summary.result(task) + approval.request(task)
    lines += [line for node in sorted(task.blocked) for line in approval.question(task.nodes[node])]
    return lines + approval.commands(task) + (summary.next_steps(task) if task.ended else [])


def _facts(facts: dict[str, str], steers: list[str]) -> list[Line]:
    pairs = [*facts.items(), *(("steer", one_line(text, 300)) for text in steers)]
    return table([[(label, "dim"), value] for label, value in pairs if value], "  ")


def _node_row(node: Node) -> list[Piece]:
    said = node.reason or (attempt_detail(node.latest) if node.latest and node.state != "done" else "")
    tries = words.count(attempts_spent(node), "attempt") + (f"; {one_line(said, 80)}" if said else "")
    return [node.id, one_line(node.plan.name, 40), words.state(state_of(node)), (tries, "dim")]


def _attempt_row(task: Task, attempt: Attempt) -> list[Piece]:
    outcome = f"{attempt.result.outcome}: {attempt_detail(attempt)}".removesuffix(": ") if attempt.result else ""
    number = story.name(task, attempt.id).rpartition(", ")[2]
    return [attempt.id, f"  {number}", words.state(state_of(attempt)), (one_line(outcome), "dim")]


def _search_row(search: Search) -> list[Piece]:
    about = words.some(search.request.sources, 2) or search.request.query
    return [search.id, "search", words.state(state_of(search)), (one_line(about), "dim")]
