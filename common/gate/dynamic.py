"""Signs that a module or a class makes names at run time, so that reading it cannot list them all."""

import ast
import re

from common.gate.source import FUNCTIONS, Source, code_of

_WRITES_GLOBALS = re.compile(
    r"""\bglobals\(\)(?!\s*(
        \[[^\]\n]*\](?!\s*=[^=]) | \.(get|items|keys|values|copy)\b | : | ,\s*locals\(\),
    ))
    | (?<![\w.])exec\([^,\n]*\)\s*$ | global_enum
    | sys\.modules\[[^\]\n]*(__name__|__package__) | sys\.modules\.get\(__name__
    | ^[^\s\#].*\b(locals|vars)\(\) | ^\s+(locals|vars)\(\)(\[|\.update)""",
    re.M | re.X,
)
_WRITES_MODULES = re.compile(r"sys\.(meta_path|modules\[.*\]\s*=[^=]|modules\.(update|setdefault))|__path__\s*[=.+]")
_WRITES_ATTRIBUTES = re.compile(
    r"""setattr(__)?\((self|cls|type\(self\)|self\.__class__),\ [^'] | \)\.__setattr__\([^'] | __class__\ =[ ]
    | update_wrapper | (__dict__|vars\(\w*\)|locals\(\))(\.update|\.setdefault|\[.*\]\ =\ |\ =\ )
    | =\ (self\.__dict__|vars\(self\))$""",
    re.M | re.X,
)
# These only restore attributes that some other method made.
_RESTORERS = ("__setstate__", "__getstate__", "__copy__", "__deepcopy__", "__reduce__")


def writes_globals(source: Source) -> bool:
    suspect = any(word in source.text for word in ("globals()", "exec(", "sys.modules", "locals()", "vars()", "_enum"))
    return suspect and bool(_WRITES_GLOBALS.search(source.text))


def writes_modules(source: Source) -> bool:
    return bool(_WRITES_MODULES.search(source.text))


def writes_attributes(cls: ast.AST) -> bool:
    body = [node for node in getattr(cls, "body", ()) if getattr(node, "name", "") not in _RESTORERS]
    return any(_WRITES_ATTRIBUTES.search(ast.unparse(node)) for node in body)


def answers_any_name(source: Source) -> bool:
    """Whether the module has a `__getattr__` that does more than compare the name with literals and then raise."""
    for hook in source.bindings(source.tree).get("__getattr__", ()):
        body = code_of(hook) if isinstance(hook, FUNCTIONS) else []
        if not body or not isinstance(body[-1], ast.Raise) or not all(map(_is_literal_case, body[:-1])):
            return True
    return False


def _is_literal_case(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(ast.Compare(ast.Name(), [ast.Eq()], [ast.Constant()]), _, others):
            return all(map(_is_literal_case, others))
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Assign)


def quotes(source: Source, name: str) -> bool:
    """Whether a name is in a string outside `__all__`, from which some registry may bind it."""
    return bool(re.search(rf"""['"]{name}['"]""", re.sub(r"__all__[^=\n]*=\s*[\[(][^\])]*", "", source.text)))
