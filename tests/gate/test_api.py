import pytest

LIBRARY = """
from dataclasses import dataclass

def parse(text, *, strict=False):
    return text

@dataclass
class Point:
    x: int = 0

class Store:
    def __init__(self, size=0):
        self.size = size
    def load(self):
        return self.size
"""
OLD = {
    "src/app/__init__.py": "",
    "src/app/lib.py": LIBRARY,
    "src/app/main.py": "",
    "pyproject.toml": "a = ['Extra-Pkg>=1']",
}
INSTALLED = {
    "vendor/__init__.py": "from .core import *\nraise RuntimeError('imported')\n",
    "vendor/core.py": "def fetch(url, timeout=None): ...\n",
    "lazy.py": "def __getattr__(name): ...\n",
    "native.cpython-311-x86_64-linux-gnu.so": b"\x7fELF",
    "app/__init__.py": "stale_copy = 1\n",
    "__editable___other_finder.py": "MAPPING = {'other': '/elsewhere'}\n",
}


@pytest.mark.parametrize(
    ("code", "rule", "hint"),
    [
        ("import json\njson.load_string('1')", "unknown-attribute", "`loads`"),
        ("import os.path\nos.path.joins('a')", "unknown-attribute", "`join`"),
        ("import math as m\ntry:\n    m.squareroot(2)\nexcept Exception:\n    pass", "unknown-attribute", "`sqrt`"),
        ("from datetime import datetime\ndatetime.from_iso('x')", "unknown-attribute", "`fromisoformat`"),
        ("from pathlib import Path\nPath('a').read_txt()", "unknown-attribute", "`read_text`"),
        ("def f(text: str):\n    return text.starts_with('a')", "unknown-attribute", "`startswith`"),
        ("from app import lib\nlib.parse_text('')", "unknown-attribute", "`parse`"),
        ("from .lib import Store\nstore = Store()\nstore.loads()", "unknown-attribute", "`load`"),
        ("from .lib import Store\nclass S(Store):\n    def f(self):\n        self.sise", "unknown-attribute", "`size`"),
        ("import vendor\nvendor.fetch_url('')", "unknown-attribute", "`fetch`"),
        ("from collections import OrderedDictionary", "unknown-import", "`OrderedDict`"),
        ("from app import stale_copy", "unknown-import", "stale_copy"),
        ("from .libs import parse", "unknown-import", "`lib`"),
        ("import vendors", "unknown-import", "`vendor`"),
        ("import json\njson.dumps(1)\nsorted([], reversed=True)", "unknown-keyword", "`reverse`"),
        ("from .lib import parse\nparse('', stric=True)", "unknown-keyword", "`strict`"),
        ("from .lib import Point\nPoint(z=1)", "unknown-keyword", "x"),
        ("from vendor import fetch\nfetch('', time_out=1)", "unknown-keyword", "`timeout`"),
        ("def f(total):\n    return totl", "undefined-name", "`total`"),
        ("from math import *\nsquareroot(2)", "undefined-name", "squareroot"),
        ("def f[T](x: T):\n    return f'{x['a']} {missing}'", "undefined-name", "missing"),
    ],
)
def test_a11_an_invented_name_is_refused_with_near_matches(gate, code, rule, hint):
    (violation,) = gate(OLD, {"src/app/main.py": code + "\n"}, INSTALLED)
    assert (violation.path, violation.rule) == ("src/app/main.py", rule)
    assert hint in violation.message


@pytest.mark.parametrize(
    "code",
    [
        "try:\n    import ujson as json\nexcept ImportError:\n    import json\njson.anything",
        "import sys\nif sys.version_info >= (3, 11):\n    import tomllib\nelse:\n    import tomli",
        "import sys\nif sys.version_info[0] == 2:\n    text = unicode",
        "import os\nif hasattr(os, 'future'):\n    os.future()",
        "from itertools import batched\nimport winreg, os\nos.startfile",
        "import lazy, native, other, extra_pkg\nlazy.a, native.b, other.c",
        "from lazy import *\nanything()",
        "from vendor import *\nfetch('')",
        "from ._version import version",
        "import json\ndef f(json):\n    return json.mine",
        "import json\n[json.mine for json in []]",
        "import argparse\nargparse.Namespace().anything",
        "from .lib import Store\nstore = Store(size=1)\nstore.extra = 1\nstore.extra",
        "class Mixin:\n    def f(self):\n        return self.provided_later",
        "class A:\n    def f(self):\n        return self.g()\nclass B(A):\n    def g(self): ...",
        "import enum\nclass C(enum.Enum):\n    RED = 1\nC.RED.value, C(value=1).name, C.__members__",
        "from typing import NamedTuple\nclass P(NamedTuple):\n    x: int\nP(x=1)._replace(x=2)",
        "def wrap(f): ...\n@wrap\ndef g(): ...\ng(extra=1)",
        "type Pair[T] = tuple[T, T]\nclass Box[T]:\n    def get[U](self, u: U) -> T: ...",
        "try:\n    x = t'{1}'\nexcept ValueError, TypeError:\n    pass",
    ],
)
def test_what_is_right_or_undecidable_passes(gate, code):
    assert gate(OLD, {"src/app/main.py": code + "\n"}, INSTALLED) == []


def test_without_an_environment_only_third_party_imports_go_unjudged(rules):
    assert rules({}, {"a.py": "import whatever\nwhatever.x\n"}, search_path=None) == set()
    assert rules({}, {"a.py": "import json\njson.x\n"}, search_path=None) == {"unknown-attribute"}


def test_a_name_added_by_the_same_change_exists(gate):
    changes = {"src/app/lib.py": LIBRARY + "def fresh(): ...\n", "src/app/main.py": "from app.lib import fresh\n"}
    assert gate(OLD, changes, INSTALLED) == []


def test_old_faults_are_not_held_against_a_change(gate):
    old = "import json\ndef f():\n    return json.nope(missing)\n"
    assert gate({"a.py": old}, {"a.py": old.replace("missing)", "missing, 1)")}) == []


def test_removing_an_import_that_is_still_needed_is_refused(rules):
    assert rules({"a.py": "import os\nx = os.sep\n"}, {"a.py": "x = os.sep\n"}) == {"undefined-name"}
