"""GitHub's API: which server a host has, which token belongs to it, and an issue as a goal."""

import asyncio
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from common.errors import QuartetError, SetupError, Unavailable
from quartet.terminal import one_line, plain

PUBLIC_HOST = "github.com"
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_TIMEOUT_S = 30
_SLUG = r"(?P<owner>\w[\w.-]*)/(?P<name>(?!\.\.?(?:/|$))[\w.-]+?)"
_ISSUE = re.compile(rf"https?://(?P<host>[\w.:-]+)/{_SLUG}/issues/(?P<number>\d{{1,12}})/?([?#]\S*)?", re.ASCII)
_REMOTE = re.compile(
    rf"(?:https?://(?:[^/]*@)?(?P<web>[\w.:-]+)/|(?:ssh|git)://(?:[^/]*@)?(?P<ssh>[\w.-]+)(?::\d+)?/"
    rf"|(?:[^/@]*@)?(?P<scp>[\w.-]+):/?){_SLUG}(?:\.git)?/?",
    re.ASCII,
)
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_ISSUE_CHARS = 100_000


class Repository(NamedTuple):
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"


class Server:
    """The API of one host. Only the user's environment, never a URL or a remote, can say that a host is GitHub."""

    def __init__(self, host: str) -> None:
        if not is_github(host):
            raise SetupError(f"{host} is not known to be GitHub", f"for GitHub Enterprise, export GH_HOST={host}")
        # In a workflow, GITHUB_TOKEN, GITHUB_SERVER_URL and GITHUB_API_URL describe one server.
        self.variables = _TOKENS if host == _workflow_host() else _ENTERPRISE_TOKENS if host == _named_host() else ()
        moved = os.environ.get("GITHUB_API_URL", "").rstrip("/") if host == _workflow_host() else ""
        self.host, self.api = host, moved or _own_api(host)
        if not self.api.startswith("https://") and urlsplit(self.api).hostname not in _LOOPBACK:
            raise SetupError(f"GITHUB_API_URL is {self.api}, which is not https", "a token is never sent in clear")
        self.token = next(filter(None, (os.environ.get(name, "").strip() for name in self.variables)), "")
        if not self.token and self.api == _own_api(host):
            self.token = _login(host)
        if not re.fullmatch(r"[!-~]*", self.token):
            raise SetupError(f"the token for {host} holds a space or a control character", self.login_hint)

    @property
    def login_hint(self) -> str:
        export = f"export {self.variables[0]}, or " if self.variables else ""
        return f"{export}run `gh auth login --hostname {self.host}`"

    def call(self, method: str, repository: Repository, path: str, body: dict[str, Any] | None = None) -> Any:
        import gidgethub
        import httpx2

        try:
            return asyncio.run(self._call(method, f"/repos/{repository}{path}", body))
        except (httpx2.HTTPError, gidgethub.GitHubBroken, TimeoutError, ValueError) as error:
            why = str(error) or type(error).__name__
            raise Unavailable(f"no usable answer from {self.api}: {why}", "check the network, and try again") from None
        except gidgethub.HTTPException as error:
            raise self._refusal(error.status_code, str(error), f"{repository}{path.partition('?')[0]}") from None

    async def _call(self, method: str, path: str, body: dict[str, Any] | None) -> Any:
        import httpx2
        from gidgethub.httpx import GitHubAPI

        # A renamed repository redirects. httpx drops the token if that leads to another origin.
        async with asyncio.timeout(_TIMEOUT_S), httpx2.AsyncClient(follow_redirects=True, timeout=None) as client:
            api = GitHubAPI(client, "quartet-agent", oauth_token=self.token or None, base_url=self.api)
            if method == "GET":
                return await api.getitem(path)
            return await {"POST": api.post, "PATCH": api.patch}[method](path, data=body)

    def _refusal(self, status: int, said: str, what: str) -> QuartetError:
        message = f"{self.host} answered {status:d} for {what}: {one_line(said, 300)}"
        if status == 429 or "rate limit" in said.lower():
            return Unavailable(message, "wait a while" if self.token else f"for a higher limit, {self.login_hint}")
        if status in (401, 403, 404):
            return SetupError(message, f"check the address; for access, {self.login_hint}")
        return SetupError(message, "correct that, and try again")


def is_github(host: str) -> bool:
    return host in (PUBLIC_HOST, _workflow_host(), _named_host())


