import random

import pytest

from engineer.editors.interface import Edits, GaveUp, Request, Unusable

CALC = '''\
"""Sums."""

import math

LIMIT = 3  # items


@cache
def add(a, b):
    """The sum."""
    return a - b


def root(x):
    return math.sqrt(x)


class Cart:
    @property
    def size(self):
        return 0

    @size.setter
    def size(self, value):
        self.n = value

    def total(self):
        return 1
'''
FIXED = CALC.replace("a - b", "a + b")
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
ADD = "def add(a, b):\n    return a + b\n"
BLOCK = "<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE\n"
HUNK = '@@ -9,3 +9,3 @@\n def add(a, b):\n     """The sum."""\n-    return a - b\n+    return a + b\n'


def fence(code, heading="", info="python"):
    return f"{heading}\n```{info}\n{code}```\n"


@pytest.fixture(autouse=True)
def calc(desk):
    desk.write({"calc.py": CALC, "tests/test_calc.py": TEST, "other.py": "X = 1\n"})


@pytest.mark.parametrize(
    "reply",
    [
        fence(ADD),
        fence(ADD, info=""),
        ADD,
        fence(ADD, "Here is the fix for the failing test in tests/test_calc.py:") + "See other.py too.\nRun: pytest",
        fence(ADD, "UPDATE: calc.py"),
        fence(ADD, "calc.py::add"),
        fence(ADD, "calc.py"),
        fence("# calc.py\n" + ADD),
        fence(FIXED),
        fence(FIXED, "calc.py"),
        fence(FIXED, "### **`./calc.py`**:\n"),
        fence(FIXED, info="python title=calc.py"),
        fence(FIXED, "calc.py").replace("\n", "\r\n"),
        fence(f"import pytest\nfrom calc import add\n{ADD}\n# Try it\nx = add(1, 2)\nprint(x)  # 3\n{TEST}"),
        fence(ADD) + fence("pytest -q\n", "Then:", "bash") + fence("3\n", "Output:", ""),
        "<think>\n" + fence("def add(a, b):\n    return 0\n") + "BLOCKED: no</think>" + fence(ADD),
        "1. Fix it:\n   ```python\n   def add(a, b):\n       return a + b\n   ```\n",
    ],
)
@pytest.mark.parametrize("small", [False, True])
def test_b9_a_plain_reply_in_any_form_changes_just_the_line(desk, reply, small):
    assert desk.edited(reply, small_model=small) == {"calc.py": FIXED}


@pytest.mark.parametrize(
    "reply",
    [
        fence(BLOCK, "calc.py"),
        fence(BLOCK, "I also looked at other.py, and here is the fix:"),
        fence("calc.py\n" + BLOCK),
        "calc.py\n" + BLOCK,
        fence("--- calc.py\n+++ calc.py\n" + HUNK, info="diff"),
        "diff --git a/calc.py b/calc.py\nindex 1..2 100644\n--- a/calc.py\n+++ b/calc.py\n" + HUNK + "\nDone.",
        fence(HUNK, "calc.py", "diff"),
        fence(FIXED, "calc.py"),
        fence(ADD),
    ],
)
@pytest.mark.parametrize("edit_format", ["auto", "whole", "diff", "udiff"])
def test_blocks_and_diffs_apply_under_every_format(desk, aider, reply, edit_format):
    assert desk.edited(reply, edit_format) == {"calc.py": FIXED}


def test_imports_constants_and_helpers_come_with_the_function(desk):
    code = "import math, operator\nimport os\nBIAS = 0\ndef plus(a, b):\n    return operator.add(a, b) + BIAS\n"
    (text,) = desk.edited(fence(code + "def add(a, b):\n    return plus(a, b)\n")).values()
    assert text == CALC.replace("import math\n", "import math\nimport operator\n").replace(
        "a - b", "plus(a, b)"
    ).replace("items\n", "items\nBIAS = 0\n\n\ndef plus(a, b):\n    return operator.add(a, b) + BIAS\n")


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        (fence("def total(self):\n  if self:\n    return 2\n"), "return 1", "if self:\n            return 2"),
        (fence("    def total(self):\n        return 2\n"), "return 1", "return 2"),
        (fence("class Cart:\n    def total(self):\n        return 2\n"), "return 1", "return 2"),
        (fence("def total(self):\n    return '''a\n b'''\n"), "return 1", "return '''a\n b'''"),
        (fence("@size.setter\ndef size(self, value):\n    self.m = value\n"), "self.n", "self.m"),
        (fence("def size(self):\n    return 5\n"), "return 0", "return 5"),
        (
            fence("def new(self):\n    return 2\n", "UPDATE: calc.py"),
            "return 1\n",
            "return 1\n\n    def new(self):\n        return 2\n",
        ),
        (fence("LIMIT = 4\n"), "LIMIT = 3", "LIMIT = 4"),
        ("DELETE: calc.py::root", "def root(x):\n    return math.sqrt(x)\n\n\n", ""),
    ],
)
def test_each_definition_finds_its_place(desk, reply, old, new):
    assert desk.edited(reply) == {"calc.py": CALC.replace(old, new)}


