"""Takes what is constant over a run out of an expression, so that the loop need not divide by it."""

import ast
from collections.abc import Iterable


class Hoister(ast.NodeTransformer):
    """Replaces each constant part by a name, and collects those names' expressions in `hoisted`."""

    def __init__(self, constants: Iterable[str]) -> None:
        self.constants = set(constants)
        self.hoisted: dict[str, str] = {}

    def __call__(self, expression: str) -> str:
        return ast.unparse(self.visit(ast.parse(expression, mode="eval").body))

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Constant) or not isinstance(node, ast.expr):
            return node
        if self._is_constant(node):
            return self._named(ast.unparse(node))
        if isinstance(node, ast.Call):
            node.args = [self.visit(argument) for argument in node.args]  # type: ignore[misc]
            return node
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
            return self._product(node)
        return self.generic_visit(node)

    def _product(self, node: ast.BinOp) -> ast.expr:
        constant, changing = "1", ""
        for sign, factor in _factors(node, "*"):
            if self._is_constant(factor):
                constant += f" {sign} ({ast.unparse(factor)})"
            else:
                changing += f" {sign} ({ast.unparse(self.visit(factor))})"
        first = "1" if constant in ("1", "1 * (1)") else self._named(constant).id
        return ast.parse((first + changing).removeprefix("1 * "), mode="eval").body

    def _named(self, expression: str) -> ast.Name:
        return ast.Name(self.hoisted.setdefault(expression, f"_constant{len(self.hoisted)}"), ast.Load())

    def _is_constant(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self.constants
        return all(map(self._is_constant, node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)))


def _factors(node: ast.expr, sign: str) -> list[tuple[str, ast.expr]]:
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div)):
        return [(sign, node)]
    flipped = {"*": "/", "/": "*"}[sign]
    return _factors(node.left, sign) + _factors(node.right, flipped if isinstance(node.op, ast.Div) else sign)
