"""Expressions as LaTeX mathematics, with their terms in the order in which they were written."""

import ast
import re

GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu"),
    *("nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"),
)
_SPECIAL = {
    "inf": r"\infty",
    "dt": r"\Delta t",
    "second": r"\mathrm{s}",
    "hertz": r"\mathrm{Hz}",
    "volt": r"\mathrm{V}",
}
_SPECIAL |= {f"initial_{name}": rf"\{name}_{{0}}" for name in GREEK[:3]}
_BRACKETS = {"sqrt": (r"\sqrt{", "}"), "abs": (r"\left|", r"\right|"), "floor": (r"\left\lfloor ", r"\right\rfloor")}
_BRACKETS |= {"ceil": (r"\left\lceil ", r"\right\rceil")}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Lt: "<", ast.LtE: r"\le", ast.Gt: ">", ast.GtE: r"\ge", ast.Eq: "="}
_SIGNS |= {ast.NotEq: r"\ne", ast.And: r"\land", ast.Or: r"\lor", ast.USub: "-", ast.UAdd: "+", ast.Not: r"\lnot "}

# How tightly each kind of expression holds together.
_LOGIC, _COMPARISON, _SUM, _PRODUCT, _FRACTION, _ATOM = range(6)


def _upright(name: str) -> str:
    return r"\mathrm{" + name.replace("_", r"\_") + "}"


def symbol(name: str) -> str:
    """`tau1` is τ with a subscript, `x` is italic and `rate` upright. A population's name goes above its variable's."""
    population, _, own = name.rpartition(".")
    stem, index = re.fullmatch(r"([A-Za-z]+)_?(.*)", own).groups()  # type: ignore[union-attr]
    if own in _SPECIAL:
        written = _SPECIAL[own]
    elif stem in GREEK or len(stem) == 1:
        # tau_1 and tau1 may both exist, so they must not look alike.
        index = f"_{index}" if index[:1].isdigit() and own != stem + index else index
        written = "\\" * (stem in GREEK) + stem + f"_{{{_upright(index)}}}" * bool(index)
    else:
        written = _upright(own)
    return f"{{{written}}}^{{({_upright(population)})}}" if population else written


def mathematics(expression: str) -> str:
    """Of an accepted expression whose names are as users write them."""
    return _within(ast.parse(expression, mode="eval").body, _LOGIC)


def _within(node: ast.expr, tightness: int) -> str:
    text, holds = _written(node)
    return text if holds >= tightness else rf"\left({text}\right)"


def _written(node: ast.expr) -> tuple[str, int]:
    match node:
        case ast.Constant(value):
            digits, _, power = repr(value).removesuffix(".0").partition("e")
            return (rf"{digits} \times 10^{{{int(power)}}}", _PRODUCT) if power else (digits, _ATOM)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return f"{_within(left, _SUM)} {_SIGNS[type(sign)]} {_within(right, _PRODUCT)}", _SUM
        case ast.BinOp(left, ast.Mult(), right):
            first = _within(left, _SUM if isinstance(left, ast.UnaryOp) else _PRODUCT)
            joint = r"\," if isinstance(left, ast.Constant) and isinstance(right, ast.Name) else r" \cdot "
            return first + joint + _within(right, _PRODUCT), _SUM if first.startswith("-") else _PRODUCT
        case ast.BinOp(left, ast.Div() | ast.FloorDiv() as sign, right):
            fraction = rf"\frac{{{_within(left, _LOGIC)}}}{{{_within(right, _LOGIC)}}}"
            return (fraction, _FRACTION) if isinstance(sign, ast.Div) else (fraction.join(_BRACKETS["floor"]), _ATOM)
        case ast.BinOp(left, ast.Mod(), right):
            return rf"{_within(left, _FRACTION)} \bmod {_within(right, _FRACTION)}", _COMPARISON
        case ast.BinOp(left, ast.Pow(), right):
            return f"{{{_within(left, _ATOM)}}}^{{{_within(right, _LOGIC)}}}", _FRACTION
        case ast.UnaryOp(sign, operand):
            return _SIGNS[type(sign)] + _within(operand, _PRODUCT), _SUM
        case ast.Compare(left, [sign], [right]):
            return f"{_within(left, _SUM)} {_SIGNS[type(sign)]} {_within(right, _SUM)}", _COMPARISON
        case ast.BoolOp(sign, values):
            return f" {_SIGNS[type(sign)]} ".join(_within(value, _COMPARISON) for value in values), _LOGIC
        case ast.Call(ast.Name(name), arguments):
            opening, closing = _BRACKETS.get(name, (rf"\operatorname{{{name}}}\left(", r"\right)"))
            return opening + ", ".join(_within(argument, _LOGIC) for argument in arguments) + closing, _ATOM
    return symbol(ast.unparse(node)), _ATOM
