"""The page in headless Chromium."""

import json
import re

import pytest

from common.messages.architect import ApprovalRequested, AttemptGranted, NodeClosed, Planned, QuestionAsked, TaskNode
from common.messages.scout import Finding
from tests.support.crew import until
from tests.support.model_server import Say
from tests.support.repos import ACCEPT, BROKEN, FIX, whole
from tests.web.records import record, submitted

expect = pytest.importorskip("playwright.sync_api").expect

HTML = '<img src=x onerror="window.ran=1"><b>bold</b>'
PLAN = {"nodes": [{"id": "triple", "spec": "Add triple(x) to calc.", "files": ["calc.py"]}]}
TEST = {"tests/test_triple.py": "import calc\n\n\ndef test_triple():\n    assert calc.triple(2) == 6\n"}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def expect_state(page, state):
    expect(page.locator(".about .badge")).to_have_text(state)


def tab(page, name, within=".bar"):
    page.locator(within).get_by_role("tab", name=name).click()


def test_a_task_is_submitted_approved_and_steered_and_seen_to_end(own_crew, model, repo, serve, page):
    def script(prompt):
        if "You plan a change" in prompt:
            return json.dumps(PLAN)
        if "Write only tests" in prompt:
            return whole(TEST)
        return (
            whole({"calc.py": BROKEN + "\n\ndef triple(x):\n    return 3 * x\n"})
            if "thrice" in prompt
            else Say(hang=True)
        )

    model.script = script
    page.goto(serve(own_crew, cwd=repo.path))
    button(page, "Submit").click()
    expect(page.get_by_role("alert").filter(has_text="there is no goal")).to_be_visible()
    page.get_by_label("Goal").fill(f"Multiply by three. {HTML}")
    page.get_by_text("More options").click()
    page.get_by_label("--model", exact=True).fill("openai/scripted")
    page.get_by_label("--api-base").fill(model.url)
    button(page, "Submit").click()

    expect(page.locator(".callout pre")).to_contain_text("assert calc.triple(2) == 6")
    expect(page.locator("h1")).to_have_text(f"Multiply by three. {HTML}")
    asked = len(model.prompts)
    button(page, "Approve").click()
    until(lambda: len(model.prompts) > asked)
    page.get_by_label("Correct the whole task").fill("Take it thrice.")
    button(page, "Steer").click()

    expect_state(page, "done")
    expect(page.locator(".inspector .added").filter(has_text="return 3 * x")).to_be_visible()
    tab(page, "Prompt", ".inspector")
    expect(page.locator(".inspector .prose").filter(has_text="Take it thrice.").first).to_be_visible()
    tab(page, "Proof", ".inspector")
    expect(page.locator(".inspector .proof")).to_contain_text("1 test written by a model went from red to green")
    tab(page, "Diff")
    expect(page.locator(".block summary code:visible")).to_have_text(["calc.py", "tests/test_triple.py"])
    [task] = own_crew.status()["tasks"]
    expect(page.locator(".tile").nth(1)).to_contain_text(f"{task['tokens']:,}")
    assert len(repo.commits_on(task["branch"])) == 1

    page.locator("#system").click()
    expect(page.get_by_role("img", name="Memory available").locator(".curve")).to_have_attribute("d", re.compile(r"\d"))
    until(lambda: not own_crew.status()["processes"])  # the page does not keep the tiers that it started


def test_a_task_is_paused_resumed_cancelled_retried_and_answered(crew, model, repo, serve, page):
    model.script = Say(hang=True)
    task = crew.submit(repo, accept=ACCEPT)
    page.goto(f"{serve(crew)}#{task}")
    header = page.locator(".view > header")
    expect_state(page, "running")
    page.get_by_label("Correct the whole task").fill("half written")
    for verb, state in (("Pause", "paused"), ("Resume", "running"), ("Cancel", "cancelled")):
        button(header, verb).click()
        expect_state(page, state)
        if state != "cancelled":
            expect(page.get_by_label("Correct the whole task")).to_have_value("half written")
    model.script = lambda prompt: FIX if "The sum." in prompt else "BLOCKED: which operation is meant?"
    button(header, "Retry").click()
    expect(page.locator(".callout.waiting")).to_contain_text("which operation is meant?")
    page.get_by_label("Your answer").fill("The sum.")
    button(page, "Answer").click()
    expect_state(page, "done")


def test_model_and_feed_text_stays_text_and_only_web_links_are_links(own_crew, repo, serve, page):
    task = submitted(own_crew, repo, f"{HTML}\n</p><script>window.ran=1</script>")
    uris = [
        "https://example.org/a?b=<c>",
        "javascript:window.ran=1",
        "data:text/html,x",
        "file:///notes",
        " java\nscript:1",
    ]
    record(
        own_crew,
        *(
            Finding(task=task, claim=HTML, uri=uri, quote=f"{HTML}\u202e", retrieved_at=HTML, sha256=uri)
            for uri in uris
        ),
        TaskNode(task=task, id="n1", name=HTML, spec=HTML + "x" * 500, acceptance_cmd=HTML),
        Planned(task=task),
        QuestionAsked(task=task, node="n1", text=HTML),
        ApprovalRequested(task=task, what="install", text=HTML),
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(serve(own_crew))
    for selector in ("h1", ".task .goal", ".node strong", ".callout pre", ".callout .spec", ".inspector .spec"):
        expect(page.locator(selector)).to_contain_text(HTML)
    for name in ("Plan", "Activity", "Findings"):
        tab(page, name)
        assert page.locator("main img, main b, main script, nav img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("blockquote").first).to_have_text(f"{HTML}<U+202E>")
    assert [link.get_attribute("href") for link in page.locator("main a").all()] == uris[:1]
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("parent", [lambda at: (at - 1) // 4, lambda at: at - 1], ids=["tree", "chain"])
def test_any_of_a_thousand_nodes_can_be_found_and_an_update_touches_only_its_own(own_crew, repo, serve, page, parent):
    task = submitted(own_crew, repo)
    nodes = [
        TaskNode(task=task, id=f"n{at:04}", name=f"step-{at}", spec=f"Job {at}.", acceptance_cmd="true", deps=deps)
        for at in range(1000)
        for deps in [(f"n{parent(at):04}",) if at else ()]
    ]
    record(own_crew, *nodes, Planned(task=task), AttemptGranted(task=task, attempt="a1", node="n0000", base="0"))
    page.goto(serve(own_crew))
    expect(page.locator(".node")).to_have_count(1000)
    assert page.evaluate("new Set([...document.querySelectorAll('.node')].map(e => e.style.cssText)).size") == 1000

    page.get_by_label("Find a node").fill("step-999")
    page.keyboard.press("Enter")
    expect(page.locator(".inspector .spec")).to_have_text("Job 999.")
    chosen = page.locator('.node[aria-pressed="true"]')
    page.locator(".viewport").scroll_into_view_if_needed()
    expect(chosen).to_be_in_viewport()

    page.evaluate("""() => {
        window.touched = new Set();
        new MutationObserver((changes) => changes.forEach((each) => touched.add(each.target)))
            .observe(document.querySelector(".canvas"), {subtree: true, childList: true, attributes: true});
    }""")
    record(own_crew, NodeClosed(task=task, node="n0999", state="failed", reason="no luck"))
    expect(chosen).to_have_attribute("data-state", "failed")
    expect(chosen).to_be_in_viewport()
    assert page.evaluate("touched.size") == 1
