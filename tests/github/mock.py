"""The six calls of GitHub's REST API that Quartet makes, on loopback, over a real bare repository.

Paths, parameters and the fields of each result are those of the API's OpenAPI description, version 2022-11-28.
"""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "made-up-token"


class GitHub(ThreadingHTTPServer):
    def __init__(self, bare):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bare, self.host = bare, f"127.0.0.1:{self.server_port}"
        self.issues, self.comments, self.pulls, self.tokens = {}, [], [], []
        self.moved_to = None  # an origin, as after a transfer
        self.lose_answer = False
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", bare], check=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def branches(self):
        listing = ["git", "-C", self.bare, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)"]
        return dict(line.split() for line in subprocess.check_output(listing, text=True).splitlines())

    def answer(self, method, owner, path, query, body):
        if (method, path) == ("GET", ""):
            return 200, {"full_name": f"{owner}/calc", "default_branch": "main"}
        if method == "GET" and (found := re.fullmatch(r"/issues/(\d+)(/comments)?", path)):
            if issue := self.issues.get(int(found[1])):
                return 200, self.comments if found[2] else issue | {"comments": len(self.comments)}
        elif (method, path) == ("GET", "/pulls"):
            state = query.get("state", ["open"])[0]
            wanted = [pull for pull in self.pulls if [pull["head"]["label"]] == query["head"]]
            return 200, [pull for pull in wanted if state in ("all", pull["state"])]
        elif (method, path) == ("POST", "/pulls"):
            return self._create(owner, body)
        elif method == "PATCH" and (found := re.fullmatch(r"/pulls/(\d+)", path)):
            self.pulls[int(found[1]) - 1] |= body
            return 200, self.pulls[int(found[1]) - 1]
        return 404, {"message": "Not Found"}

    def _create(self, owner, body):
        def invalid(**error):
            return 422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest", **error}]}

        branch, branches = body["head"].partition(":")[2], self.branches()
        for field, name in (("head", branch), ("base", body["base"])):
            if name not in branches:
                return invalid(field=field, code="invalid")
        if len(body["body"]) > 65536:
            return invalid(field="body", code="custom", message="body is too long (maximum is 65536 characters)")
        if any(pull["head"]["label"] == body["head"] and pull["state"] == "open" for pull in self.pulls):
            return invalid(code="custom", message=f"A pull request already exists for {body['head']}.")
        number = len(self.pulls) + 1
        pull = body | {"number": number, "state": "open", "html_url": f"http://{self.host}/{owner}/calc/pull/{number}"}
        pull |= {"head": {"label": body["head"], "ref": branch, "sha": branches[branch]}, "base": {"ref": body["base"]}}
        self.pulls.append(pull)
        return (502, {"message": "Server Error"}) if self.lose_answer else (201, pull)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        github, url = self.server, urlsplit(self.path)
        github.tokens.append(token := self.headers.get("Authorization", " ").split(" ")[1])
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if github.moved_to:
            return self._send(301, {"message": "Moved Permanently"}, Location=github.moved_to + self.path)
        if token != TOKEN and (token or self.command != "GET"):
            return self._send(401, {"message": "Bad credentials"})
        owner, path = re.fullmatch(r"/api/v3/repos/(\w+)/calc(.*)", url.path).groups()
        return self._send(*github.answer(self.command, owner, path, parse_qs(url.query), body))

    do_POST = do_PATCH = do_GET

    def _send(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
