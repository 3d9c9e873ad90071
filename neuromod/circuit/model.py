"""A checked circuit, with kinds resolved and every name made unique: all that later steps need of a file."""

from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from neuromod.circuit.expressions import names
from neuromod.circuit.schema import Bounds, Method, Noise

# What a circuit can read of the step that has just been taken.
SIGNALS = ("reward", "td_error", "choice_probability", "value_variance")
# Brian2's integrators keep `dt` for a sub-step, so a user's `dt` goes by another name.
STEP = "step_length"
READOUTS = ("alpha", "beta", "gamma", "reward_baseline")
STARTS = ("initial_alpha", "initial_beta", "initial_gamma")

Statement = tuple[str, str]


def flat(name: str) -> str:
    """`serotonin.rate` as one identifier."""
    return name.replace(".", "__")


def dotted(text: str) -> str:
    """Identifiers as users write them."""
    return text.replace("__", ".").replace(STEP, "dt")


def population_of(name: str) -> str:
    return name.partition("__")[0]


class _Node(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Parameter(_Node):
    expression: str
    about: str = ""
    unit: str = "1"


class Variable(_Node):
    """A state's expression is its derivative. An input is the sum of the projections to it."""

    role: Literal["state", "derived", "input", "noise", "noise_end"]
    expression: str = "0"
    unit: str = "1"
    about: str = ""
    unless_refractory: bool = False


class Projection(_Node):
    source: str
    target: str
    weight: str


class Spiking(_Node):
    """`decoded` is a state. If `counted`, it holds the last step's rate; otherwise `reset` includes its jump."""

    neurons: int
    threshold: str
    reset: list[Statement]
    refractory: str | None
    decoded: str
    counted: bool

    @property
    def expressions(self) -> list[str]:
        return [self.threshold, *(expression for _, expression in self.reset)]


class Population(_Node):
    about: str
    kind: str | None
    method: Method
    substeps: int
    carries_td_error: bool
    plastic: list[str]
    spiking: Spiking | None = None
    # One sub-step, from Brian2: temporaries, and last the new value of each state `x` as `_x`.
    update: list[Statement] = []


class Model(_Node):
    """Parameters and variables are in an order in which they can be evaluated."""

    about: str = ""
    parameters: dict[str, Parameter] = {}
    populations: dict[str, Population] = {}
    variables: dict[str, Variable] = {}
    projections: list[Projection] = []
    noise: dict[str, Noise] = {}
    bounds: dict[str, Bounds] = {}
    initial: dict[str, str] = {}
    readouts: dict[str, str] = {}
    measures: dict[str, Variable] = {}
    # The SI value of each unit that an expression names.
    units: dict[str, float] = {}

    @cached_property
    def states(self) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.role == "state"]

    @cached_property
    def spiking(self) -> dict[str, Spiking]:
        return {name: population.spiking for name, population in self.populations.items() if population.spiking}

    @cached_property
    def noise_of_rates(self) -> dict[str, Noise]:
        """The noises that have one value a run. In a spiking population each neuron has its own."""
        return {name: noise for name, noise in self.noise.items() if population_of(name) not in self.spiking}

    @cached_property
    def outputs(self) -> list[str]:
        """The variables that leave their population, by a projection or a read-out."""
        used = {projection.source for projection in self.projections}
        used |= {name for expression in self.readouts.values() for name in names(expression)}
        return [name for name in self.variables if name in used]

    def members(self, population: str, *roles: str) -> list[str]:
        return [
            name
            for name, variable in self.variables.items()
            if population_of(name) == population and (not roles or variable.role in roles)
        ]

    def incoming(self, target: str) -> list[Projection]:
        return [projection for projection in self.projections if projection.target == target]

    def definition(self, name: str) -> str:
        """The expression of a derived variable or an input."""
        terms = [f"({each.weight}) * " * (each.weight != "1") + each.source for each in self.incoming(name)]
        return " + ".join(terms) or self.variables[name].expression

    def reads(self, name: str) -> bool:
        expressions = [variable.expression for variable in (self.variables | self.measures).values()]
        expressions += [expression for spiking in self.spiking.values() for expression in spiking.expressions]
        return any(name in names(expression) for expression in (*expressions, *self.readouts.values()))
