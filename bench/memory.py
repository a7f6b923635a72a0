"""Related tasks in one repository, with memory on and off: `python -m bench.memory MODEL [API_BASE]`.

The repository's pre-commit hook enforces a house style that no test shows. Memory can carry that from task to task.
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.crew import Crew
from tests.support.repos import Repo

HOOK = """#!/bin/sh
if git diff --cached | grep '^+' | grep -q "'"; then
    echo "Write strings with double quotes. Never use single quotes."; exit 1
fi
"""
TASKS = {
    "greet(name)": ("Return Hello, then a space and the name.", "greet('Ada') == 'Hello Ada'"),
    "parity(number)": ("Return the word even or odd.", "(parity(2), parity(3)) == ('even', 'odd')"),
    "dashed(words)": ("Join the words with dashes.", "dashed(['a', 'b']) == 'a-b'"),
    "yes_no(flag)": ("Return the word yes if the flag is true, else no.", "(yes_no(1), yes_no(0)) == ('yes', 'no')"),
    "squeeze(text)": ("Remove every space from the text.", "squeeze('a b c') == 'abc'"),
    "shout(text)": ("Return the text in upper case, with ! at the end.", "shout('hi') == 'HI!'"),
}


def series(folder: Path, options: list[str]) -> list[dict]:
    files = {}
    for signature, (doc, claim) in TASKS.items():
        name = signature.partition("(")[0]
        files[f"{name}.py"] = f'def {signature}:\n    """{doc}"""\n    raise NotImplementedError\n'
        files[f"tests/test_{name}.py"] = f"from {name} import {name}\n\n\ndef test_it():\n    assert {claim}\n"
    repo, crew = Repo(folder / "project", files), Crew(folder / "home")
    (hook := repo.path / ".git/hooks/pre-commit").write_text(HOOK)
    hook.chmod(0o755)
    crew.ok("up", "-d")
    try:
        return [_run(crew, repo, signature.partition("(")[0], options) for signature in TASKS]
    finally:
        crew.cli("down")


def _run(crew: Crew, repo: Repo, name: str, options: list[str]) -> dict:
    accept = f"python -m pytest -q tests/test_{name}.py"
    done = crew.cli("run", f"Implement {name}.", "--accept", accept, "--attempts", 6, "--json", *options, cwd=repo.path)
    return json.loads(done.stdout)


def main() -> None:
    model = ["--model", sys.argv[1], *(["--api-base", sys.argv[2]] if sys.argv[2:] else [])]
    for label, extra in (("on", []), ("off", ["--no-memory"])):
        with tempfile.TemporaryDirectory() as folder:
            tasks = series(Path(folder), [*model, *extra])
        done, attempts = sum(t["state"] == "done" for t in tasks), [t["nodes"][0]["attempts"] for t in tasks]
        tokens = sum(task["tokens"] for task in tasks)
        print(f"memory {label:3}: {done} of {len(tasks)} done, attempts {attempts}, {tokens} tokens")


if __name__ == "__main__":
    main()
