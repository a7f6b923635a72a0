import re

import pytest

from architect.exposure import Exposure
from architect.notices import notices
from common.code.index import CodeIndex
from common.messages.scout import Finding

CODE = """import json
import acme as ac
from acme.net import Session, fetch_all
from .local import own_helper

def run(session: Session):
    session.mount("x")
    own_helper(json.load(ac.parse(fetch_all(), strict=True)))
    return ac.new_way(), "never_called()"
"""


def affected(tmp_path, quote, section="", **fields):
    (tmp_path / "app.py").write_text(CODE)
    fields = {"claim": "acme 2.0", "uri": "", "retrieved_at": "", "sha256": ""} | fields
    finding = Finding(quote=quote, section=section, **fields)
    index = CodeIndex.of_folder(tmp_path, ["app.py"], tmp_path)
    found = [use for notice in notices(finding) for use in Exposure(index).uses(notice, finding)]
    assert all(re.search(use.pattern, CODE) for use in found)
    return {use.name for use in found}


@pytest.mark.parametrize(
    ("quote", "name"),
    [
        ("Removed `fetch_all()`. Use `new_way()` instead.", "acme.net.fetch_all"),
        ("fetch_all has been removed in favour of new_way.", "acme.net.fetch_all"),
        ("The deprecated function acme.net.fetch_all was removed; call new_way.", "acme.net.fetch_all"),
        ("- BREAKING: drop the long-deprecated `fetch_all` helper (#12)", "acme.net.fetch_all"),
        ("Renamed fetch_all to new_way", "acme.net.fetch_all"),
        ("fetch_all() removed, use new_way()", "acme.net.fetch_all"),
        ("This release removes fetch_all() and other_thing().", "acme.net.fetch_all"),
        ("acme 2.0 removes `fetch_all`.", "acme.net.fetch_all"),
        ("In this release, fetch_all() is removed.", "acme.net.fetch_all"),
        ("As announced in 1.5, `fetch_all` has now been removed.", "acme.net.fetch_all"),
        ("We have removed fetch_all from acme.net.", "acme.net.fetch_all"),
        ("`fetch_all`, which was deprecated in 1.2, is gone.", "acme.net.fetch_all"),
        ("**Removed functions**\n- `fetch_all`", "acme.net.fetch_all"),
        ("Removed: fetch_all", "acme.net.fetch_all"),
        ("Removed `fetch_all`: call `new_way`.", "acme.net.fetch_all"),
        ("`fetch_all` has been\nremoved.", "acme.net.fetch_all"),
        ("These are removed:\n- `other`\n- `fetch_all`", "acme.net.fetch_all"),
        ("Removed fetch_all() entirely.", "acme.net.fetch_all"),
        ("The parse function is no longer available.", "acme.parse"),
        ("Deprecate :func:`acme.parse`.", "acme.parse"),
        ("`Session.mount()` will be removed in 3.0.", "acme.net.Session.mount"),
        ("Removed the `mount` method of `Session`.", "acme.net.Session.mount"),
        ("The `acme.net` module was removed.", "acme.net"),
        ("Removed the `strict` argument of `parse()`.", "acme.parse(strict=)"),
        ("`parse()` no longer accepts `strict`.", "acme.parse(strict=)"),
    ],
)
def test_a_name_that_the_code_uses_is_matched(tmp_path, quote, name):
    assert affected(tmp_path, quote) == {name}


@pytest.mark.parametrize(
    "quote",
    [
        "Removed `never_called()`; use `new_way()`.",
        "Removed `old_way` (use `new_way`).",
        "`old_way` was replaced by `new_way`.",
        "Use `new_way()` instead of the removed `old_way()`.",
        "`new_way()` replaces `old_way()`.",
        "Removed `load()`.",
        "Removed `own_helper()`.",
        "Removed `otherlib.fetch_all`.",
        "Removed the `timeout` argument of `parse()`.",
        "Removed a needless copy in `fetch_all()`.",
        "Removed the `fetch_all()` warning.",
        "`fetch_all()` now removes duplicates.",
        "`fetch_all()` is faster, and `old_way()` was removed.",
        "`fetch_all` is no longer deprecated.",
        "`fetch_all` will not be removed.",
        "Fixed a crash in `fetch_all` when a file was removed.",
        "Added `fetch_all()`.",
        "**Removed**\n- `old_way`\n**New features**\n- `fetch_all`",
        "Dropped support for Python 3.8.",
        "Removed `Client.mount`.",
    ],
)
def test_a_mere_mention_is_not(tmp_path, quote):
    assert affected(tmp_path, quote) == set()


def test_a_heading_says_what_a_bare_list_means(tmp_path):
    assert affected(tmp_path, "### Removed\n- `fetch_all` (use `new_way`)", "2.0 > Removed") == {"acme.net.fetch_all"}
    assert affected(tmp_path, "### Added\n- `fetch_all`", "2.0 > Added") == set()


def test_another_packages_news_does_not_count(tmp_path):
    assert affected(tmp_path, "Removed `fetch_all`.", claim="otherlib 2.0") == set()
    assert affected(tmp_path, "Removed `fetch_all`.", packages=("otherlib",)) == set()
    assert affected(tmp_path, "Removed `parse`.", claim="v2.0") == set()
    assert affected(tmp_path, "Removed `parse`.", claim="v2.0", packages=("acme",)) == {"acme.parse"}
