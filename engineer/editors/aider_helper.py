# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["aider-chat==0.86.2"]
# ///
# mypy: disable-error-code="import-not-found,misc"
"""aider as a library, in an environment of its own. It pins all 108 of its dependencies, so it is its own lock.

It answers one line of JSON with another. Texts come in and texts go out: no `Coder` is ever made, so aider reads no
settings, runs no command, calls no model and writes no file. Only the map reads the worktree.
"""

import json
import os
import re
import select
import socket
import sys
import threading
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_FENCE = ("```", "```")
_MAP_FILE_BYTES = 500_000
_MOST_CACHED_FILES = 20_000
# These parts of aider's wording are about its chat, where a person adds files; Quartet's own protocol replaces them.
_ABOUT_THE_CHAT = re.compile(r"^.*(?:to the chat|ambiguous, ask|wait for their approval|keep asking).*\n", re.MULTILINE)
_tags: dict[tuple[str, str], list[Any]] = {}


def instructions(edit_format: str) -> dict[str, str]:
    from aider import coders

    coder = {"whole": coders.WholeFileCoder, "diff": coders.EditBlockCoder, "udiff": coders.UnifiedDiffCoder}[
        edit_format
    ]
    prompts, fields = coder.gpt_prompts, defaultdict[str, Any](str, fence=_FENCE)
    rules = _ABOUT_THE_CHAT.sub("", f"{prompts.main_system}\n{prompts.system_reminder}".format_map(fields))
    examples = [f"## {each['role'].upper()}: {each['content'].format_map(fields)}" for each in prompts.example_messages]
    return {"rules": re.sub(r"\n{3,}", "\n\n", rules).strip(), "examples": "\n\n".join(examples)}


def replace(path: str, text: str, change: str) -> dict[str, str]:
    from aider.coders import editblock_coder as blocks

    for _, before, after in blocks.find_original_update_blocks(f"file.txt\n{change}"):
        if not before.strip():
            text += ("\n" if text and not text.endswith("\n") else "") + after
        elif (changed := blocks.replace_most_similar_chunk(text, before, after)) is not None:
            text = changed
        else:
            error = f"This SEARCH section does not exactly match lines in {path}:\n{before}"
            near = blocks.find_similar_lines(before, text)
            return {"error": error + (f"\nDid you mean these lines?\n{near}" if near else "")}
    return {"text": text}


def patch(path: str, text: str, change: str) -> dict[str, str]:
    from aider.coders import udiff_coder as diffs

    text += "\n" if text and not text.endswith("\n") else ""
    for hunk in filter(None, (diffs.normalize_hunk(raw) for _, raw in diffs.find_diffs(f"```diff\n{change}```\n"))):
        before, after = diffs.hunk_to_before_after(hunk)
        fields = {"path": path, "original": before, "num_lines": before.count("\n")}
        changed = diffs.apply_hunk(text, hunk) if before.strip() else text + after
        if not changed:
            return {"error": diffs.no_match_error.format(**fields)}
        # aider applies a hunk at every place that it matches.
        old, new = (Counter(filter(str.strip, each.split("\n"))) for each in (text, changed))
        signs = Counter(line[0] for line in hunk)
        if (
            (old - new).total() > signs["-"]
            or (new - old).total() > signs["+"]
            or (before.strip() and text.count(before) > 1)
        ):
            return {"error": diffs.not_unique_error.format(**fields)}
        text = changed
    return {"text": text}


def repo_map(root: str, blobs: dict[str, str], spec: str, tokens: int) -> dict[str, str]:
    from aider.repomap import RepoMap

    class Map(RepoMap):
        """aider's own cache would go in the worktree, keyed by path and time, and so miss in each new one."""

        def load_tags_cache(self) -> None:
            self.TAGS_CACHE: dict[str, Any] = {}

        def get_tags(self, fname: str, rel_fname: str) -> list[Any]:
            key = rel_fname, blobs[rel_fname]
            if key not in _tags:
                _tags[key] = list(self.get_tags_raw(fname, rel_fname))
            return [tag._replace(fname=fname) for tag in _tags[key]]

    if len(_tags) > _MOST_CACHED_FILES:
        _tags.clear()
    paths = (Path(root, path) for path in blobs)
    files = [
        str(each)
        for each in paths
        if not each.is_symlink() and each.is_file() and each.stat().st_size < _MAP_FILE_BYTES
    ]
    io = SimpleNamespace(
        read_text=lambda name: Path(name).read_text(errors="replace"),
        tool_output=print,
        tool_warning=print,
        tool_error=print,
    )
    mapper = Map(tokens, root, SimpleNamespace(token_count=lambda text: len(text) / 2.5), io)
    return {"text": mapper.get_repo_map([], files, mentioned_idents=set(re.findall(r"\w+", spec))) or ""}


_JOBS: dict[str, Any] = {"instructions": instructions, "replace": replace, "patch": patch, "map": repo_map}


def answer(connection: socket.socket, loaded: threading.Thread) -> None:
    with connection, connection.makefile("rb") as requests:
        if line := requests.readline():
            loaded.join()
            request = json.loads(line)
            try:
                result = _JOBS[request.pop("job")](**request)
            except (ValueError, IndexError) as error:  # How aider's parsers report a malformed edit.
                result = {"error": f"The edit is malformed: {error}"}
            connection.sendall(json.dumps(result).encode() + b"\n")


def serve(listener: socket.socket, owner_pid: int, idle_s: float) -> None:
    """Work runs on other threads, so that this one sees the owner end even in the middle of a map."""
    owner = os.pidfd_open(owner_pid)
    loading = threading.Thread(target=__import__, args=["aider.coders"], daemon=True)
    loading.start()
    while select.select([listener.fileno(), owner], [], [], idle_s)[0] == [listener.fileno()]:
        threading.Thread(target=answer, args=[listener.accept()[0], loading], daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), float(sys.argv[3]))
