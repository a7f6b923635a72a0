from textwrap import dedent

import pytest

from common.gate.check import check


def encoded(text):
    return dedent(text).lstrip("\n").encode() if isinstance(text, str) else text


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(encoded(text))


@pytest.fixture
def gate(tmp_path):
    """Judges changes to a small tree, in an environment that holds the `installed` files."""

    def judge(old, changes, installed=None, **options):
        root, site = tmp_path / "repo", tmp_path / "site"
        root.mkdir(exist_ok=True)
        write(root, old)
        write(site, installed or {})
        options.setdefault("search_path", [site])
        return check(root, {path: encoded(text) for path, text in changes.items()}, tracked=old, **options)

    return judge


@pytest.fixture
def rules(gate):
    return lambda *arguments, **options: {violation.rule for violation in gate(*arguments, **options)}
