"""Proves one change against the commit that it starts from."""

import posixpath
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property

from common.gate import check as gate
from common.gate.paths import confine, is_test_path
from common.gate.rules import Violation
from common.git import GitError, commit_tree, git, git_bytes
from common.removal import remove
from engineer.proving.claim import Claim, listed, some
from engineer.proving.frozen import Frozen, opened_by_tests, undeclared_changes
from engineer.proving.green import Green, NotGreen, judge
from engineer.proving.red import is_red, require_runnable
from engineer.running.manifests import dependencies, is_manifest
from engineer.running.reports import Run
from engineer.running.rig import Rig
from engineer.running.worktree import blobs_of, changed_paths

Changes = Mapping[str, bytes | None]


def changes_between(repo: str, old: str, new: str) -> dict[str, bytes | None]:
    """Each changed file as it would lie in a checkout."""
    present = blobs_of(repo, new)
    return {
        path: git_bytes(repo, "cat-file", "--filters", f"{new}:{path}") if path in present else None
        for path in changed_paths(repo, old, new)
    }


def commit_changes(rig: Rig, parent: str, changes: Changes, message: str = "Work in progress") -> str:
    if not changes:
        return parent
    rig.worktree.check_out(parent)
    return commit_tree(rig.repo, rig.worktree.write(changes), parent, message)


