"""A circuit stepped by a user's own training loop."""

import math
from collections.abc import Sequence
from reprlib import repr as abbreviated
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from neuromod.agents import Agent, Transition
from neuromod.circuit import Circuit
from neuromod.circuit.constants import NEUTRAL_STARTS
from neuromod.circuit.model import READOUTS, dotted, flat
from neuromod.circuit.stability import check_stability
from neuromod.engine import loop
from neuromod.engine.block import Block, Group
from neuromod.engine.hooks import Hook
from neuromod.engine.schedule import Schedule
from neuromod.engine.setup import Setup
from neuromod.errors import InputError, unknown
from neuromod.interop.starts import Start, as_circuit
from neuromod.kernels import kernel
from neuromod.kernels.layout import WIDE_LANES
from neuromod.tasks.base import Outcome, Task

# Where each thing that a caller gives is put for the stages to find.
_PATHS = {
    "reward": "task.paid",
    "td_error": "agent.error",
    "choice_probability": "policy.probability",
    "value_variance": "policy.variance",
    "action": "policy.action",
}


class MetaParameters(NamedTuple):
    alpha: Any
    beta: Any
    gamma: Any


class _CallersTask(Task):
    internal: ClassVar[bool] = True
    states: ClassVar[int] = 1

    actions: int

    def state(self) -> dict[str, Any]:
        return {"paid": 0.0}

    @kernel
    def reset(self) -> int:
        return 0

    @kernel
    def step(self, action: int) -> Outcome:
        return 0, self.paid, False, False


class _CallersAgent(Agent):
    internal: ClassVar[bool] = True

    alpha: float
    beta: float
    gamma: float

    def state(self, task: Task) -> dict[str, Any]:
        return {"error": 0.0}

    @kernel
    def preference(self, observation: int, action: int) -> float:
        return 0.0

    @kernel
    def td_error(self, step: Transition) -> float:
        return self.error

    @kernel
    def learn(self, step: Transition, td_error: float) -> None:
        pass


class _Settings(Start):
    copies: Annotated[int, Field(ge=1, le=WIDE_LANES)]
    seed: Annotated[int, Field(ge=0, lt=2**63)]
    interventions: Sequence[Hook]


class CircuitStepper:
    """A circuit for your own training loop: read `alpha`, `beta` and `gamma`, act and learn, then call `step`.

    The keywords give where they start, and `dt` the seconds that a step lasts. With `copies`, as for a vector of
    environments, values go in and come out as arrays. Copy n has the noise of run n of `simulate` with that `seed`.
    `stepper["serotonin.rate"]` is any variable's present value. It can be copied and pickled, for a checkpoint.
    """

    def __init__(
        self,
        circuit: Circuit | str,
        *,
        alpha: float = NEUTRAL_STARTS["alpha"],
        beta: float = NEUTRAL_STARTS["beta"],
        gamma: float = NEUTRAL_STARTS["gamma"],
        dt: Any = 1.0,
        seed: int = 0,
        copies: int | None = None,
        interventions: Sequence[Hook] = (),
    ) -> None:
        self.circuit, self._is_single = as_circuit(circuit), copies is None
        if spiking := list(self.circuit.model.spiking):
            raise InputError(f"{self.circuit.name}: {spiking[0]} is a spiking population; use to_brian2")
        self._settings = _Settings(alpha, beta, gamma, dt, 1 if copies is None else copies, seed, interventions)
        self._begin()

    def _begin(self) -> None:
        settings, hooks = self._settings, tuple(self._settings.interventions)
        locked_to = [action for hook in hooks if (action := getattr(hook, "action", None)) is not None]
        task = _CallersTask(1 + max(locked_to, default=0), dt=settings.dt)
        setup = Setup(task, _CallersAgent(**settings.meta_parameters()), self.circuit, hooks)
        setup.check(None)
        check_stability(self.circuit, [setup.circuit_values])
        schedule = Schedule(settings.seed, steps=None, episodes=None, record_every=1)
        self._block = block = Block([Group(setup, range(settings.copies))], schedule, np.empty((0, settings.copies, 0)))
        self._inputs = {name: block.memory[path] for name, path in _PATHS.items()}
        self._needed = {name for name in _PATHS if self.circuit.model.reads(name)} | (
            {"action"} if locked_to else set()
        )
        self._outputs = {name: block.memory[f"agent.{name}"] for name in READOUTS}
        self._outputs["td_error"] = block.memory["signals.td_error"]
        block.take(loop.READ_OUT)

    def step(
        self,
        reward: Any,
        td_error: Any = None,
        *,
        choice_probability: Any = None,
        value_variance: Any = None,
        action: Any = None,
    ) -> MetaParameters:
        """Take in one step's outcome, and return α, β and γ for the next. What the circuit reads must be given."""
        for name, value in zip(_PATHS, (reward, td_error, choice_probability, value_variance, action), strict=True):
            if value is not None:
                self._put(name, value)
            elif name in self._needed:
                raise InputError(f"{name} is needed by {self.circuit.name} or an intervention; pass it to step")
        self._block.step = self._block.take(loop.STEP_TASK | loop.LEARN | loop.ADVANCE)
        self._block.take(loop.READ_OUT)
        return MetaParameters(self.alpha, self.beta, self.gamma)

    def _put(self, name: str, value: Any) -> None:
        """One value that is not finite would spoil the circuit for good."""
        try:
            numbers = float(value) if self._is_single else np.asarray(value, float)
            if math.isfinite(numbers) if self._is_single else np.isfinite(numbers).all():
                self._inputs[name][:] = numbers
                return
        except (TypeError, ValueError):
            pass
        expected = "a finite number" if self._is_single else f"{self._settings.copies} finite numbers"
        raise InputError(f"{name} = {abbreviated(value)}; expected {expected}")

    def _given_out(self, values: Any) -> Any:
        return values.item() if self._is_single else values.copy()

    @property
    def alpha(self) -> Any:
        return self._given_out(self._outputs["alpha"])

    @property
    def beta(self) -> Any:
        return self._given_out(self._outputs["beta"])

    @property
    def gamma(self) -> Any:
        return self._given_out(self._outputs["gamma"])

    @property
    def reward_baseline(self) -> Any:
        return self._given_out(self._outputs["reward_baseline"])

    @property
    def td_error(self) -> Any:
        """The last error, as interventions on the teaching signal left it."""
        return self._given_out(self._outputs["td_error"])

    def __getitem__(self, name: str) -> Any:
        model, block = self.circuit.model, self._block
        if name not in (known := [*map(dotted, model.variables), *model.measures]):
            raise unknown("variable", name, known)
        # Variables are worked out when a step that has been taken is recorded.
        block.memory["next_sample"][:] = block.step
        block.step -= 1
        block.step = block.take(loop.RECORD)
        return self._given_out(block.memory[f"circuit.observed_{flat(name)}"])

    def __getstate__(self) -> tuple[Any, ...]:
        return self.circuit, self._is_single, self._settings, self._block.step, self._block.memory.saved()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.circuit, self._is_single, self._settings, step, saved = state
        self._begin()
        self._block.step = step
        self._block.memory.restore(saved)
