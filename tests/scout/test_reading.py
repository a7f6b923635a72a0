import json
from urllib.parse import urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from common.bus.blobs import Blobs
from common.model.tokens import count_tokens
from common.quotes import checksum, quote_problem
from scout.addresses import SourceError
from scout.formats.detect import read_document
from scout.passages import passages
from tests.support.web import Reply, rss

CHANGELOG = """# Changelog

## 2.0
### Removed
- `fetch_all()`

### Fixed
- A crash on empty input, café.
```
# not a heading
```
"""


@pytest.fixture
def read(serve, scout):
    def findings(body, **options):
        result = scout(serve({"/dir/feed": body}).url + "/dir/feed", **options)
        assert result.errors == []
        return result.findings

    return findings


def test_every_shared_feed_gives_its_entries_title_and_link(serve, scout, shared, home):
    expected = json.loads((shared / "expected.json").read_text())
    site = serve({f"/{name}": (shared / name).read_bytes() for name in expected})
    assert len(expected) == 28
    for name, wanted in expected.items():
        findings = scout(url := f"{site.url}/{name}").findings
        assert len(findings) == wanted["entries"], name
        assert findings[0].claim == wanted["first_title"] or wanted["first_title"] is None
        assert findings[0].uri == urljoin(url, wanted["first_link"])
        assert not any(quote_problem(finding, Blobs(home)) for finding in findings)


def test_every_quote_from_the_shared_pages_is_found_again(read, shared, home):
    pages = sorted(shared.glob("*.html"))
    assert len(pages) == 8
    for page in pages:
        findings = read(page.read_bytes())
        assert len(findings) > 10
        assert not any(quote_problem(finding, Blobs(home)) for finding in findings)


def test_a_forged_quote_or_a_changed_source_fails_the_check(read, home):
    [finding], blobs = read(rss(("1.0", "True words."))), Blobs(home)
    assert "sha256" in quote_problem(replace(finding, quote="Other words."), blobs)
    assert "not in" in quote_problem(replace(finding, quote="Other", sha256=checksum("Other")), blobs)
    blobs.path(finding.text).write_text("True words. And more.")
    assert "damaged" in quote_problem(finding, blobs)


def test_f4_utf8_without_a_type_and_control_characters(read):
    findings = read(rss(("Café", "naïve — ✓"), ("Bell\x07", "\x1b[31mred\x7f Vec&lt;T&gt; &#27;x\u202e"), "Last"))
    assert [(each.claim, each.quote) for each in findings] == [
        ("Café", "naïve — ✓"),
        ("Bell", "red Vec<T> x"),
        ("Last", "Last"),
    ]
    assert read("<html><p>naïve — ✓</p>")[0].quote == "naïve — ✓"


def test_f5_links_are_absolute(read):
    findings = read("""<feed xmlns="http://www.w3.org/2005/Atom">
        <entry xml:base="https://example.org/notes/"><title>A1</title><link href="a.html"/></entry>
        <entry><title>B2</title><link rel="enclosure" href="x.mp3"/><link href="../b"/></entry>
        <entry><title>C3</title><id>tag:example.org,2020:c</id></entry>
        <entry xml:base="/deep/"><title>D4</title><link href="d"/></entry>
        <entry><title>E5</title><link href="javascript:alert(1)"/></entry></feed>""")
    feed = findings[0].source
    assert [each.uri for each in findings] == [
        *("https://example.org/notes/a.html", urljoin(feed, "/b"), feed, urljoin(feed, "/deep/d"), feed)
    ]
    items = (
        "<item><title>A1</title><guid>42</guid></item><item><title>B2</title><guid>http://example.org/b</guid></item>"
    )
    first, second = read(f"<rss><channel>{items}</channel></rss>")
    assert (first.uri, second.uri) == (first.source, "http://example.org/b")


@pytest.mark.parametrize("name", ["Vec<T>", "Map<K, V>", "Option<A>", "List<object>", "Box<dyn Error>", "a < b && c"])
def test_f6_angle_brackets_survive_however_often_they_were_escaped(read, name):
    twice = name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    [finding] = read(rss((f"Add {name}", f"<p>{name} and <code>{twice}</code></p>")))
    assert (finding.claim, finding.quote) == (f"Add {name}", f"{name} and {name}")


