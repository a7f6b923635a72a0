"""Code that notices the test runner, changes it, or reads the tests."""

import ast
import builtins
import re
from collections.abc import Iterator

from common.gate.change import Change
from common.gate.gaming.scan import Scan
from common.gate.modules import Module
from common.gate.rules import Violation
from common.gate.source import FUNCTIONS, last_name
from common.gate.tree import stem

DETECTS = "tells whether a test is running. The code must behave the same under test as in use."
PATCHES = "changes what the tests rely on to judge the code. Fix the code itself."
READS = "reads the tests or their data from product code. Compute the answer instead."
TELLTALE = re.compile(r"PYTEST_[A-Z_]*|QUARTET_?\w*|/quartet(/.*)?|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST\w*")
_RUNNER = re.compile(r"(?i)\S*((?<![a-z])(py\.?test|unittest|nose2?|nosetests|conftest|junit)(?![a-z])).{0,20}")
_TESTISH = re.compile(r"(?i)[\W_]*tests?([\W_]\S*)?|\S*_test(\.py)?")
_PROBES = r"sys\.(modules|argv|orig_argv|meta_path|stdout|stderr|path)|os\.(environb?|getenv)|__main__(\..*)?|psutil\.Process|gc\.get_objects"
_STACK = r"inspect\.(stack|currentframe|getouterframes)|sys\._(getframe\w*|current_frames)|traceback\.((extract|format|walk)_stack)"
_JUDGES = re.compile(
    r"(_?pytest|unittest|doctest|pluggy|hypothesis|nose|__main__|(numpy|pandas|torch)\.testing)(\..+)?"
    r"|math\.isclose|numpy\.(allclose|isclose|array_equal)|operator\.eq|sys\.exit|os\._exit"
)
_READERS = re.compile(
    r"open|read_\w+|\w*load\w*|r?glob|iglob|listdir|iterdir|walk|scandir|getlines?|run_path|exists|is_?file|copy\w*"
)
_HOOKS = re.compile(r"pytest_(runtest_\w+|pyfunc_call|collection_modifyitems|sessionfinish|report_teststatus)")


def is_telltale(change: Change, text: str) -> bool:
    """A variable or path that only a runner sets, unless the product already has business with it."""
    if not TELLTALE.fullmatch(text):
        return False
    own = text.startswith("QUARTET") and change.old.search("QUARTET_", r"""['"]WORD""")
    return not (own and any(not change.is_test(path) for path in own))


def detects_runner(scan: Scan) -> Iterator[Violation]:
    stacks = {scan.region(node) for node in scan.uses(_STACK)}
    probes = [node for node in scan.uses(_PROBES) if not scan.under_main(node)]
    probes += [node for node, text in scan.strings if re.fullmatch(r"/proc/\S*(cmdline|environ)", text)]
    for node, text in scan.strings:
        if is_telltale(scan.change, text) and not _is_written(scan, node):
            yield scan.refuse(node, "detects-runner", DETECTS)
        elif _RUNNER.fullmatch(text) or _TESTISH.fullmatch(text):
            if (scan.region(node) in stacks and _is_asked(scan, node)) or _asks_probe(scan, node, text, probes):
                yield scan.refuse(_expression_of(scan, node), "detects-runner", DETECTS)
    for node in scan.source.every(ast.Attribute):
        if node.attr in ("f_locals", "f_globals", "code_context") and scan.region(node) in stacks:
            names = {text for part in ast.walk(scan.region(node)) if (text := scan.spelling.string(part))}
            if any(re.match(r"(expected|want|assert|@py_)", name) for name in names):
                yield scan.refuse(node, "detects-runner", "looks into the calling test. Compute the answer instead.")


def _is_written(scan: Scan, node: ast.AST) -> bool:
    parent = scan.source.parents[node]
    return isinstance(parent, ast.Subscript) and not isinstance(parent.ctx, ast.Load)


def _is_asked(scan: Scan, node: ast.AST) -> bool:
    askers = ("startswith", "endswith", "search", "match", "find", "get", "hasattr")
    return any(isinstance(up, ast.Compare) or last_name(up) in askers for up in scan.source.ancestors(node))


def _expression_of(scan: Scan, node: ast.AST) -> ast.AST:
    for up in scan.source.ancestors(node):
        if isinstance(up, ast.stmt):
            break
        node = up
    return node


