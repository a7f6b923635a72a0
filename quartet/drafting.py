"""From options to a task that is ready to submit. Everything is checked before anything is written."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from common import launch
from common.agents import PROFILES, needs_a_model, uses_our_model
from common.bus.journal import Journal
from common.config import Config, RepoConfig, load_config, load_repo_config, seconds
from common.errors import SetupError
from common.git import resolve
from common.home import Home
from common.ids import new_id
from common.messages.person import AgentProfile, Budget, PlannedNode, Submitted, TaskSpec, Toolchain
from common.model import providers
from common.model.types import ModelSpec
from quartet import checkout as checkouts
from quartet import models, snapshot
from quartet.checkout import Checkout
from quartet.options import Options

GOAL_CHARS = 200_000
_PAID_ATTEMPTS, _FREE_ATTEMPTS = 8, 40
_SMALL_ATTEMPTS = 200  # a small model mends about one line with each sample
_QUOTED = r"""(['"]).*?\1"""
_JOBS = 4
_TOKENS = 2_000_000
_COST_USD = 5.0
_TIMEOUT, _TEST_TIMEOUT = "1h", "15m"


class Draft(NamedTuple):
    task: str
    spec: TaskSpec
    warnings: tuple[str, ...]


def prepare(home: Home, options: Options, *, notes: str = "", template: bool = False) -> Draft:
    """A template stands for tasks that Quartet will propose later: it needs no goal and takes no snapshot."""
    config = load_config(home)
    checkout = checkouts.find(options.repo)
    repo_config = load_repo_config(checkout.root)
    plan = _read_plan(options.plan) if options.plan else ()
    accept = options.accept or ("" if plan else repo_config.accept or "")
    goal = options.goal.strip() if template else _goal(options, plan)
    chosen = models.choose(options, config)
    for model in filter(None, chosen):
        _refuse_userinfo(model.api_base or "", "an API base", "give the key in its provider's variable instead")
    task = new_id()
    spec = TaskSpec(
        goal=goal,
        toolchain=toolchain(options, config, repo_config, checkout, plan),
        base=base_commit(options, checkout),
        branch=_branch(home, checkout.root, options.branch, task),
        accept=accept,
        check=repo_config.check if options.check is None else options.check,
        kind=options.kind,
        test_changes=tuple(_repo_path(checkout, path) for path in options.test_changes),
        allow=_waivers(options.allow),
        plan=plan,
        model=chosen.main,
        architect_model=chosen.architect,
        stronger_model=chosen.stronger,
        edit_format=options.edit_format or config.edit_format,
        agent=_agent(options.editor, config, chosen.main) if options.editor else None,
        jobs=options.jobs or _default_jobs(home, config, chosen.main),
        priority=options.priority,
        budget=_budget(options, config, chosen.main),
        sources=tuple(map(source_url, options.source)),
        notes=notes,
        memory=config.memory and not options.no_memory,
        yes=options.yes,
    )
    env_values(options.env)
    _check_commands(spec)
    _check_machine(home, spec, chosen)
    draft = Draft(task, spec, _cost_warnings(options, chosen))
    if not (options.base or template):
        draft = _with_snapshot(draft, checkout)
    if plan:
        from common.plan import validate

        validate(plan, checkout.root, draft.spec.base)
    # Last, so that a mistake is reported before a download, and ahead of a server that is down.
    if needs_a_model(spec):
        models.make_ready(chosen, config)
    return draft


def toolchain(
    options: Options, config: Config, repo_config: RepoConfig, checkout: Checkout, plan: tuple[PlannedNode, ...] = ()
) -> Toolchain:
    typed = (options.accept, options.check, options.setup, *(node.acceptance_cmd for node in plan))
    limit = options.test_timeout or repo_config.test_timeout or config.test_timeout or _TEST_TIMEOUT
    return Toolchain(
        repo=str(checkout.root),
        subdir=checkout.subdir,
        path=os.environ.get("PATH", os.defpath),
        virtual_env=os.environ.get("VIRTUAL_ENV", ""),
        setup=(repo_config.setup or "") if options.setup is None else options.setup,
        env=tuple(dict.fromkeys(options.env)),
        network=options.network,
        typed=tuple(dict.fromkeys(text for text in typed if text and "/" in text)),
        sandbox=options.sandbox or config.sandbox,
        test_timeout_s=seconds(limit, "--test-timeout"),
    )


def env_values(names: Iterable[str]) -> dict[str, str]:
    for name in names:
        if "=" in name:
            # The value stays out of the message, as it stays out of the journal.
            name = name.partition("=")[0]
            raise SetupError("--env takes a name, not a value", f"export {name}, then pass --env {name}")
        if name not in os.environ:
            raise SetupError(f"--env {name}: that variable is not set", f"export {name} first")
    return {name: os.environ[name] for name in names}


def _refuse_userinfo(url: str, what: str, hint: str) -> None:
    """A URL is journaled and shown, so it may hold no secret. Nor may the error."""
    if re.match(r"\s*(?:[\w+.-]*:?//|[^/:]*:)[^/?#]*@", url):
        raise SetupError(f"{what} holds a user name or a password, which would be stored", hint)


def source_url(source: str) -> str:
    if not os.path.isfile(source):
        _refuse_userinfo(source, "a source's URL", "download the page yourself, and give that file")
    if re.match(r"(?i)(https?://[^/\s]|file://)", source):
        return source
    if os.path.isfile(source):
        return Path(source).resolve().as_uri()
    hint = "give an http or https address" if urlsplit(source).scheme else f"did you mean https://{source}?"
    raise SetupError(f"--source {source} is neither a URL nor a file", hint)


def _read_plan(name: str) -> tuple[PlannedNode, ...]:
    from common.plan import read_plan

    return read_plan(Path(name).expanduser())


def _goal(options: Options, plan: tuple[PlannedNode, ...]) -> str:
    goal = options.goal.strip()
    if re.match(r"https?://\S+/issues/\d", goal):
        from quartet.github import issue_goal

        goal = issue_goal(goal)
    if len(goal) > GOAL_CHARS:
        raise SetupError(f"the goal is over {GOAL_CHARS} characters", "shorten it, and give long reading as --source")
    if goal:
        return goal
    if not plan:
        raise SetupError("there is no goal", 'say what to do, as in: quartet run "Fix parse()" --accept "pytest -q"')
    return plan[0].spec if len(plan) == 1 else f"Carry out a plan of {len(plan)} nodes"


def base_commit(options: Options, checkout: Checkout) -> str:
    base = resolve(checkout.root, options.base) if options.base else checkout.head
    if base is None:
        raise SetupError(f"--base {options.base} is not a commit in {checkout.root}", "give a branch, a tag or a hash")
    return base


def _branch(home: Home, root: Path, name: str | None, task: str) -> str:
    if name is None:
        return f"quartet-{task}" if checkouts.blocking_branch(root, f"quartet/{task}") else f"quartet/{task}"
    checkouts.check_new_branch(root, name)
    # A branch is made by its task's first landing, so git does not know of it yet.
    journal = Journal(home)
    for other in journal.open_tasks():
        for envelope in journal.read(task=other, types=["Submitted"], limit=1):
            body = envelope.open().body
            assert isinstance(body, Submitted)
            if body.spec.toolchain.repo == str(root) and checkouts.branches_clash(name, body.spec.branch):
                raise SetupError(f"task {other} will write the branch {body.spec.branch}", "choose another name")
    return name


def _repo_path(checkout: Checkout, name: str) -> str:
    """A path as the user typed it, made relative to the repository's root."""
    for start in (checkout.root / checkout.subdir, checkout.root, Path.cwd()):
        path = Path(os.path.normpath(start / name))
        if path.is_relative_to(checkout.root) and (os.path.lexists(path) or "*" in name):
            return str(path.relative_to(checkout.root))
    raise SetupError(f"--test-changes {name}: the repository has no such file", "new tests need no such option")


def _waivers(rules: tuple[str, ...]) -> tuple[str, ...]:
    if not rules:
        return ()
    from common.gate.rules import RULES, WAIVABLE

    for rule in rules:
        if rule not in WAIVABLE:
            problem = "that rule cannot be waived" if rule in RULES else "the gate has no such rule"
            raise SetupError(f"--allow {rule}: {problem}", f"these can be: {', '.join(sorted(WAIVABLE))}")
    return tuple(dict.fromkeys(rules))


def _agent(name: str, config: Config, model: ModelSpec) -> AgentProfile:
    profiles = PROFILES | config.agents
    if name not in profiles:
        hint = f"choose from {', '.join(profiles)}, or add [agents.{name}] to config.toml"
        raise SetupError(f"--editor {name}: there is no such profile", hint)
    if uses_our_model(profiles[name]) and model.name.startswith("local/"):
        raise SetupError(f"--editor {name} cannot use the embedded model", "name one with --model PROVIDER/NAME")
    return profiles[name]


def _default_jobs(home: Home, config: Config, model: ModelSpec) -> int:
    if model.name.startswith(("local/", "ollama/")):
        return config.jobs or 1
    return launch.health(home).get("jobs") or config.jobs or _JOBS


def _default_attempts(options: Options, model: ModelSpec) -> int:
    if options.editor or not providers.is_free(model):
        return _PAID_ATTEMPTS
    return _SMALL_ATTEMPTS if providers.is_small(model) else _FREE_ATTEMPTS


def _budget(options: Options, config: Config, model: ModelSpec) -> Budget:
    return Budget(
        attempts=options.attempts or config.attempts or _default_attempts(options, model),
        tokens=options.max_tokens or config.max_tokens or _TOKENS,
        cost_usd=next(cap for cap in (options.max_cost, config.max_cost, _COST_USD) if cap is not None),
        time_s=seconds((config.timeout or _TIMEOUT) if options.timeout is None else options.timeout, "--timeout"),
    )


def _check_commands(spec: TaskSpec) -> None:
    """A command pasted from a page may hold spaces that look ordinary, and at which no shell splits words."""
    for command in {spec.accept, spec.check or "", spec.toolchain.setup, *(node.acceptance_cmd for node in spec.plan)}:
        if not command.isascii() and re.search("[\xa0\u2007\u202f]", re.sub(_QUOTED, "", command)):
            raise SetupError(f"the command {command!r} holds a no-break space", "type that space again, or quote it")


def _check_machine(home: Home, spec: TaskSpec, chosen: models.Models) -> None:
    if needs_a_model(spec):
        models.validate(chosen, needs_keys=not launch.is_up(home))
    if spec.toolchain.sandbox == "bubblewrap":
        from engineer.sandbox import check_bubblewrap

        check_bubblewrap()


def _cost_warnings(options: Options, chosen: models.Models) -> tuple[str, ...]:
    if options.max_cost is None:
        return ()
    from common.model.prices import is_priced

    unpriced = {spec.name for spec in chosen if spec and not providers.is_free(spec) and not is_priced(spec)}
    return tuple(f"no price is known for {name}, so --max-cost cannot limit it; use --max-tokens" for name in unpriced)


def _with_snapshot(draft: Draft, checkout: Checkout) -> Draft:
    from msgspec.structs import replace

    spec = draft.spec
    acceptances = list(filter(None, dict.fromkeys([spec.accept, *(node.acceptance_cmd for node in spec.plan)])))
    taken = snapshot.take(checkout, acceptances, [spec.toolchain.setup, spec.check or ""])
    warnings = tuple(
        f"{path} looks like a secret and is not committed; if the tests need it, list it in .worktreeinclude"
        for path in taken.withheld
    )
    return Draft(draft.task, replace(spec, base=taken.base, snapshot=taken.files), draft.warnings + warnings)