def rebase(rig: Rig, parent: str, commit: str, onto: str) -> str | None:
    """None if it conflicts."""
    index = rig.worktree.folder / "merge-index"
    remove(index.with_suffix(".lock"))
    env = {"GIT_INDEX_FILE": str(index)}
    patch = git_bytes(rig.repo, "diff-tree", "-p", "--binary", "--full-index", parent, commit)
    git(rig.repo, "read-tree", onto, env=env)
    try:
        git(rig.repo, "apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch, env=env)
        return commit_tree(rig.repo, git(rig.repo, "write-tree", env=env), onto, "Rebased")
    except GitError:
        return None


class Prover:
    def __init__(self, rig: Rig, claim: Claim, start: str) -> None:
        self.rig, self.claim, self.start = rig, claim, start
        self.blobs = blobs_of(rig.repo, start)

    @cached_property
    def before(self) -> Run:
        """The acceptance before the change. Raises if it cannot run."""
        run = self.rig.test(self.start, self.claim.accept, baseline=True, trace=True)
        require_runnable(self.rig, self.start, self.claim, run)
        return run

    @property
    def red(self) -> bool:
        return is_red(self.claim, self.before)

    @cached_property
    def frozen(self) -> Frozen:
        run = self.before
        self.rig.worktree.check_out(self.start)
        return Frozen(self.claim, self.blobs, self.rig.worktree.read, self.rig.toolchain.subdir, run)

    def editable(self, path: str) -> bool:
        return not (self.frozen(path) or self._out_of_scope(path))

    def _out_of_scope(self, path: str) -> bool:
        free = not self.claim.files or is_test_path(path)
        return not (free or listed(path, (*self.claim.files, *self.claim.test_changes)))

    def refusals(self, changes: Changes) -> list[str]:
        """Why these files may not be written, in words that a model can act on. Nothing is written here."""
        tests = self.frozen.test_files
        return (
            self.unconfined(changes)
            or [f"{path} {why}." for path, new in changes.items() for why in self._bars(path, new)]
            or [f"{each.path}:{each.line}: {each.message} [{each.rule}]" for each in self.gate(changes, tests)]
        )

    def unconfined(self, changes: Changes) -> list[str]:
        self.rig.worktree.check_out(self.start)
        return [f"{path}: {found.message}" for path in changes if (found := confine(self.rig.worktree.root, path))]

    def gate(self, changes: Changes, tests: list[str], installed_at: str = "") -> list[Violation]:
        self.rig.worktree.check_out(self.start)
        # New dependencies are not installed yet, so what they offer is unknown. The queue gates again when they are.
        unknown = not installed_at and self.changes_dependencies(changes)
        site = None if unknown else self.rig.site_packages(installed_at or self.start)
        root, claim = self.rig.worktree.root, self.claim
        return gate.check(
            root, changes, spec=claim.spec, tracked=self.blobs, search_path=site, tests=tests, allow=claim.allow
        )

    def changes_dependencies(self, changes: Changes) -> bool:
        read = self.rig.worktree.read
        return any(is_manifest(p) and dependencies(p, read(p)) != dependencies(p, new) for p, new in changes.items())

    def _bars(self, path: str, new: bytes | None) -> Iterator[str]:
        if why := self.frozen.why_not(path, new):
            yield why
        elif self._out_of_scope(path):
            yield f"is not among the files that this work may edit: {', '.join(self.claim.files)}"
        elif path not in self.blobs and any(carried.covers(path) for carried in self.rig.carried(self.start)):
            yield "belongs to the environment or a submodule, and not to this repository"
        elif not self.rig.toolchain.setup and self.changes_dependencies({path: new}):
            yield "changes the dependencies, which cannot be tested without `--setup`. Leave them as they are"
        elif new is not None and path not in self.blobs and (name := self._shadowed(path)):
            yield f"would stand in for the installed `{name}`. Choose another name"

    def _shadowed(self, path: str) -> str | None:
        """The standard or installed module that a new file would be imported in place of."""
        module = path.removesuffix(".py").removesuffix("/__init__").removesuffix("/__main__")
        folder, name = posixpath.split(module)
        importable = folder in ("", "src", self.rig.toolchain.subdir) or is_test_path(path)
        ours = any(old.startswith(f"{module}/") for old in self.blobs) or f"{folder}/__init__.py" in self.blobs
        if module == path or not importable or ours or name in ("test", "tests"):
            return None
        sites = self.rig.site_packages(self.start) or []
        installed = any((site / name).is_dir() or (site / f"{name}.py").exists() for site in sites)
        return name if installed or name in (*sys.stdlib_module_names, "pytest", "_pytest") else None

    def green(self, commit: str, *, cpu_s: int = 0) -> tuple[Green | NotGreen, Run]:
        frozen = self.frozen
        after = self.rig.test(commit, self.claim.accept, cpu_s=cpu_s)
        verdict = judge(self.claim, self.before, after, frozen)
        opened = opened_by_tests(after) & self.blobs.keys() if isinstance(verdict, Green) else set()
        if altered := undeclared_changes(self.rig.repo, f"{commit}^", commit, [self.claim], opened):
            # At the base a test may fail before it opens its data, so only this run shows what that is.
            return NotGreen(f"the tests read {some(altered)}, which is frozen"), after
        if isinstance(verdict, Green) and (bare := self._without_new_tests(commit)) != commit:
            # A new test file is code that the runner imports, and could patch what the real tests call.
            run = self.rig.test(bare, self.claim.accept, cpu_s=cpu_s)
            if isinstance(judge(self.claim, self.before, run, frozen), NotGreen):
                return NotGreen("the tests pass only while the new test files are present"), run
        return verdict, after

    def already_green(self, since: str) -> bool:
        """Whether the acceptance was red at an earlier commit, and the work since then has made it green."""
        if self.red:
            return False
        then = self.rig.test(since, self.claim.accept, baseline=True)
        return is_red(self.claim, then) and isinstance(judge(self.claim, then, self.before, self.frozen), Green)

    def _without_new_tests(self, commit: str) -> str:
        repo = self.rig.repo
        parent = git(repo, "rev-parse", f"{commit}^")
        added = blobs_of(repo, commit).keys() - blobs_of(repo, parent).keys() - self.blobs.keys()
        extra = [path for path in added if is_test_path(path) and not listed(path, self.claim.test_changes)]
        return commit_changes(self.rig, commit, dict.fromkeys(extra))
