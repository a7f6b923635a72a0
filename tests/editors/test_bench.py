"""The bench's own parts, with no download: a figure is only as honest as its meter and its table."""

from xml.etree import ElementTree

import httpx

from bench.solve import report
from bench.solve.meter import Meter
from bench.solve.report import Result
from common.model.client import complete
from common.model.types import ModelSpec, Prompt, Turn


def test_the_meter_caps_replies_counts_what_the_server_reports_and_passes_on_nothing_else(model):
    with Meter(ModelSpec("openai/scripted", model.url), reply_tokens=100) as meter:
        reply = complete(meter.spec, Prompt((Turn("user", "Fix it."),), reply_tokens=5000))
        spent = meter.take()
        assert httpx.post(f"{meter.url}/api/delete", trust_env=False).status_code == 404
    assert [request["max_tokens"] for request in model.requests] == [100]
    assert (spent.calls, spent.prompt_tokens, spent.reply_tokens) == (1, reply.prompt_tokens, reply.reply_tokens)


def test_the_table_tells_a_false_done_from_a_refuted_one_and_counts_only_shared_tasks():
    outcomes = {"a": (True, True, True), "b": (True, True, False), "c": (True, False, False), "d": (True, True, True)}
    results = [Result("s", task, "aider", *outcome, 9, 1, 70, 30) for task, outcome in outcomes.items()]
    results += [Result("s", task, "bare", False, False, False, 9, 2, 5, 5) for task in "abc"]
    assert report.table(results).split("\n")[2:] == [
        "| s | aider | 4 | 2 | 4 | 1 | 1 | 200 | 4 |",
        "| s | aider | 3 | 1 | 3 | 1 | 1 | 300 | 3 |",
        "| s | bare | 3 | 0 | 0 | 0 | 0 | none in 30 | 6 |",
    ]
    assert "aider 1" in "".join(ElementTree.fromstring(report.plot(results, 180)).itertext())
