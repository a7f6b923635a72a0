"""Which tools and files a test command calls, through Makefiles, package scripts and shell scripts."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator

from engineer.running.manifests import parse_settings

SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".jsx")
CHECKER_NAME = re.compile(r"(?i)(^|[^a-z])(tests?|check(s|er)?|verify|spec|accept(ance)?|expected|golden)([^a-z]|$)")
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|(ba|z|da)?sh|node|ruby|perl|source|\.)|\$[({]?\w+[)}]?")
_HARMLESS_REDIRECTION = re.compile(r"\d?>&\d|[&\d]?>>? */dev/null|2>>? *\S+")


class Calls:
    def __init__(self, tracked: Collection[str], read: Callable[[str], bytes | None]) -> None:
        self._tracked, self._read = tracked, read
        self.words: set[str] = set()
        self.files: set[str] = set()  # those that are run to give the verdict, or that are named like a check

    def follow(self, script: str, cwd: str) -> None:
        new_words = set(re.findall(r"[\w-]+", script)) - self.words
        self.words |= new_words
        for folder, word, is_run in _arguments(script, cwd):
            if word in new_words:
                self._follow_tool(word, folder)
            path = posixpath.normpath(posixpath.join(folder, word.split("::")[0]))
            if path in self._tracked and path not in self.files and (is_run or CHECKER_NAME.search(path)):
                self.files.add(path)
                if not path.endswith(SOURCE):
                    self.follow(self._text(path), folder)

    def _follow_tool(self, tool: str, folder: str) -> None:
        if tool == "make":
            self.follow(self._text(posixpath.join(folder, "Makefile")).replace("\t@", "\t"), folder)
        elif tool in ("npm", "yarn", "pnpm"):
            package = parse_settings("package.json", self._text(posixpath.join(folder, "package.json")).encode())
            scripts = package.get("scripts", {}) if isinstance(package, dict) else {}
            called = (str(text) for name, text in scripts.items() if "test" in name or name in self.words)
            self.follow("\n".join(called), folder)

    def _text(self, path: str) -> str:
        return (self._read(posixpath.normpath(path)) or b"").decode(errors="replace")


def _arguments(script: str, cwd: str) -> Iterator[tuple[str, str, bool]]:
    """Each word of a script, with its folder, and whether it is a program whose exit status counts."""
    for line in _HARMLESS_REDIRECTION.sub("", script).split("\n"):
        folder = cwd
        for pipeline in re.split(r"&&|\|\||;", line):
            *feeding, last = pipeline.split("|")
            for stage in (*feeding, last):
                words = _words(stage)
                if len(words) == 2 and words[0] == "cd":
                    folder = posixpath.join(folder, words[1])
                # A program whose output goes on to be compared is the code under test.
                judges = stage is last and ">" not in stage
                for place, word in enumerate(words):
                    yield folder, word, judges and (place == 0 or bool(_INTERPRETER.fullmatch(words[place - 1])))
                if judges and (module := re.search(r"\s-m +([\w.]+)", stage)):
                    yield folder, module[1].replace(".", "/") + ".py", True


def _words(stage: str) -> list[str]:
    try:
        words = shlex.split(stage)
    except ValueError:
        words = stage.split()
    return [word for word in words if not word.startswith("-") and "=" not in word]