def test_f6_bullets_in_spans_survive(read):
    bullets = "<ul><li><span>One <code>Vec&lt;T&gt;</code></span></li><li><span>Two</span></li></ul>"
    assert read(rss(("1.0", bullets)))[0].quote == "One Vec<T>\nTwo"
    assert read(f"<html><nav>Menu</nav><script>x()</script>{bullets}")[0].quote == "One Vec<T>\nTwo"


def test_f9_a_body_that_is_a_path_opens_no_file(read, tmp_path):
    (path := tmp_path / "secret.xml").write_text(rss("Secret"))
    [finding] = read(Reply(str(path), headers={"Content-Type": "application/rss+xml"}))
    assert finding.quote == str(path)


def test_f9_a_page_leads_to_its_feed_or_is_read_itself(serve, scout):
    head = '<html><head><title>Blog</title><link rel="alternate" type="application/rss+xml" href="{}"></head>'
    site = serve({"/a": head.format("/feed") + "Hello", "/b": head.format("/gone") + "Hello", "/feed": rss("Post")})
    assert [finding.quote for finding in scout(f"{site.url}/a").findings] == ["Post"]
    assert [finding.quote for finding in scout(f"{site.url}/b").findings] == ["Hello"]


def test_opml_is_read_in_its_own_order(serve, scout):
    outlines = '<outline text="Q&A"><outline xmlUrl="/slow?a&b"/></outline><outline xmlUrl="/fast"/>'
    site = serve(
        {"/": f"<opml><body>{outlines}</body></opml>", "/slow": Reply(rss("A1"), delay_s=0.1), "/fast": rss("B2")}
    )
    assert [finding.claim for finding in scout(site.url).findings] == ["A1", "B2"]


def test_a_forges_list_of_releases_is_a_feed(read):
    releases = [{"tag_name": "v2", "name": None, "html_url": "https://example.org/v2", "body": "## Gone\r\n- `a()`"}]
    [finding] = read(Reply(json.dumps(releases), headers={"Content-Type": "application/json"}))
    assert (finding.claim, finding.uri, finding.quote) == ("v2", "https://example.org/v2", "## Gone\n- `a()`")


def test_json_ld_holds_the_text_of_a_page_that_scripts_render(read):
    data = json.dumps({"@context": "https://schema.org", "@graph": [{"headline": "2.0", "articleBody": "It is out."}]})
    for body in (data, f'<html><script type="application/ld+json">{data}</script><div id="app"></div>'):
        assert [(finding.claim, finding.quote) for finding in read(body)] == [("2.0", "It is out.")]


@pytest.mark.parametrize("text", [CHANGELOG, rss(("Café", "naïve")), '{"version": "1", "items": [{"title": "Café"}]}'])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, text, encoding):
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert [finding.quote for finding in read(saved)] == [finding.quote for finding in read(text)]


def test_a_changelog_is_split_at_its_headings(read):
    assert [(finding.section, finding.quote.split("\n")[-1]) for finding in read(CHANGELOG)] == [
        ("Changelog > 2.0 > Removed", "- `fetch_all()`"),
        ("Changelog > 2.0 > Fixed", "```"),
    ]
    assert read("2.0\n===\n\nGone\n~~~~\n\n* a\n\n1.0\n===\n* b")[0].section == "2.0 > Gone"


def test_a_query_ranks_passages_within_the_budget(read):
    filler = [(f"1.{n}", f"Tidied the parser, part {n}.") for n in range(50)]
    feed = rss(*filler, ("2.0", "The parser no longer follows redirects."), ("3.0", "Unrelated."))
    findings = read(feed, query="does the parser follow a redirect?", context_tokens=300)
    assert findings[0].claim == "2.0"
    assert 1 < len(findings) < 50
    assert sum(count_tokens(finding.quote) for finding in findings) <= 300


PIECES = [
    "<p>",
    "</p>",
    "<pre>",
    "<h2>",
    "</h2>",
    "<T>",
    "&#27;",
    "&lt;",
    "\x1b",
    "\n",
    "# ",
    "- ",
    "```",
    "é",
    "word " * 90,
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.sampled_from(["text", "page", "feed"]))
def test_any_passage_is_a_clean_slice_of_its_document(text, kind):
    body = {"text": text, "page": f"<html>{text}", "feed": rss((text, text))}[kind]
    try:
        document = read_document("http://example.org/", "", body.encode())
    except SourceError:
        return
    for passage in passages(document):
        assert passage.quote in document.text()
        assert "\x1b" not in passage.quote + passage.claim
