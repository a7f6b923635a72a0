import json
from contextlib import closing
from pathlib import Path

import pytest

from common.settings.scout import ScoutSettings
from scout import embeddings, store
from scout.dedup.index import DuplicateIndex
from scout.dedup.rule import Statement
from tests.support.web import rss

needs_model = pytest.mark.skipif(not embeddings.installed(), reason="needs the embeddings extra")


@pytest.fixture(scope="module", params=[False, pytest.param(True, marks=needs_model)], ids=["words", "embeddings"])
def merges(request):
    with closing(embeddings.Embedder(ScoutSettings(embeddings=request.param), pytest.fail)) as embedder:

        def merged(a, b):
            index = DuplicateIndex(store.connect(":memory:"), embedder.alike)
            index.place(Statement(a, a))
            return not index.place(Statement(b, b)).is_new

        yield merged


def test_the_shared_pairs(merges, shared):
    pairs = [json.loads(line) for line in (shared / "dedup_pairs.jsonl").read_text().splitlines()]
    merged = [pair for pair in pairs if merges(pair["a"], pair["b"])]
    assert [pair for pair in merged if not pair["duplicate"]] == []
    assert len(merged) >= 14


def test_f10_other_versions_ids_roles_tenses_and_qualifiers_never_merge(merges):
    lines = Path(__file__).with_name("pairs.txt").read_text().splitlines()[1:]
    merged = [line for line in lines if merges(*line[2:].split(" | ")) or merges(*line[2:].split(" | ")[::-1])]
    assert [line for line in merged if line[0] == "!"] == []
    assert len(merged) >= 0.7 * sum(line[0] == "=" for line in lines)


def test_a_merged_group_keeps_every_quote(serve, scout):
    site = serve({"/a": rss("Dropped support for Python 3.8."), "/b": rss("X", "Python 3.8 is no longer supported")})
    first, _ = scout(f"{site.url}/a", f"{site.url}/b").findings
    assert [(each.uri, each.quote) for each in first.duplicates] == [
        (f"{site.url}/1", "Python 3.8 is no longer supported")
    ]


def test_the_same_body_under_another_release_is_news(serve, scout):
    site = serve({"/": rss(("red 1.0", "Bug fixes."), ("red 1.1", "Bug fixes."), ("blue 1.1", "Bug fixes."))})
    assert len(scout(site.url).findings) == 3


@needs_model
def test_a_query_finds_meaning_with_no_word_in_common(serve, scout):
    site = serve({"/": rss("New icons for the toolbar", "Halved RAM consumption", "Translated the manual")})
    assert scout(site.url, query="memory usage", embeddings=True).findings[0].claim == "Halved RAM consumption"
