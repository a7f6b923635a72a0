import subprocess

import pytest

from common.code.graph import callees, imported_files, reachable
from common.code.index import CodeIndex, Symbol
from common.code.outline import outline
from common.code.syntax import summarise
from common.errors import SetupError
from common.model.tokens import count_tokens

FILES = {
    "src/shop/__init__.py": "from .cart import *\nfrom . import tax\n",
    "src/shop/base.py": "class Base:\n    def __init__(self):\n        self.items = []\n    def size(self): ...\n",
    "src/shop/cart.py": (
        "from . import tax\nfrom .base import Base\n\n\nclass Cart(Base):\n    @property\n"
        "    def total(self) -> int:\n        return tax.add(self.size())\n\n    def empty(self):\n        pass\n"
    ),
    "src/shop/tax.py": "RATE = 2\n\n\ndef add(n):\n    return n * RATE\n",
    "tests/test_cart.py": "import shop\n\n\ndef test_empty():\n    cart = shop.Cart()\n    cart.empty()\n",
    "broken é.py": "def (",
    "README.md": "def add(",
}


@pytest.fixture(params=["folder", "commit"])
def index(request, tmp_path):
    root = tmp_path / "repo"
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (tmp_path / "outside.py").write_text("def add(): ...")
    (root / "link.py").symlink_to(tmp_path / "outside.py")
    (cache := tmp_path / "cache").mkdir()
    if request.param == "folder":
        return CodeIndex.of_folder(root, [*FILES, "link.py"], cache)
    script = "git init -q && git add -A && git -c user.name=t -c user.email=t@t commit -qm t && rm -r src"
    subprocess.run(script, shell=True, cwd=root, check=True)
    return CodeIndex.at_commit(root, "HEAD", cache)


def test_definitions_carry_their_lines_and_signature(index):
    total = index.definition(Symbol("src/shop/cart.py", "Cart.total"))
    assert (total.first_line, total.last_line, total.signature) == (6, 8, "def total(self) -> int")
    assert index.module("src/shop/cart.py").at_line(8) == total
    assert not index.module("broken é.py").parses
    assert index.find(["add"]) == [Symbol("src/shop/tax.py", "add")]


def test_calls_are_followed_through_reexports_bases_and_unknown_receivers(index):
    test, total = Symbol("tests/test_cart.py", "test_empty"), Symbol("src/shop/cart.py", "Cart.total")
    assert [each.name for each in callees(index, test)] == ["Cart", "Base.__init__", "Cart.empty"]
    distances = {symbol.name: distance for symbol, distance in reachable(index, [total]).items()}
    assert distances == {"Cart.total": 0, "add": 1, "Base.size": 1, "RATE": 2}
    assert imported_files(index, "src/shop/cart.py") == ["src/shop/tax.py", "src/shop/base.py"]


def test_only_what_is_asked_for_is_parsed_and_a_torn_cache_entry_heals(index, tmp_path):
    first = index.module("src/shop/tax.py")
    (entry,) = (tmp_path / "cache").iterdir()
    blob = subprocess.check_output(["git", "hash-object", "--stdin"], input=FILES["src/shop/tax.py"], text=True)
    assert entry.name == blob.strip()
    entry.write_bytes(entry.read_bytes()[:9])
    (tmp_path / "a.py").write_text(FILES["src/shop/tax.py"])
    assert CodeIndex.of_folder(tmp_path, ["a.py"], tmp_path / "cache").module("a.py") == first


def test_an_outline_keeps_to_its_budget(index):
    assert "src/shop/cart.py\n  class Cart(Base)\n    def total(self) -> int\n" in outline(index, 1000)
    short = outline(index, 60, first=["src/shop/tax.py"])
    assert short.startswith("src/shop/tax.py\n  RATE\n  def add(n)") and count_tokens(short) <= 60


@pytest.mark.parametrize(
    ("body", "stub"),
    [
        ("pass", True),
        ("...", True),
        ("'Doc.'", True),
        ("'Doc.'; raise NotImplementedError('x')", True),
        ("return 1", False),
    ],
)
def test_stubs(body, stub):
    assert summarise(f"def f(): {body}").definitions[0].stub is stub


def test_only_imported_names_that_are_read_count_as_used():
    source = (
        "import numpy as np, os.path\nfrom a.b import c, unused\ndef f():\n    np.linalg.norm(c.d(), os.path.sep)\n"
    )
    assert summarise(source).imported_names_used() == {"numpy.linalg.norm", "a.b.c.d", "os.path.sep"}


def test_an_unknown_commit_is_a_clear_error(tmp_path):
    with pytest.raises(SetupError, match="git ls-tree"):
        CodeIndex.at_commit(tmp_path, "nope", tmp_path)
