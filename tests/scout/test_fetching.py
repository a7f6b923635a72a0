import gzip
import json
import socket
from itertools import pairwise

import pytest

from common.errors import SetupError
from scout.addresses import is_public
from scout.hosts import DEFAULT_HOLD_S, retry_after_s
from tests.support.web import Reply, rss

GOOD = rss("Good news")


def claims(result):
    return [finding.claim for finding in result.findings]


def moved(location):
    return Reply(status=302, headers={"Location": location})


def test_f1_a_drip_and_a_gzip_bomb_are_cut_off_and_the_others_go_on(serve, scout):
    bomb = Reply(gzip.compress(b" " * 5_000_000), headers={"Content-Encoding": "gzip"})
    zipped = Reply(gzip.compress(GOOD.encode()), headers={"Content-Encoding": "gzip"})
    urls = [serve({"/": reply}).url for reply in (Reply(GOOD * 10, drip_s=0.5), bomb, zipped)]
    result = scout(*urls, fetch_deadline_s=2, max_response_bytes=100_000)
    assert claims(result) == ["Good news"]
    assert set(result.errors) == {
        f"{urls[0]}: not read within 2 s (scout.fetch_deadline_s)",
        f"{urls[1]}: larger than the cap of 100,000 bytes (scout.max_response_bytes)",
    }


def test_f2_the_latest_etag_is_sent_and_a_stale_one_hides_nothing(serve, scout):
    site = serve()
    for reply, expected in [
        (Reply(GOOD, headers={"ETag": '"1"'}), ["Good news"]),
        (Reply(GOOD, headers={"ETag": '"2"'}), ["Good news"]),
        (Reply(rss("Later", "Good news"), headers={"ETag": '"2"'}), ["Later", "Good news"]),
        (Reply(status=304), ["Later", "Good news"]),
    ]:
        site.routes["/"] = reply
        assert claims(scout(site.url)) == expected
    assert [hit.headers.get("if-none-match") for hit in site.pages] == [None, '"1"', '"2"', '"2"']


def test_f3_one_429_holds_the_whole_host_on_every_egress_and_in_the_next_search(serve, scout):
    routes = {f"/{n}": GOOD for n in range(5)} | {"/0": Reply(status=429, headers={"Retry-After": 3600})}
    proxies = [serve(routes), serve(routes)]
    urls = [f"http://feeds.test/{n}" for n in range(5)]
    for _ in range(2):
        result = scout(*urls, proxies=tuple(proxy.url for proxy in proxies))
        assert len(result.errors) == 5
    assert [hit.target for proxy in proxies for hit in proxy.pages] == urls[:1]


def test_a_spent_api_quota_holds_the_host_too(serve, scout):
    spent = Reply(status=403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 99_999_999_999})
    site = serve({"/a": spent, "/b": GOOD})
    assert len(scout(f"{site.url}/a", f"{site.url}/b").errors) == 2
    assert len(site.pages) == 1


def test_f3_a_short_retry_after_is_waited_out(serve, scout):
    site = serve({f"/{n}": rss(f"Version {n}") for n in range(5)})
    site.routes["/0"] = lambda _: Reply(status=429, headers={"Retry-After": 1}) if len(site.pages) == 1 else GOOD
    result = scout(*(f"{site.url}/{n}" for n in range(5)))
    assert (len(result.findings), result.errors) == (5, [])
    assert all(hit.time >= site.pages[0].time + 1 for hit in site.pages[1:])


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("Thu, 01 Jan 1970 00:02:00 GMT", 20), ("soon", DEFAULT_HOLD_S)]
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert retry_after_s(header, now=100) == seconds


def test_f8_a_private_address_that_the_user_did_not_name_is_never_dialled(serve, scout):
    secret = serve({"/": GOOD})
    inside = f"http://other.test:{secret.server_port}/"
    site = serve({"/a": moved(inside), "/b": f'<opml><outline xmlUrl="{secret.url}/"/></opml>'})
    result = scout(f"{site.url}/a", f"{site.url}/b", links=[inside])
    assert secret.hits == result.findings == []
    assert [("private address" in error) for error in result.errors] == [True] * 3


def test_f8_the_check_holds_behind_a_proxy_and_for_robots_txt(serve, scout):
    proxy = serve({"/a": moved("http://other.test/secret")})
    assert "private address" in scout("http://feeds.test/a", proxies=(proxy.url,)).errors[0]
    assert not any("other.test" in hit.target for hit in proxy.hits)
    secret = serve()
    assert "private address" in scout(serve({"/robots.txt": moved(secret.url)}).url).errors[0]
    assert secret.hits == []


def test_f8_the_users_own_intranet_and_proxy_work(serve, scout, monkeypatch):
    site = serve({"/old": moved("/new"), "/new": GOOD})
    assert claims(scout(f"http://intranet.test:{site.server_port}/old")) == ["Good news"]
    assert site.pages[-1].headers["host"] == f"intranet.test:{site.server_port}"
    monkeypatch.setenv("http_proxy", site.url)
    assert claims(scout("http://only-the-proxy-knows.test/old")) == ["Good news"]