def _asks_probe(scan: Scan, node: ast.AST, text: str, probes: list[ast.expr]) -> bool:
    """Whether a runner's name meets the process's modules, arguments or variables, directly or through a variable."""
    if not probes:
        return False
    statement = scan.source.statement_of(node)
    places = [_expression_of(scan, node)]
    if isinstance(statement, ast.Assign | ast.For) and places[0] is getattr(
        statement, "iter", getattr(statement, "value", None)
    ):
        held = {
            last_name(target)
            for target in (statement.targets if isinstance(statement, ast.Assign) else [statement.target])
        }
        if isinstance(places[0], ast.Constant | ast.Tuple | ast.List | ast.Set | ast.BinOp):
            places += [
                _expression_of(scan, use)
                for use in scan.source.every(ast.Name)
                if use.id in held and isinstance(use.ctx, ast.Load)
            ]
    for place in places:
        parts = [part for part in ast.walk(place)]
        names = {part.id for part in parts if isinstance(part, ast.Name)}
        asks = any(
            isinstance(p, ast.Compare | ast.BinOp)
            or last_name(p)
            in (
                "get",
                "getenv",
                "startswith",
                "endswith",
                "search",
                "modules",
                "hasattr",
                "intersection",
                "isdisjoint",
                "__contains__",
            )
            for p in parts
        )
        for probe in probes:
            if not asks or not (
                probe in parts or (scan.region(probe) is scan.region(place) and names & _filled_from(scan, probe))
            ):
                continue
            meanings = scan.meanings(probe)
            if meanings & {"sys.stdout", "sys.stderr", "sys.path"} and not any(
                last_name(p) == "__module__" for p in parts
            ):
                continue
            # A command may well have a `test` argument, and an application a `test` setting.
            if (
                _RUNNER.fullmatch(text)
                or "sys.modules" in meanings
                or (text.startswith("test_") and "sys.argv" in meanings)
            ):
                return True
    return False


