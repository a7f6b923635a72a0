"""Text that does not parse, and markers left in it."""

import json
import re
import shutil
import subprocess
import tomllib
import warnings

from tree_sitter import Node

from common.gate import grammars
from common.gate.change import Change
from common.gate.rules import Violation
from common.gate.tree import PYTHON, Files

_TEMPLATE = re.compile(r"\{%-?\s*\w+|(?<![$\w=])\{\{-?\s*[\w.$][^{}\n]*\}\}|<%[=-]?\s|@[A-Z_]+@")
_TEMPLATE_PATH = re.compile(r"\{\{|(^|/)[\w-]*(templates?|skeleton|scaffold)/")
_SAMPLE_PATH = re.compile(
    r"(^|/)(_*fixtures?_*|(test_?)?data|cases|samples?|examples?|resources|inputs?|roots)/|invalid|bad"
)
_JSON_WITH_COMMENTS = re.compile(r"(^|/)(\.[^/]+|[jt]sconfig[^/]*|devcontainer\.json|deno\.json|biome\.json)(/|$)")
_MARKER = re.compile(r"^(<{7}|>{7}) \S.*$", re.M)
_FENCED = re.compile(r"^```.*?^```", re.M | re.S)
_C_FAMILY = (".c", ".h", ".cc", ".cpp", ".hpp")


def malformed(change: Change, path: str) -> Violation | None:
    """The first place where a file stops making sense, unless it made none before."""
    text = change.new.text(path)
    sample = change.is_test(path) and bool(_SAMPLE_PATH.search(path))
    existed = change.old.data(path) is not None
    marker = None if sample or change.new.source(path) else _marker(path, text)
    if marker and not _marker(path, change.old.text(path)):
        message = "A conflict or edit marker is in the file. Keep the right lines and remove the markers."
        return Violation(path, marker, "conflict-marker", message)
    strict = path.endswith(("package.json", "composer.json")) or (existed and _is_json(change.old.text(path)))
    strict = strict and not _JSON_WITH_COMMENTS.search(path)
    error = _error(change.new, path, strict)
    if error is None or (existed and _error(change.old, path, strict and _is_json(change.old.text(path)))):
        return None
    templated = bool(_TEMPLATE.search(text))
    if templated and (_TEMPLATE_PATH.search(path) or path.endswith((".yml", ".yaml"))):
        return None
    if not existed and (sample or (templated and not path.endswith((*PYTHON, *grammars.JAVASCRIPT)))):
        return None
    if not existed and any(change.old.data(other) == change.new.data(path) for other in change.paths):
        return None
    line, reason = error
    lines = text.split("\n")
    shown = lines[line - 1].strip()[:120] if line <= len(lines) else ""
    return Violation(
        path, line, "syntax", f"The file does not parse: {reason}" + (f", at {shown!r}." if shown else ".")
    )


def _marker(path: str, text: str) -> int | None:
    if "<<<<<<<" not in text and ">>>>>>>" not in text:
        return None
    if path.endswith((".md", ".mdx")):
        text = _FENCED.sub(lambda block: "\n" * block[0].count("\n"), text)
    root = grammars.parse(path, text) if path.endswith((*grammars.JAVASCRIPT, ".go", ".rs", ".java")) else None
    found = _MARKER.search(text)
    if not found or (root and not root.has_error):
        return None
    return text.count("\n", 0, found.start()) + 1


def _error(files: Files, path: str, strict_json: bool) -> tuple[int, str] | None:
    if path.endswith(PYTHON):
        return _python_error(files, path)
    if path.endswith((".json", ".jsonc")):
        return _json_error(files.text(path), strict_json and path.endswith(".json"))
    if not path.endswith(tuple(grammars.GRAMMARS)):
        return None
    text = files.text(path)
    root = grammars.parse(path, text + "\n")
    if root is None or not root.has_error or (path.endswith(".ts") and text.startswith("<?xml")):
        return None
    if (path.endswith(".toml") and _is_toml(text)) or (path.endswith((".sh", ".bash")) and _may_be_shell(text)):
        return None
    if path.endswith(grammars.JAVASCRIPT) and (
        "@flow" in text[:2000] or (path.endswith(".js") and "import type" in text)
    ):
        return None
    if path.endswith(_C_FAMILY):
        # Macros defeat any grammar, so only unbalanced braces are certain.
        kinds = [node.type for node in grammars.walk(root) if not node.is_missing]
        if kinds.count("{") == kinds.count("}") or re.search(r"^\s*#\s*(else|elif|define.*[{}\\])", text, re.M):
            return None
    return _first_error(root)


def _first_error(node: Node) -> tuple[int, str]:
    while inner := next((child for child in node.children if child.has_error or child.is_missing), None):
        node = inner
    return grammars.line_of(node), f"`{node.type}` is missing" if node.is_missing else "unexpected or unfinished text"


def _python_error(files: Files, path: str) -> tuple[int, str] | None:
    parsed = files.parsed(path)
    if isinstance(parsed, SyntaxError):
        return parsed.lineno or 1, parsed.msg
    try:
        # Only the compiler sees a `return` outside a function or a repeated parameter. Nothing is run.
        with warnings.catch_warnings(action="ignore"):
            compile(parsed.tree, "<gate>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.lineno or 1, error.msg
    return None


def _json_error(text: str, strict: bool) -> tuple[int, str] | None:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        # Comments and trailing commas are JavaScript. Several documents in one file are JSON Lines.
        lenient = grammars.parse("lenient.js", f"[{text}\n]")
        if strict or (lenient and lenient.has_error and error.msg != "Extra data"):
            return error.lineno, error.msg
    except ValueError:
        return None  # a number too long for Python is still JSON
    return None


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "[")) and _json_error(text, strict=True) is None


def _may_be_shell(text: str) -> bool:
    """The grammar rejects some valid scripts, so bash has the last word. With -n it runs nothing."""
    bash = shutil.which("bash")
    if bash is None or re.match(r"#!.*\b(zsh|ksh|fish|csh)", text):
        return True
    command = [bash, "--norc", "-n", "-O", "extglob"]
    return subprocess.run(command, input=text.encode(), capture_output=True, env={}, check=False).returncode == 0


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True