def test_every_spelling_of_a_private_address_is_private():
    private = ["10.0.0.1", "100.64.0.1", "169.254.1.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1", "fd00::1", "fec0::1"]
    assert not any(map(is_public, [*private, "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"]))
    assert all(map(is_public, ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"]))


def test_a_local_file_is_read_only_when_the_user_names_it(serve, scout, tmp_path):
    (notes := tmp_path / "my notes.md").write_text("# Notes\nPrivate words.")
    site = serve({"/a": moved(notes.as_uri()), "/b": f'<opml><outline xmlUrl="{notes.as_uri()}"/></opml>'})
    result = scout(f"{site.url}/a", f"{site.url}/b", links=[notes.as_uri()])
    assert (result.findings, len(result.errors)) == ([], 3)
    assert claims(scout(notes.as_uri())) == ["Notes"]


def test_proxies_take_turns_and_a_dead_one_is_passed_over(serve, scout):
    proxies = [serve({f"/{n}": rss(f"Version {n}") for n in range(6)}) for _ in range(2)]
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        addresses = (*(proxy.url for proxy in proxies), f"http://127.0.0.1:{dead.getsockname()[1]}")
        result = scout(*(f"http://feeds.test/{n}" for n in range(6)), proxies=addresses)
    assert len(result.findings) == 6
    assert all(proxy.pages for proxy in proxies)


def test_a_refusal_is_not_tried_on_another_proxy(serve, scout):
    proxies = [serve({"/": Reply(status=403)}) for _ in range(2)]
    result = scout("http://feeds.test/", proxies=tuple(proxy.url for proxy in proxies))
    assert result.errors == ["http://feeds.test/: HTTP 403 Forbidden"]
    assert sum(len(proxy.pages) for proxy in proxies) == 1


def test_a_bad_proxy_is_a_setup_error_that_hides_its_password(scout):
    with pytest.raises(SetupError) as caught:
        scout("http://feeds.test/", proxies=("ftp://me:hunter2@proxy.test",))
    assert "hunter2" not in caught.value.message


def test_robots_wildcards_are_obeyed_after_a_redirect_too(serve, scout):
    site = serve({"/robots.txt": "User-agent: *\nDisallow: /*.xml$", "/a.xml": GOOD, "/b": moved("/a.xml")})
    assert [error.split(": ")[1] for error in scout(f"{site.url}/a.xml", f"{site.url}/b").errors] == [
        "disallowed by robots.txt"
    ] * 2
    assert [hit.target for hit in site.hits] == ["/robots.txt", "/b"]


def test_no_cookie_or_credential_is_sent_or_shown(serve, scout):
    site = serve({"/": Reply(status=302, headers={"Location": "/b", "Set-Cookie": "a=1"}), "/b": GOOD})
    result = scout(site.url, site.url.replace("//", "//me:hunter2@"))
    assert not any({"cookie", "authorization"} & hit.headers.keys() for hit in site.hits)
    assert result.errors == [f"{site.url}: the address holds credentials, and the Scout sends none"]


def test_a_host_is_paced(serve, scout):
    site = serve({f"/{n}": GOOD for n in range(4)})
    scout(*(f"{site.url}/{n}" for n in range(4)), host_requests_per_s=4)
    assert sum(b.time - a.time for a, b in pairwise(site.hits)) > 0.5


@pytest.mark.parametrize(
    ("limit", "spent"),
    [
        ({"max_fetches": 3}, "fetches"),
        ({"max_search_bytes": 2 * len(GOOD)}, "bytes"),
        ({"search_deadline_s": 2}, "time"),
    ],
)
def test_a_spent_budget_ends_the_search_and_keeps_what_was_read(serve, scout, limit, spent):
    site = serve({"/0": GOOD, "/1": GOOD, "/2": Reply(GOOD, delay_s=4 if spent == "time" else 0.3)})
    result = scout(*(f"{site.url}/{n}" for n in range(3)), **limit)
    assert claims(result) == ["Good news"]
    assert [f"spent its {spent}" in error for error in result.errors] == [True]


def test_each_broken_source_is_named(serve, scout):
    broken = {
        "/loop": moved("/loop"),
        "/500": Reply(status=500),
        "/cut": Reply(GOOD, headers={"Content-Length": 9999}),
        "/zip": Reply(gzip.compress(GOOD.encode())[:-20], headers={"Content-Encoding": "gzip"}),
        "/empty": "",
        "/xml": "<rss><channel><ite",
        "/json": Reply('{"items": [', headers={"Content-Type": "application/feed+json"}),
        "/deep": '{"a":' * 100_000,
        "/nested": "<html><p>Start</p>" + "<div>" * 5000 + "End",
        "/png": b"\x89PNG\0\0\0\0\0",
    }
    site = serve(broken | {"/": GOOD})
    urls = [*(site.url + path for path in broken), "http://nowhere.test/", "gopher://x", "http://[", "file:///no/such"]
    result = scout(*urls, site.url)
    assert claims(result) == ["Good news"]
    assert sorted(error.split(": ")[0] for error in result.errors) == sorted(urls)


def test_searxng_results_are_read_as_links(serve, scout):
    secret = serve({"/": GOOD})
    engine = serve({"/search": json.dumps({"results": [{"url": secret.url}]})})
    result = scout(query="c++ & more", searxng=engine.url)
    assert engine.hits[0].target == "/search?q=c%2B%2B+%26+more&format=json"
    assert secret.hits == []
    assert "private address" in result.errors[0]
    assert "no SearXNG is configured" in scout(query="anything").errors[0]
