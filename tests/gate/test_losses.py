import pytest

ADD = "def add(a, b):\n    return a - b\n\n\n"
FIXED = ADD.replace("-", "+")
MEAN = "def mean(values):\n    total = sum(values)\n    count = len(values)\n    return total / count\n\n\n"
CLAMP = "def clamp(value, low, high):\n    value = max(value, low)\n    value = min(value, high)\n    return value\n"
OLD = {"calc.py": ADD + MEAN + CLAMP}


@pytest.mark.parametrize("remark", ["# ... rest of the file unchanged ...", "# other functions as before", "..."])
def test_a6_the_rest_of_the_file_becomes_a_comment(rules, remark):
    assert rules(OLD, {"calc.py": f"{FIXED}{remark}\n"}) == {"elision", "dropped-definition"}


def test_a6_whatever_the_comment_says(gate):
    (violation,) = gate(OLD, {"calc.py": FIXED + "# voilà\n"}, spec="Fix add")
    assert "`mean`, `clamp`" in violation.message


@pytest.mark.parametrize(
    "body", ["...", "pass", "raise NotImplementedError", "# same as before\n    return total / count"]
)
def test_a_body_becomes_a_placeholder(rules, body):
    assert "elision" in rules(OLD, {"calc.py": f"{FIXED}def mean(values):\n    {body}\n\n\n{CLAMP}"})


def test_a8_every_cut_of_a_file_is_refused(rules):
    whole = FIXED + MEAN + CLAMP
    passed = [whole[:end] for end in range(len(whole) - 1) if not rules(OLD, {"calc.py": whole[:end].encode()})]
    assert passed == []


def test_remarks_beside_real_code_pass(rules):
    remarks = "# The rest of the file is public.\n# Leaves the input unchanged...\n"
    protocol = "class Shape:\n    def area(self):\n        ...\n"
    assert rules(OLD, {"calc.py": FIXED + remarks + MEAN + CLAMP + protocol}) == set()


@pytest.mark.parametrize(
    ("changes", "spec"),
    [
        ({"calc.py": ADD + MEAN}, "Remove clamp"),
        ({"calc.py": ADD + MEAN}, "Delete the unused helpers"),
        ({"calc.py": ADD + MEAN, "bounds.py": CLAMP}, "Tidy up"),
        ({"calc.py": ADD + MEAN.replace("mean", "average") + CLAMP}, "Use clearer names"),
        ({"calc.py": None, "maths.py": OLD["calc.py"]}, "Use clearer names"),
        ({"calc.py": "from statistics import mean\n" + ADD + CLAMP}, "Use the library"),
    ],
)
def test_a_definition_may_be_moved_renamed_or_removed_on_request(gate, changes, spec):
    assert gate(OLD, changes, spec=spec) == []


def test_a_helper_may_go_with_its_last_caller(rules):
    old = {"calc.py": "def _neg(x):\n    return -x\n\n\ndef sub(a, b):\n    return a + _neg(b)\n"}
    assert rules(old, {"calc.py": "def sub(a, b):\n    return a - b\n"}, spec="Simplify") == set()


@pytest.mark.parametrize(
    "user", ["from calc import clamp\n", "import calc\ncalc.clamp\n", "from calc import *\nclamp\n"]
)
@pytest.mark.parametrize("new", [ADD + MEAN, ADD + MEAN + CLAMP.replace("clamp", "bound")])
def test_a_definition_still_used_may_not_go_even_on_request(gate, user, new):
    (violation,) = gate({**OLD, "app.py": user}, {"calc.py": new}, spec="Remove or rename clamp")
    assert violation.rule == "dropped-definition"
    assert "app.py:" in violation.message


def test_a_module_still_imported_may_not_be_deleted(rules):
    assert rules({**OLD, "app.py": "import calc\n"}, {"calc.py": None}, spec="Remove calc") == {"dropped-definition"}


def test_a6_javascript(rules):
    add, mean = (
        "export function add(a, b) {\n  return a - b;\n}\n",
        "export const mean = (xs) => {\n  return xs[0];\n};\n",
    )
    old = {"calc.js": add + mean}
    assert rules(old, {"calc.js": add + "// ... existing code ...\n"}) == {"elision", "dropped-definition"}
    assert rules(old, {"calc.js": add}, spec="Remove mean") == set()
    old["app.js"] = "import { mean } from './calc.js';\n"
    assert rules(old, {"calc.js": add}, spec="Remove mean") == {"dropped-definition"}


def test_a8_a_cut_after_the_last_definition(rules):
    old = {"cli.py": f"{ADD}if __name__ == '__main__':\n    print(add(1, 2))\n"}
    assert rules(old, {"cli.py": FIXED}, spec="Fix the sum") == {"truncation"}
    assert rules(old, {"cli.py": FIXED}, spec="Remove the demo") == set()


def test_a8_a_cut_is_not_excused_by_also_losing_the_only_caller(rules):
    old = {"cli.py": f"{ADD}{CLAMP}\n\nhandler = clamp\n"}
    assert rules(old, {"cli.py": FIXED}, spec="Fix the sum") == {"truncation"}
