"""Who is let in, and what bad requests are told."""

import socket
from urllib.parse import urlsplit

import httpx

from common.messages.architect import ApprovalRequested
from tests.web.records import record, submitted


def test_a_request_needs_the_token_our_host_and_our_origin(own_crew, repo, serve):
    task, url = submitted(own_crew, repo), serve(own_crew)
    origin = f"http://{urlsplit(url).netloc}"
    with httpx.Client(trust_env=False, timeout=60) as client:
        page = client.get(url)
        assert page.status_code == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert client.get(f"{url}api/overview", headers={"Origin": origin}).json()["tasks"][0]["id"] == task
        assert client.get(url, headers={"Host": "localhost:9000"}).status_code == 200  # as through ssh -L

        for path in ("/", "/app.js", "/api/overview", "/wrong/api/overview", "/é/", urlsplit(url).path[:-2] + "/"):
            assert client.get(origin + path).status_code == 401
        assert client.post(f"{origin}/api/verbs/{task}", json={"verb": "cancel"}).status_code == 401
        for foreign in ("https://example.org", "null", "http://127.0.0.1:1"):
            refused = client.post(f"{url}api/verbs/{task}", json={"verb": "cancel"}, headers={"Origin": foreign})
            assert refused.status_code == 403 and "Access-Control-Allow-Origin" not in refused.headers
        for host in ("example.org", "127.0.0.1.example.org", "localhost@example.org"):
            assert client.get(url, headers={"Host": host}).status_code == 403
        assert client.get(f"{url}%2e%2e/server.py").status_code == 404
    assert [event["type"] for event in own_crew.events()] == ["Submitted"]


def test_bad_requests_are_explained_and_change_nothing(own_crew, repo, serve):
    task, url = submitted(own_crew, repo), serve(own_crew)
    record(own_crew, ApprovalRequested(task=task, what="install", manifests="abc"))
    with httpx.Client(base_url=f"{url}api", trust_env=False, timeout=60) as client:

        def refusal(path, **body):
            response = client.post(path, **body)
            return response.status_code, response.json()["error"]

        assert refusal("tasks", content=b"{")[0] == refusal("tasks", json=[])[0] == 400
        assert "colour" in refusal("tasks", json={"goal": "x", "colour": "red"})[1]
        assert "stdin" in refusal("tasks", json={"plan": "-"})[1]
        assert "no verb" in refusal(f"verbs/{task}", json={"verb": "push"})[1]
        assert "unknown id" in refusal("verbs/zzzz", json={"verb": "pause"})[1]
        assert "has changed" in refusal(f"verbs/{task}", json={"verb": "approve", "shown": "an earlier plan"})[1]
        assert refusal(f"verbs/{task}", json={"verb": "pause"}) == (503, "the tiers are down")
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as raw:
        head = f"POST {urlsplit(url).path}api/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n"
        raw.sendall(head.encode())
        assert b" 413 " in raw.recv(100)
    assert len(own_crew.events()) == 2


def test_a_port_that_is_taken_is_named(own_crew):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = own_crew.cli("web", "--port", taken.getsockname()[1])
    assert done.returncode == 2 and "cannot listen on port" in done.stderr