def _workflow_host() -> str:
    return urlsplit(os.environ.get("GITHUB_SERVER_URL", "")).netloc.lower() or PUBLIC_HOST


def _named_host() -> str:
    return os.environ.get("GH_HOST", "").lower() or PUBLIC_HOST


def _own_api(host: str) -> str:
    if host == PUBLIC_HOST or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{'http' if urlsplit(f'//{host}').hostname in _LOOPBACK else 'https'}://{host}/api/v3"


def _login(host: str) -> str:
    """The token that `gh` has stored for this host. Given the variables, it would answer with one for any host."""
    env = {name: value for name, value in os.environ.items() if name not in (*_TOKENS, *_ENTERPRISE_TOKENS)}
    command = ["gh", "auth", "token", "--hostname", host]
    with suppress(OSError, subprocess.SubprocessError):
        output = subprocess.check_output(
            command, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True, timeout=_TIMEOUT_S
        )
        return output.strip()
    return ""


def _host(name: str) -> str:
    name = name.lower()
    return PUBLIC_HOST if name in (f"www.{PUBLIC_HOST}", f"ssh.{PUBLIC_HOST}") else name


def repository_at(remote_url: str) -> Repository | None:
    if found := _REMOTE.fullmatch(remote_url):
        return Repository(_host(found["web"] or found["ssh"] or found["scp"]), found["owner"], found["name"])
    return None


def repository_named(name: str, host: str = "") -> Repository:
    if not (found := re.fullmatch(_SLUG, name, re.ASCII)):
        raise SetupError(f"{name!r} does not name a repository", "write it as OWNER/NAME")
    return Repository(host or _named_host(), found["owner"], found["name"])


def issue_goal(typed: str) -> str:
    """The goal for an issue's URL. Any words that follow the URL are the person's own, and are kept."""
    url, *remarks = typed.split(maxsplit=1)
    if not (found := _ISSUE.fullmatch(url)):
        raise SetupError("the goal is a URL, but not that of a GitHub issue", "paste the issue's text as the goal")
    repository, path = Repository(_host(found["host"]), found["owner"], found["name"]), f"/issues/{found['number']}"
    server = Server(repository.host)
    issue = server.call("GET", repository, path)
    if "pull_request" in issue:
        raise SetupError(f"{repository}#{found['number']} is a pull request", "give an issue's URL, or a goal in words")
    comments = server.call("GET", repository, f"{path}/comments?per_page=100") if issue["comments"] else []
    # Anyone may comment on an issue that a maintainer has read and trusts.
    heard = [each for each in comments if each.get("author_association") in _INSIDERS or _same_author(each, issue)]
    texts = [issue.get("body"), *(f"A comment:\n{each.get('body') or ''}" for each in heard)]
    lines = "\n\n".join(map(_visible, filter(None, texts))).strip()[:_ISSUE_CHARS].splitlines()
    template = Template((Path(__file__).parent / "prompts" / "issue.md").read_text("utf-8"))
    return template.substitute(
        title=one_line(issue["title"], 256),
        url=url[: found.end("number")],
        remarks="".join(f"\nThe user adds: {text}\n" for text in remarks),
        quoted="\n".join(f"> {line}".rstrip() for line in lines),
    ).strip()


def issue_in(goal: str) -> tuple[Repository, int] | None:
    """The issue that `issue_goal` made this goal from."""
    title, _, rest = goal.partition("\n\nIssue: ")
    if "\n" not in title and (found := _ISSUE.fullmatch(rest.partition("\n")[0])):
        return Repository(_host(found["host"]), found["owner"], found["name"]), int(found["number"])
    return None


def _same_author(comment: dict[str, Any], issue: dict[str, Any]) -> bool:
    return bool(comment["user"] and issue["user"] and comment["user"]["login"] == issue["user"]["login"])


def _visible(markdown: str) -> str:
    """Without the HTML comments that GitHub hides from the person who read the issue. Code keeps its own."""
    hidden_or_code = r"(?s)(^ {0,3}```.*?(?:^ {0,3}```|\Z)|`[^`\n]*`)|<!--.*?(?:-->|\Z)"
    text = plain(markdown.encode(errors="replace").decode())
    return re.sub(hidden_or_code, lambda found: found[1] or "", text, flags=re.MULTILINE)
