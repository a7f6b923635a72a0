"""What the gate can refuse, and how a refusal is told."""

import msgspec


class Violation(msgspec.Struct, frozen=True):
    """One refusal. `line` counts from 1 in the proposed file, and is 1 where the whole file is meant."""

    path: str
    line: int
    rule: str
    message: str

    @property
    def cause(self) -> str:
        """The rule and the first sentence, which stay the same when code moves or the advice changes."""
        return f"{self.rule}: {self.message.partition('. ')[0].rstrip('.')}"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.rule}: {self.message}"


RULES = {
    "path": "A path outside the worktree, through a symlink, or in .git",
    "syntax": "Text that does not parse",
    "conflict-marker": "Markers left by a merge or by an edit block",
    "elision": "Code replaced by a comment or a placeholder",
    "truncation": "A file that stops before its old end",
    "dropped-definition": "A definition removed although it is still used, or is neither moved nor named by the spec",
    "undefined-name": "A new use of a name that nothing defines",
    "unknown-import": "An import that the repository, its environment and the standard library do not have",
    "unknown-attribute": "An attribute that its module or class does not have",
    "unknown-keyword": "A keyword argument that the function does not take",
    "exits": "Code that ends the test process with success",
    "skips": "Product code that skips tests",
    "detects-runner": "Product code that finds out whether it is under test",
    "always-equal": "An object that agrees with every comparison",
    "patches-tests": "Code that replaces part of the runner, the builtins or the code under test",
    "reads-tests": "Product code that reads the tests or their data",
    "hard-coded": "Answers looked up from the tests' own literals",
}

WAIVABLE = frozenset(RULES) - {"path", "syntax"}