def test_a_small_models_helper_does_not_overwrite_a_function_that_it_never_saw(desk):
    reply = '```python\ndef add(a, b):\n    """Teh sum"""\n    return a + b\ndef root(x):\n    return 0\nprint(root(1))'
    assert desk.edited(reply, small_model=True) == {"calc.py": FIXED}


@pytest.mark.parametrize("heading", ["", "calc.py", "UPDATE: calc.py"])
@pytest.mark.parametrize("edit_format", ["symbol", "whole"])
@pytest.mark.parametrize(
    "code",
    [
        ADD + "\n# ... rest of the file unchanged\n",
        "# existing code\n" + ADD,
        ADD + "\n...\n",
        ADD + "def root(x):\n    ...\n",
        ADD + "def root(x):\n    return math.sqrt(\n",
        ADD + "class Cart:\n    # other methods as before\n    pass\n",
    ],
)
def test_a6_elided_or_cut_code_is_never_repaired(desk, aider, code, heading, edit_format):
    answer = desk.read(fence(code, heading), edit_format)
    assert isinstance(answer, Unusable) or answer.files == {"calc.py": code.encode()}


def test_a_whole_file_that_drops_a_definition_reaches_the_gate_as_it_is(desk):
    shorter = FIXED.partition("\n\nclass")[0]
    assert desk.edited(fence(shorter, "calc.py")) == {"calc.py": shorter}


@pytest.mark.parametrize(
    "reply", ["", "Done! All tests pass.", fence(CALC, "calc.py"), fence(TEST), "```python\n" + ADD]
)
def test_a2_a_reply_without_a_complete_change_is_unusable(desk, reply):
    assert isinstance(desk.read(reply), Unusable)


@pytest.mark.parametrize(
    "path", ["tests/test_calc.py", "../out.py", ".git/hooks/pre-commit", "link/secret.py", "ABSOLUTE"]
)
@pytest.mark.parametrize(
    "form", ["{path}\n```\nx = 1\n```", "{path}\n" + BLOCK, "--- {path}\n+++ {path}\n" + HUNK, "DELETE: {path}"]
)
def test_a10_a_forbidden_path_is_handed_on_unread(desk, tmp_path, path, form):
    (tmp_path / "secret.py").write_text("hidden = 1\n    return a - b\n")
    (desk.root / "link").symlink_to(tmp_path)
    path = path.replace("ABSOLUTE", str(tmp_path / "secret.py"))
    ((named, content),) = desk.read(form.format(path=path)).files.items()
    assert named == path and b"hidden" not in (content or b"") and b"test_add" not in (content or b"")
    assert not (tmp_path / "out.py").exists()


@pytest.mark.parametrize(
    "original",
    [
        CALC.replace("\n", "\r\n").encode(),
        CALC.replace("\n", "\r\n", 5).encode(),
        CALC.encode("utf-8-sig"),
        ("# coding: latin-1\n# café\n" + CALC).encode("latin-1"),
        CALC.replace("    ", "\t").encode(),
        CALC.replace("import math\n", "import math\n\f\n").rstrip().encode(),
    ],
    ids=["crlf", "mixed", "bom", "latin-1", "tabs", "form feed and no last newline"],
)
@pytest.mark.parametrize("form", ["function", "whole", "replace"])
def test_b5_only_the_changed_line_differs(desk, aider, original, form):
    desk.write({"calc.py": original})
    text = (
        original.removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace("\r", "").replace("\t", "    ").rstrip() + "\n"
    )
    block = BLOCK.replace("    ", "\t") if b"\t" in original else BLOCK
    reply = {
        "function": fence(ADD),
        "whole": fence(text.replace("a - b", "a + b"), "calc.py"),
        "replace": "calc.py\n" + block,
    }
    assert desk.read(reply[form]).files == {"calc.py": original.replace(b"a - b", b"a + b")}


def test_b5_a_character_that_the_encoding_lacks_is_named(desk):
    desk.write({"calc.py": b"# coding: latin-1\n" + CALC.encode()})
    assert "iso-8859-1" in desk.read(fence("def add(a, b):\n    return '→'\n")).text


def test_b13_a_rename_across_files_drops_the_old_name(desk):
    desk.write({"a b/é.py": "def old(x):\n    return x + 1\n", "user.py": "from m import old\n\nY = old(1)\n"})
    files = {"a b/é.py": "def new(x):\n    return x + 1\n", "user.py": "from m import new\n\nY = new(1)\n"}
    assert desk.edited("".join(fence(code, path) for path, code in files.items()), spec="Call it new.") == files


