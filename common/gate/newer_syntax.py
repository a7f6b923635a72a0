"""Rewrites syntax newer than this interpreter into older syntax with the same names, so every rule still applies."""

import libcst as cst

_EMPTY = cst.Module([])
_FORMATTED = (cst.FormattedString, cst.TemplatedString)


def lower(text: str) -> tuple[str, frozenset[str]] | None:
    """The older text and the type parameters that it lost, or None if libcst cannot parse it either."""
    lowering = _Lowering()
    try:
        return cst.parse_module(text).visit(lowering).code, frozenset(lowering.type_parameters)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError):
        return None


class _Lowering(cst.CSTTransformer):
    def __init__(self) -> None:
        self.type_parameters: set[str] = set()

    def on_leave(self, original_node: cst.CSTNodeT, updated_node: cst.CSTNodeT) -> cst.CSTNodeT:
        return self._lowered(original_node, updated_node)  # type: ignore[return-value]

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.ConcatenatedString)

    def _lowered(self, original: cst.CSTNode, node: cst.CSTNode) -> cst.CSTNode:
        match node:
            case cst.TypeParam():
                self.type_parameters.add(node.param.name.value)
            case cst.FunctionDef() | cst.ClassDef():
                return node.with_changes(type_parameters=None)
            case cst.TypeAlias():
                return cst.Assign([cst.AssignTarget(node.name)], cst.Lambda(cst.Parameters(), node.value))
            case cst.ExceptHandler(type=cst.Tuple() as kinds) | cst.ExceptStarHandler(type=cst.Tuple() as kinds):
                return node.with_changes(type=kinds.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]))
            case cst.FormattedString() | cst.TemplatedString() | cst.ConcatenatedString():
                return self._as_call(original, node)
            case cst.LazyImport():
                return cst.Import(node.names)
            case cst.LazyImportFrom():
                return cst.ImportFrom(node.module, node.names, node.relative, node.lpar, node.rpar)
            case cst.ListComp(elt=cst.StarredElement() as star) | cst.SetComp(elt=cst.StarredElement() as star):
                return node.with_changes(elt=star.value)
        return node

    def _as_call(self, original: cst.CSTNode, string: cst.CSTNode) -> cst.CSTNode:
        """A formatted string as a call on its fields, over as many lines."""
        pieces = []
        rest = string
        while isinstance(rest, cst.ConcatenatedString):
            pieces.append(rest.left)
            rest = rest.right
        formatted = [piece for piece in (*pieces, rest) if isinstance(piece, _FORMATTED)]
        if not formatted:
            return string
        fields = [part.expression for piece in formatted for part in piece.parts if hasattr(part, "expression")]
        arguments = "".join(f"({_EMPTY.code_for_node(field.visit(self))})," for field in fields)
        padding = "\n" * (_EMPTY.code_for_node(original).count("\n") - arguments.count("\n"))
        return cst.parse_expression(f'"".format({arguments}{padding})')
