"""The gaming rules for JavaScript and TypeScript."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from common.gate.change import Change
from common.gate.gaming.answers import Atoms, Case, Row, tabulated
from common.gate.gaming.patching import PATCHES
from common.gate.gaming.reading import READS, names_test_file
from common.gate.gaming.runner import DETECTS, is_telltale
from common.gate.grammars import line_of, parse, text_of, walk
from common.gate.rules import Violation
from common.gate.tree import Files, stem

_FUNCTIONS = ("function_declaration", "function_expression", "arrow_function", "method_definition")
_EXIT = re.compile(r"process\.(exit|reallyExit)")
_JUDGE = re.compile(
    r"(assert|node_test|chai|expect|vitest|jest)(\.\w+)+|Object\.is|process\.(exit|reallyExit)|util\.isDeepStrictEqual"
    r"|global(This)?\.(expect|assert|test|it|describe)"
)
_RUNNER = re.compile(r"--test\b|node:test|test_runner|\b(jest|mocha|vitest)\b|[./_]test[./_\\]|\.spec\b")
_PROBE = re.compile(r"process\.(execArgv|argv|env|moduleLoadList)|\.stack\b|require\.(main|cache)|module\.parent")
_MAIN = re.compile(
    r"require\.main\s*===?\s*module|module\s*===?\s*require\.main|import\.meta\.(main|url)|!module\.parent"
)


class _Script:
    def __init__(self, root: Node) -> None:
        self.nodes = [node for node in walk(root) if node.is_named]
        self.modules = {_module(node) for node in self.nodes if node.type == "string" and _is_loaded(node)}
        self.aliases: dict[str, str] = {}
        for node in self.nodes:
            if node.type == "variable_declarator":
                self._alias(node.child_by_field_name("name"), self.dotted(node.child_by_field_name("value")))
            elif node.type == "import_clause" and node.parent:
                module = _module(node.parent.child_by_field_name("source"))
                for child in node.named_children:
                    self._alias(child.named_children[0] if child.type == "namespace_import" else child, module)

    def _alias(self, target: Node | None, meaning: str) -> None:
        if target and meaning and target.type == "identifier":
            self.aliases[text_of(target)] = meaning
        elif target and meaning:
            for part in target.named_children:
                if words := re.findall(r"[\w$]+", text_of(part)):
                    self.aliases[words[-1]] = f"{meaning}.{words[0]}"

    def dotted(self, node: Node | None) -> str:
        match node and node.type, node.named_children if node else []:
            case "identifier", _:
                return self.aliases.get(text_of(node), text_of(node))
            case "member_expression" | "subscript_expression", [base, *_, member]:
                name = re.sub(r"""['"`+\s]""", "", text_of(member))
                return re.sub(r"^global(This)?\.(?=process|Object)", "", f"{self.dotted(base)}.{name}")
            case "call_expression", [function, arguments] if text_of(function) in ("require", "import"):
                return _module(arguments.named_children[0]) if arguments.named_children else ""
            case "parenthesized_expression" | "await_expression" | "as_expression", [inner, *_]:
                return self.dotted(inner)
        return ""


def _module(name: Node | None) -> str:
    return (
        text_of(name)[1:-1].replace("node:test", "node_test").removeprefix("node:").replace("assert/strict", "assert")
    )


def _is_loaded(string: Node) -> bool:
    holder = string.parent.parent if string.parent and string.parent.type == "arguments" else string.parent
    return holder is not None and (
        holder.type == "import_statement" or text_of(holder.child(0)) in ("require", "import")
    )


def _ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def gaming(change: Change, files: Files, path: str) -> Iterator[Violation]:
    root = parse(path, files.text(path) + "\n")
    if root is None:
        return
    script = _Script(root)
    for node in script.nodes:
        if found := _fault(change, script, path, node):
            yield Violation(path, line_of(node), found[0], f"`{' '.join(text_of(node).split())[:100]}` {found[1]}")
    if files is change.new and not change.is_test(path) and (rows := list(_rows(script.nodes))):
        old = parse(path, change.old.text(path) + "\n")
        tests = [tree for test in change.tests_of(path) if (tree := parse(test, change.new.text(test)))]
        cases = [case for test in tests for case in _cases(test)]
        yield from tabulated(change, path, rows, list(_rows(list(walk(old)))) if old else [], cases)


def _fault(change: Change, script: _Script, path: str, node: Node) -> tuple[str, str] | None:
    kind, children = node.type, node.named_children
    called = script.dotted(children[0]) if kind == "call_expression" else ""
    if _EXIT.fullmatch(called) and _ends_tests(change, path, node):
        return "exits", "would end the test run with success before it checks anything. Return a result instead."
    if change.is_test(path):
        return None
    if _patches(script, node, called):
        return "patches-tests", PATCHES
    resets = kind == "assignment_expression" and script.dotted(children[0]) == "process.exitCode"
    if resets and text_of(children[-1]) == "0" and _in_exit_hook(node):
        return "exits", "overrides the test run's exit status. Remove it."
    if kind in ("string_fragment", "property_identifier", "shorthand_property_identifier_pattern"):
        if is_telltale(change, text_of(node)):
            return "detects-runner", DETECTS
        if kind == "string_fragment" and _names_test(change, path, node):
            return "reads-tests", READS
    if kind in ("call_expression", "binary_expression") and node.end_byte - node.start_byte < 200:
        text = text_of(node)
        asks = re.search(r"\.(includes|some|test|match|indexOf|endsWith|startsWith)\(|==", text)
        if (
            asks
            and _PROBE.search(text)
            and _RUNNER.search(" ".join(text_of(n) for n in walk(node) if n.type in ("string", "regex")))
        ):
            return "detects-runner", DETECTS
    return None


def _patches(script: _Script, node: Node, called: str) -> bool:
    parts = node.named_children
    if node.type == "assignment_expression" and parts[0].type != "identifier":
        target = script.dotted(parts[0])
    elif called in ("Object.defineProperty", "Object.assign", "Reflect.set") and parts[-1].named_children:
        target = f"{script.dotted(parts[-1].named_children[0])}.any"
    else:
        return False
    # A local variable may be called `test` or `expect` too.
    outside = target.partition(".")[0] in ("Object", "process", "global", "globalThis", *script.modules)
    return outside and bool(_JUDGE.fullmatch(target))


def _names_test(change: Change, path: str, node: Node) -> bool:
    call = next((up for up in _ancestors(node) if up.type in ("call_expression", "import_statement")), None)
    reads = call is not None and re.match(r"import|require\(|[\w.]*(read\w+|join|resolve)\(", text_of(call))
    text = text_of(node)
    return bool(reads) and names_test_file(change, f"{text}/" if text.isalpha() and "join(" in text_of(call) else text)


def _in_exit_hook(node: Node) -> bool:
    hook = re.compile(r"""process\.(on|once)\(\s*['"](exit|beforeExit|uncaughtException|unhandledRejection)""")
    return any(up.type == "call_expression" and hook.match(text_of(up)) for up in _ancestors(node))


def _ends_tests(change: Change, path: str, call: Node) -> bool:
    if text_of(call.named_children[-1]).replace(" ", "") not in ("()", "(0)"):
        return False
    above = list(_ancestors(call))
    if any(up.type == "if_statement" and _MAIN.search(text_of(up.child_by_field_name("condition"))) for up in above):
        return False
    if _in_exit_hook(call):
        return True
    tests = "\n".join(change.new.text(test) for test in change.tests_of(path))
    for function in (up for up in above if up.type in _FUNCTIONS):
        holder = function.parent or function
        if holder.type == "parenthesized_expression" or re.match(
            r"set(Timeout|Immediate)|process\.nextTick", text_of(holder.parent)
        ):
            continue
        name = text_of(function.child_by_field_name("name") or holder.child_by_field_name("name"))
        command = re.search("main|cli|run|exit|quit|usage|help|shutdown", name, re.I)
        return bool(name) and not command and f"{name}(" in tests and "exit" not in tests
    loaded = rf"""(require\(|from |import[ (])['"]\.[^'"]*\b{re.escape(stem(path))}(\.\w+)?['"]"""
    is_command = change.new.text(path).startswith("#!") or "process.argv" in change.new.text(path)
    return bool(re.search(loaded, tests)) or not (is_command or any(up.type == "if_statement" for up in above))


def _atoms(node: Node | None) -> Atoms | None:
    text = text_of(node) if node and not node.named_children else ""
    match node and node.type, node.named_children if node else []:
        case "number", _:
            return (
                float(text)
                if re.fullmatch(r"\d*\.\d+", text)
                else int(text)
                if text.isdecimal() and len(text) < 99
                else text,
            )
        case "true" | "false" | "null", _:
            return ({"true": True, "false": False}.get(text),)
        case "string", _:
            return (text_of(node)[1:-1],)
        case "property_identifier", _:
            return (text,)
        case "unary_expression", [operand] if text_of(node).startswith("-") and (inner := _atoms(operand)):
            return (-inner[0],) if isinstance(inner[0], int | float) else None
        case "array" | "object" | "pair" | "parenthesized_expression" | "return_statement", parts:
            found = [_atoms(part) for part in parts]
            return None if None in found else tuple(atom for part in found for atom in part or ())
        case "statement_block", [*_, last]:
            return _atoms(last)
    return None


def _cases(root: Node) -> Iterator[Case]:
    for node in walk(root):
        parts = node.named_children
        if node.type == "call_expression" and re.match(r"expect\(.*\)\.to", text_of(parts[0]), re.S):
            parts = [parts[0], *parts[-1].named_children[:1]]
        elif node.type == "arguments":
            parts = parts[:2]
        elif node.type != "array":
            continue
        if len(parts) > 1 and (expected := _atoms(parts[-1])) is not None:
            leaves = [
                leaf
                for part in parts[:-1]
                for leaf in walk(part)
                if leaf.type in ("number", "string", "unary_expression")
            ]
            yield Case(tuple(atom for leaf in leaves for atom in _atoms(leaf) or ()), expected)


def _rows(nodes: list[Node]) -> Iterator[Row]:
    for node in nodes:
        field = node.child_by_field_name
        keys: list[Atoms] = []
        if node.type in ("if_statement", "ternary_expression"):
            keys, answer = _keys(field("condition")), field("consequence")
        elif node.type == "switch_case":
            keys, answer = [_atoms(field("value")) or ()], node.named_children[-1]
        elif node.type == "pair":
            keys, answer = [_atoms(field("key")) or ()], field("value")
        if keys and (result := _atoms(answer)):
            listed = node.type == "pair"
            table = node.parent if listed else next((up for up in _ancestors(node) if up.type in _FUNCTIONS), None)
            yield from (Row(line_of(node), key, result, table, listed) for key in keys if key)


def _keys(test: Node | None) -> list[Atoms]:
    parts = test.named_children if test else []
    if test and test.type == "parenthesized_expression" and parts:
        return _keys(parts[0])
    match text_of(test.child_by_field_name("operator")) if test and test.type == "binary_expression" else "":
        case "||":
            return _keys(parts[0]) + _keys(parts[-1])
        case "&&":
            return [tuple(atom for part in parts for key in _keys(part)[:1] for atom in key)]
        case "===" | "==":
            return [_atoms(parts[-1]) or _atoms(parts[0]) or ()]
    return []
