"""Arithmetic expressions. Nothing from a file reaches Brian2 or Python's compiler before `parse` accepts it."""

import ast
import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from reprlib import Repr
from typing import Any

import numpy as np

from neuromod.errors import InputError, unknown

MOST_CHARACTERS = 2_000
MOST_DEPTH = 60
# Brian2 does algebra in exact integers, where nested powers take for ever.
MOST_POWER = 64

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in (
            *("exp", "expm1", "log", "log1p", "log10", "sqrt", "abs", "sign", "floor", "ceil", "clip"),
            *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh"),
        )
    },
    "int": lambda x: np.trunc(1.0 * x),
}
MATH_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}

_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod, ast.FloorDiv)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)

_quote = Repr()
_quote.maxstring = 90
quoted = _quote.repr


def parse(text: str) -> ast.expr:
    """The tree of `text`, if it is only arithmetic on names, `population.name` and known functions."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{quoted(text)} is longer than the limit of {MOST_CHARACTERS:,} characters")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        hint = "; multiply by a unit, as in 30*second" * bool(re.search(r"\d\s*[A-Za-z]+\s*$", text))
        raise InputError(f"{quoted(text)} is not an arithmetic expression{hint}") from None
    _check(tree, text, depth=0, power=1.0)
    return tree


def _check(node: ast.expr, text: str, depth: int, power: float) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"{quoted(text)} is nested more than {MOST_DEPTH} deep; name some of its parts")
    children: list[ast.expr]
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name()):
            return
        case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
            return
        case ast.BinOp(base, ast.Pow(), exponent):
            _check(exponent, text, depth + 1, 1.0)
            power *= _largest_literal_value(exponent)
            if not power <= MOST_POWER:
                raise InputError(f"{quoted(text)} has a power above the limit of {MOST_POWER}")
            children = [base]
        case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
            children = [left, right]
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(f"{quoted(text)} is not an arithmetic expression; write powers with **, not ^")
        case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Not(), operand):
            children = [operand]
        case ast.BoolOp(values=values):
            children = values
        case ast.Compare(left, [comparison], [right]) if isinstance(comparison, _COMPARISONS):
            children = [left, right]
        case ast.Call(ast.Name(name), arguments, []):
            if name not in FUNCTIONS:
                raise unknown("function", name, FUNCTIONS)
            if len(arguments) != (expected := 3 if name == "clip" else 1):
                raise InputError(f"{name} takes {expected} argument(s), not {len(arguments)}, in {quoted(text)}")
            children = arguments
        case _:
            raise InputError(f"{quoted(text)} is not an arithmetic expression")
    for child in children:
        _check(child, text, depth + 1, power)


def _largest_literal_value(node: ast.expr) -> float:
    """The size of an exponent with each name taken as 1, or else of its largest literal."""
    literals = [abs(n.value) for n in ast.walk(node) if isinstance(n, ast.Constant)]  # type: ignore[arg-type]
    text = ast.unparse(node)
    with np.errstate(all="ignore"):
        value = abs(evaluate(rename(text, lambda name: "1"), {}))
    return max(1.0, *literals, 0.0 if math.isnan(value) else value)


def is_condition(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not)


class _Renamer(ast.NodeTransformer):
    def __init__(self, replacement: Callable[[str], str]) -> None:
        self.replacement = replacement

    def visit_Name(self, node: ast.expr) -> ast.expr:
        return ast.parse(self.replacement(ast.unparse(node)), mode="eval").body

    visit_Attribute = visit_Name

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.args = [self.visit(argument) for argument in node.args]
        return node


def rename(text: str, replacement: Callable[[str], str]) -> str:
    """An accepted expression with each name, dotted or not, replaced by an expression. Functions stay."""
    return ast.unparse(_Renamer(replacement).visit(ast.parse(" ".join(text.split()), mode="eval")))


@lru_cache(maxsize=65_536)
def names(text: str) -> tuple[str, ...]:
    """The names that an accepted expression reads, in order."""
    found: dict[str, str] = {}
    rename(text, lambda name: found.setdefault(name, name))
    return tuple(found)


class _Elementwise(ast.NodeTransformer):
    """Logic as arithmetic, which works on arrays and needs no branches, and every number as a float."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        joint = " & " if isinstance(node.op, ast.And) else " | "
        return ast.parse(joint.join(f"(({self._text(v)}) != 0)" for v in node.values), mode="eval").body

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return ast.parse(f"({self._text(node.operand)}) == 0", mode="eval").body
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        # A small whole power is a few multiplications; any other is a call to the C library.
        if isinstance(node.op, ast.Pow) and isinstance(node.right, ast.Constant):
            return ast.BinOp(self.visit(node.left), node.op, node.right)
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Constant(float(node.value))  # type: ignore[arg-type]

    def _text(self, node: ast.expr) -> str:
        return ast.unparse(self.visit(node))


def elementwise(text: str) -> str:
    return ast.unparse(_Elementwise().visit(ast.parse(text, mode="eval")))


class _NumPyLiterals(ast.NodeTransformer):
    """NumPy's floats give inf or NaN, as compiled code does, where Python's would raise."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Call(ast.Name("_number", ast.Load()), [node], [])


_NAMESPACE = {"__builtins__": {}, "_number": np.float64, **FUNCTIONS, **MATH_CONSTANTS}


@lru_cache(maxsize=65_536)
def _compiled(text: str) -> Any:
    tree = _NumPyLiterals().visit(ast.parse(elementwise(text), mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<circuit>", "eval")


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """The value of an accepted expression on NumPy floats or arrays."""
    return values[text] if text in values else eval(_compiled(text), _NAMESPACE, values)