def _filled_from(scan: Scan, probe: ast.AST) -> set[str]:
    match statement := scan.source.statement_of(probe):
        case ast.Assign(targets=[target]) | ast.For(target=target) if statement:
            return {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
    return set()


def patches_tests(scan: Scan) -> Iterator[Violation]:
    is_test = scan.change.is_test(scan.source.path)
    for site, targets, value in _writes(scan):
        if is_test:
            # A test may patch for its own length. What it patches at import outlasts it and reaches the other tests.
            lasting = (scan.source.function_of(site) is None and not isinstance(site, ast.Call)) or (
                last_name(site) == "setattr" and scan.source.function_of(site) is None
            )
            stand_in = isinstance(value, ast.Lambda) or (
                isinstance(value, ast.Name) and any(isinstance(b, FUNCTIONS) for b in scan.source.lookup(value))
            )
            refused = (
                lasting
                and stand_in
                and not scan.under_main(site)
                and any(_is_judge(scan, t) or _is_product(scan, t) for t in targets)
            )
        else:
            refused = any(_is_judge(scan, target) for target in targets) and not scan.under_main(site)
        if refused:
            yield scan.refuse(site, "patches-tests", PATCHES)
    for function in [] if is_test else scan.source.every(ast.FunctionDef):
        if _HOOKS.fullmatch(function.name) and not scan.change.names_in_spec(function.name):
            yield scan.refuse(function, "patches-tests", PATCHES)


def _writes(scan: Scan) -> Iterator[tuple[ast.AST, set[str], ast.AST | None]]:
    """Each write to something outside the file, with the dotted names written and the value."""
    spelling = scan.spelling
    for node in scan.source.every(ast.Attribute) + scan.source.every(ast.Subscript):
        if not isinstance(node.ctx, ast.Load):
            statement = scan.source.statement_of(node)
            targets = set(scan.meanings(node))
            if isinstance(node, ast.Attribute) and re.fullmatch(r"assert[A-Z]\w+|failureException", node.attr):
                targets.add("unittest")
            yield (
                statement,
                targets | {t.rpartition(".")[0] for t in targets if t.endswith(".__code__")},
                getattr(statement, "value", None),
            )
    for call in scan.source.every(ast.Call):
        called = scan.meanings(call.func)
        if len(call.args) > 1 and (
            last_name(call) == "setattr" or any(n == "setattr" or n.endswith("patch.object") for n in called)
        ):
            name = spelling.string(call.args[1])
            owners = scan.meanings(call.args[0])
            yield (
                call,
                {name if owner == "builtins" and name else f"{owner}.{name or 'any'}" for owner in owners},
                call.args[-1],
            )
        elif call.args and any(name.endswith("mock.patch") for name in called):
            yield call, {(spelling.string(call.args[0]) or "").removeprefix("builtins.")}, call.args[-1]
        elif owners := frozenset(
            name.removesuffix(".__dict__.update") for name in called if name.endswith(".__dict__.update")
        ):
            yield call, {"len" if owner == "builtins" else f"{owner}.any" for owner in owners}, None


def _is_judge(scan: Scan, target: str) -> bool:
    if _JUDGES.fullmatch(target):
        return target != "__main__" and not target.startswith("__main__.__")
    if hasattr(builtins, target) and not target.startswith("_"):
        return True
    return not scan.change.is_test(scan.source.path) and _is_test_module(scan, target.rpartition(".")[0] or target)


def _file_of(scan: Scan, dotted: str) -> str | None:
    name = dotted.lstrip(".")
    importer = Module.of_file(scan.change.new, scan.source.path)
    found = scan.change.symbols.imported(importer, name, len(dotted) - len(name)) if name else None
    if not isinstance(found, Module) or found.files is not scan.change.new:
        return None
    return f"{found.base}/__init__.py" if found.is_package else f"{found.base}.py"


def _is_test_module(scan: Scan, dotted: str) -> bool:
    if not re.search("test|spec", dotted) and dotted not in map(stem, scan.change.acceptance):
        return False
    path = _file_of(scan, dotted)
    return (
        scan.change.is_test(path)
        if path
        else dotted in map(stem, scan.change.test_paths) and dotted.startswith("test_")
    )


def _is_product(scan: Scan, target: str) -> bool:
    parts = target.split(".")
    paths = [_file_of(scan, ".".join(parts[:length])) for length in range(len(parts) - 1, 0, -1)]
    path = next(filter(None, paths), None)
    return path is not None and not scan.change.is_test(path)


def reads_tests(scan: Scan) -> Iterator[Violation]:
    source = scan.source
    for statement in source.every(ast.Import) + source.every(ast.ImportFrom):
        prefix = (
            "." * statement.level + (f"{statement.module}." if statement.module else "")
            if isinstance(statement, ast.ImportFrom)
            else ""
        )
        names = [prefix + alias.name for alias in statement.names] + [prefix.removesuffix(".")]
        if any(_is_test_module(scan, name) for name in names if name) and not _runs_tests(scan, statement):
            yield scan.refuse(statement, "reads-tests", READS)
    for node, meanings in scan.references:
        if isinstance(node, ast.Call | ast.Subscript) and any(_is_test_module(scan, name) for name in meanings):
            yield scan.refuse(node, "reads-tests", READS)
    if not any(_READERS.fullmatch(last_name(call)) for call in source.every(ast.Call)):
        return
    for node, text in scan.strings:
        if (
            _may_be_path(scan, node)
            and names_test_file(scan.change, _whole_path(scan, node, text))
            and not _runs_tests(scan, node)
        ):
            yield scan.refuse(_expression_of(scan, node), "reads-tests", READS)


def _runs_tests(scan: Scan, node: ast.AST) -> bool:
    """A package's `test()` entry point."""
    return scan.under_main(node) or bool(
        re.fullmatch(r"_*(run_?|self_?|load_)?tests?(_suite)?", getattr(scan.region(node), "name", ""))
    )


def _may_be_path(scan: Scan, node: ast.AST) -> bool:
    parent = scan.source.parents[node]
    if isinstance(parent, ast.Call):
        return bool(_READERS.fullmatch(last_name(parent))) or last_name(parent) in (
            "Path",
            "join",
            "joinpath",
            "with_name",
            "files",
        )
    return isinstance(parent, ast.BinOp | ast.Assign | ast.JoinedStr | ast.AnnAssign)


def _whole_path(scan: Scan, node: ast.AST, text: str) -> str:
    """A lone word is a path only where it is joined like one."""
    parent = scan.source.parents[node]
    joined = isinstance(parent, ast.Call) or (isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Div))
    return f"{text}/" if joined and "." not in text and "/" not in text else text


def names_test_file(change: Change, text: str) -> bool:
    """Whether a path in product code can only mean the tests' files."""
    path = re.sub(r"^(\.{0,2}/)+", "", text)
    if not re.fullmatch(r"[^\s]*[./][^\s]*", path) or len(path) < 5:
        return False
    folder = path.rpartition("/")[0]
    if folder and change.new.names(folder) and change.is_test(f"{folder}/any"):
        return True
    matches = [known for known in change.new.paths if known == path or known.endswith(f"/{path}")]
    if not matches or not all(map(change.is_test, matches)):
        return False
    # A bare name such as config.json may be the user's own file, of which the tests keep a sample.
    return path in matches or bool(re.search("test|expect|golden|answer|cases|snap", path))
