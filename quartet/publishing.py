"""Publishing a task: `survey` only reads, and `publish` does what it found to be missing, so both may be repeated."""

import subprocess
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

from common.errors import QuartetError, SetupError
from common.git import GitError, git, resolve
from common.proof import SNAPSHOT_TRAILER
from common.state.task import Task
from quartet import github, pull_text
from quartet.github import Repository, Server

Pull = dict[str, Any]

_STDERR = 2  # for what a hook prints, since stdout holds only the result


class Publication(NamedTuple):
    task: Task
    remote: str
    server: Server
    source: Repository  # where the branch goes
    into: Repository  # where the pull request is opened
    base: str
    needs_push: bool
    pull: Pull | None  # the one that exists already
    own_commits: list[str]  # the subjects of the user's commits that the push would publish too
    snapshot: list[str]  # and the files of their uncommitted work


def survey(task: Task, remote: str, into: str | None, base: str | None) -> Publication:
    repo = task.spec.toolchain.repo
    _check_ready(task)
    source = _repository(repo, remote)
    if into:
        target = github.repository_named(into, source.host if source else "")
    elif source:
        target = source
    else:
        hint = "name the repository with --into OWNER/NAME; for GitHub Enterprise, export GH_HOST"
        raise SetupError(f"the remote {remote} is not known to be on GitHub", hint)
    server = Server(target.host)
    if not server.token:
        raise SetupError(f"there is no token for {target.host}", server.login_hint)
    # The API's names, since a remote's URL goes on working after a rename and a search by owner does not.
    about = server.call("GET", target, "")
    named = about if source in (None, target) else server.call("GET", source or target, "")
    source, target = (github.repository_named(each["full_name"], target.host) for each in (named, about))
    base = base or about["default_branch"]
    if (source, task.spec.branch) == (target, base):
        raise SetupError(f"the task's branch, {base}, is the one to merge into", "name another with --base BRANCH")
    pull = _existing(server, source, target, task)
    # A merged pull request's branch is often deleted, and must not come back.
    needs_push = not (pull and pull["state"] != "open") and _needs_push(task, remote)
    own_commits, snapshot = _unpublished(task, remote) if needs_push else ([], [])
    return Publication(task, remote, server, source, target, base, needs_push, pull, own_commits, snapshot)


def publish(plan: Publication) -> tuple[Pull, bool]:
    """The pull request, and whether it is new."""
    task, server = plan.task, plan.server
    if plan.needs_push:
        # The very commit that was proved, whatever has been added to the local branch since. No `+`: never forced.
        refspec = f"{task.tip}:refs/heads/{task.spec.branch}"
        _online(task, "push", "--no-follow-tags", "--recurse-submodules=no", "--", plan.remote, refspec, out=_STDERR)
    body = pull_text.body(task, plan.into)
    if plan.pull:
        renewed = pull_text.renewed(plan.pull["body"] or "", body)
        return server.call("PATCH", plan.into, f"/pulls/{plan.pull['number']}", {"body": renewed}), False
    request = {"title": pull_text.title(task), "body": body, "head": _head(plan.source, task), "base": plan.base}
    try:
        return server.call("POST", plan.into, "/pulls", request | {"draft": task.state != "done"}), True
    except QuartetError as error:
        # Another `quartet pr` may have won the race, or only the answer may have been lost.
        with suppress(QuartetError):
            if pull := _existing(server, plan.source, plan.into, task):
                return pull, False
        raise type(error)(f"the branch is pushed, but {error.message}", error.hint) from None


def _check_ready(task: Task) -> None:
    if not task.ended:
        raise SetupError(f"task {task.id} is still {task.state}", f"`quartet wait {task.id}` waits for its end")
    if not task.landed:
        raise SetupError(f"task {task.id} has no proved commit", f"`quartet retry {task.id}` tries again")
    if resolve(task.spec.toolchain.repo, task.tip) is None:
        raise SetupError(f"{task.spec.toolchain.repo} no longer has the task's commits", "run the task again")


def _repository(repo: str, remote: str) -> Repository | None:
    if remote not in (remotes := git(repo, "remote").split()):
        hint = f"use --remote with one of {', '.join(remotes)}" if remotes else "add one: git remote add origin URL"
        raise SetupError(f"{repo} has no remote {remote}", hint)
    # As git rewrites it, then as it was written: `insteadOf` may spell out an alias, or hide GitHub behind a mirror.
    urls = _push_url(repo, remote), git(repo, "config", "--default", "", "--get", f"remote.{remote}.url")
    return next((each for each in map(github.repository_at, urls) if each and github.is_github(each.host)), None)


def _push_url(repo: str, remote: str) -> str:
    return git(repo, "remote", "get-url", "--push", "--", remote)


def _head(source: Repository, task: Task) -> str:
    return f"{source.owner}:{task.spec.branch}"


def _existing(server: Server, source: Repository, into: Repository, task: Task) -> Pull | None:
    """The branch's open pull request, or else a closed one that already offered this commit."""
    query = urlencode({"head": _head(source, task), "state": "all", "per_page": 100})
    pulls: list[Pull] = server.call("GET", into, f"/pulls?{query}")
    pulls.sort(key=lambda pull: pull["state"] != "open")
    return next((pull for pull in pulls if pull["state"] == "open" or _holds_tip(task, pull["head"]["sha"])), None)


def _needs_push(task: Task, remote: str) -> bool:
    ref = f"refs/heads/{task.spec.branch}"
    listing = _online(task, "ls-remote", "--", _push_url(task.spec.toolchain.repo, remote), ref)
    there = next((line.split()[0] for line in listing.splitlines() if line.split()[1] == ref), None)
    if there and _holds_tip(task, there):
        return False
    # Even a fast-forward would put this work on a branch that is someone else's.
    if there and all(commit.sha != there for commit in task.landed):
        message = f"{remote} has a branch {task.spec.branch} with other work on it, and Quartet never overwrites one"
        raise SetupError(message, f"`git fetch {remote}` shows it; merge it and push by hand")
    return True


def _holds_tip(task: Task, sha: str) -> bool:
    with suppress(GitError):
        return git(task.spec.toolchain.repo, "merge-base", "--end-of-options", task.tip, sha) == task.tip
    return False


def _unpublished(task: Task, remote: str) -> tuple[list[str], list[str]]:
    repo = task.spec.toolchain.repo
    log = ("log", "--no-show-signature", task.spec.base, "--not", f"--remotes={remote}")
    snapshots = f"--grep=^{SNAPSHOT_TRAILER}: "
    subjects = git(repo, *log, snapshots, "--invert-grep", "--format=%h %s", "--").splitlines()
    files = git(repo, *log, snapshots, "--format=", "--name-only", "-z", "--").split("\0")
    return subjects, list(dict.fromkeys(filter(None, files)))


def _online(task: Task, *args: str, out: int = subprocess.PIPE) -> str:
    """Unlike Quartet's other git commands, these may ask for a password, and run a pre-push hook, as LFS needs."""
    command = ["git", "-C", task.spec.toolchain.repo, *args]
    done = subprocess.run(command, stdout=out, text=True, errors="replace", check=False)
    if done.returncode:
        raise QuartetError(f"`git {args[0]}` failed, so no pull request was opened or changed", "git says why, above")
    return done.stdout or ""
