"""Brian2's integration schemes, applied to each population."""

from functools import lru_cache

from neuromod.circuit.brian import brian2
from neuromod.circuit.expressions import MATH_CONSTANTS, names, rename
from neuromod.circuit.model import Model, Statement, dotted
from neuromod.errors import InputError, located

_MOST_SUBSTITUTED = 20_000


def discretise(model: Model) -> None:
    """Fill in each population's update. Inputs from other populations are held over a step."""
    for name, population in model.populations.items():
        if model.members(name, "state"):
            with located(f"populations.{name}"):
                population.update = _update(model, name)


def _update(model: Model, name: str) -> list[Statement]:
    population = model.populations[name]
    states = model.members(name, "state")
    # One Euler step sees each derived variable once, so it can use the value that is already computed.
    inlined: dict[str, str] = {}
    if population.method != "euler" or population.substeps > 1:
        for variable in model.members(name, "derived"):
            expression = model.variables[variable].expression
            if {*names(expression)} & {"t", *states, *inlined}:
                inlined[variable] = _substituted(variable, expression, inlined)
    derivatives = [_substituted(state, model.variables[state].expression, inlined) for state in states]

    # Numbered names make populations of one kind the same problem, which is then solved once.
    used = dict.fromkeys([*states, *(used for text in derivatives for used in names(text))])
    numbered = {used: f"q{i:05}" for i, used in enumerate(used) if used not in ("t", *MATH_CONSTANTS)}
    equations = "\n".join(
        f"d{numbered[state]}/dt = {rename(text, lambda used: numbered.get(used, used))} : 1"
        for state, text in zip(states, derivatives, strict=True)
    )
    original = {number: used for used, number in numbered.items()}

    def restored(identifier: str) -> str:
        return identifier[:-6] + original.get(identifier[-6:], identifier[-6:])

    statements = _integrate(equations, population.method)
    return [(restored(target), rename(expression, restored)) for target, expression in statements]


def _substituted(name: str, expression: str, inlined: dict[str, str]) -> str:
    text = rename(expression, lambda used: inlined.get(used, used))
    if len(text) > _MOST_SUBSTITUTED:
        raise InputError(f"{dotted(name)} is too long once written out; use method = 'euler' with one sub-step")
    return text


@lru_cache(maxsize=256)
def _integrate(equations: str, method: str) -> list[Statement]:
    b2 = brian2()
    try:
        code = b2.StateUpdateMethod.stateupdaters[method](b2.Equations(equations), {})
    except b2.stateupdaters.base.UnsupportedEquationsException:
        raise InputError(f"{method} needs each derivative to be linear in its own variable") from None
    except (SyntaxError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"Brian2 cannot integrate these equations: {error}") from None
    statements = [line.partition(" = ")[::2] for line in code.splitlines() if line.startswith("_")]
    for _, expression in statements:
        if {*names(expression)} & {"zoo", "nan", "I"}:
            raise InputError("an equation divides by zero or has no real value")
    return statements