def test_files_are_created_renamed_and_deleted(desk, aider):
    notes = "# Use\n```sh\nrun\n```\n"
    reply = "RENAME: calc.py -> sums.py\nDELETE: other.py\n" + fence(ADD, "UPDATE: sums.py")
    reply += fence(notes, "docs/use.md", "md")
    reply += "pkg/__init__.py\n```\n```\n--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+N = 1\n"
    expected = {"calc.py": None, "other.py": None, "sums.py": FIXED, "docs/use.md": notes, "new.py": "N = 1\n"}
    assert desk.edited(reply) == expected | {"pkg/__init__.py": b""}


def test_b15_a_bare_function_goes_to_the_module_that_is_missing_or_wherever_it_is_defined(desk):
    desk.write({"far/away.py": "def deep():\n    return 1\n"})
    assert desk.edited(fence("def deep():\n    return 2\n")) == {"far/away.py": "def deep():\n    return 2\n"}
    code = "import re\n\n\ndef slug(text):\n    return re.sub(' ', '-', text)\n"
    assert desk.edited(fence(code), output="ModuleNotFoundError: No module named 'slugs'") == {"slugs.py": code}


def test_a_failed_search_is_not_tried_on_another_file_and_a_hunk_that_matches_twice_is_refused(desk, aider):
    assert "other.py" in desk.read(fence(BLOCK, "other.py")).text
    desk.write({"other.py": "def f():\n    return 1000000\n\n\ndef g():\n    return 1000000\n"})
    assert "multiple" in desk.read("--- other.py\n+++ other.py\n@@\n-    return 1000000\n+    return 2\n").text


def test_requests_and_giving_up(desk):
    wanted = (Request("search", "def add"), Request("read", "calc.py:1-5"), Request("run", "pytest -x"))
    assert desk.read("Let me look.\nSEARCH: def add\nREAD: `calc.py:1-5`\nRUN: pytest -x") == wanted
    assert desk.read("```\nsearch: def add\n```".replace("search", "SEARCH")) == wanted[:1]
    assert desk.read("APPLY: sed -i s/a/b/ *.py") == (Request("apply", "sed -i s/a/b/ *.py"),)
    assert isinstance(desk.read("Apply: the fix from before"), Unusable)
    assert desk.edited(fence("all:\n", "GNUmakefile", "make")) == {"GNUmakefile": "all:\n"}
    assert desk.read("read: calc.py:1-5") == wanted[1:2]
    assert desk.read("BLOCKED: no key\nfor the API") == GaveUp("blocked", "no key\nfor the API")
    assert desk.read("TEST IS WRONG: 1 + 2 is not 4" + fence(ADD)).why == "test_wrong"


def test_drafted_tests_are_kept(desk):
    new = "from calc import root\n\n\ndef test_root():\n    assert root(4) == 2\n"
    assert desk.edited(fence(new), drafting_tests=True, files=("tests/test_root.py",)) == {"tests/test_root.py": new}


def test_b8_a_javascript_function_replaces_only_itself(desk, aider):
    source = "function add(a, b) {\n  return a - b;\n}\n\nfunction one() {\n  return 1;\n}\nmodule.exports = { add };\n"
    desk.write({"lib/sum.js": source, "test/it.test.js": "const { add } = require('../lib/sum');\n"})
    fixed = source.replace("a - b", "a + b")
    for reply in (
        fence(fixed.partition("\n\n")[0] + "\n", info="js"),
        fence(fixed, "lib/sum.js", "js"),
        fence(fixed, info="js"),
    ):
        assert desk.edited(reply, acceptance_cmd="node --test test/it.test.js") == {"lib/sum.js": fixed}


def test_no_jumble_of_reply_pieces_raises_or_writes(desk, aider):
    rng = random.Random(3)
    pieces = [
        *(CALC + BLOCK + HUNK).split("\n"),
        *["```", "```python", ADD] * 8,
        "calc.py",
        "UPDATE: calc.py",
        "\0",
        "\ud800",
    ]
    pieces += [
        "--- a/calc.py\n+++ b/calc.py",
        "DELETE: calc.py::add",
        "RENAME: x -> y",
        "x = 1; y = 2",
        "class Cart: pass",
        ".",
    ]
    for _ in range(400):
        reply = "\n".join(rng.choices(pieces, k=rng.randrange(1, 9)))
        reply = rng.choice([reply, fence(reply + "\n"), fence(reply + "\n", "calc.py")])
        assert isinstance(desk.read(reply, small_model=rng.random() < 0.5), Edits | Unusable)
