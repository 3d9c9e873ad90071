"""A circuit inside a user's own Brian2 network."""

import re
from typing import Any

import numpy as np

from neuromod.circuit import Circuit
from neuromod.circuit.constants import NEUTRAL_STARTS
from neuromod.circuit.stability import check_stability
from neuromod.errors import InputError
from neuromod.interop.brian.equations import STEP_NUMBER
from neuromod.interop.brian.network import BrianCircuit
from neuromod.interop.starts import Start, as_circuit

_RANGES = {"alpha": "clip({}, 0, 1)", "beta": "clip({}, 0, inf)", "gamma": "clip({}, 0, 1)"}


def to_brian2(
    circuit: Circuit | str,
    dt: Any,
    *,
    alpha: float = NEUTRAL_STARTS["alpha"],
    beta: float = NEUTRAL_STARTS["beta"],
    gamma: float = NEUTRAL_STARTS["gamma"],
    copies: int = 1,
    prefix: str = "",
) -> BrianCircuit:
    """A circuit as ordinary Brian2 objects, to add to your own Network.

    It takes a step every `dt` (seconds, a quantity or text such as "10 ms"), starting from `alpha`, `beta` and
    `gamma`. Set `.signals.reward` and `.signals.td_error`, and link to `["serotonin"].rate` or `.readouts.alpha`.
    Its noise comes from Brian2's generator. A `prefix` on the objects' names lets two circuits share a network.
    """
    circuit, start = as_circuit(circuit), Start(alpha=alpha, beta=beta, gamma=gamma, dt=dt, copies=copies)
    if not isinstance(prefix, str) or not re.fullmatch(r"([A-Za-z]\w*)?", prefix, re.ASCII):
        raise InputError(f"prefix = {prefix!r}; expected a letter and then letters, digits or underscores")
    values = circuit.starting_values(start.meta_parameters(), start.dt)
    check_stability(circuit, [values])
    # The meta-parameters that the circuit does not set are there all the same, as constants.
    model = circuit.model
    readouts = {name: repr(value) for name, value in start.meta_parameters().items()}
    readouts |= {name: _RANGES.get(name, "{}").format(model.readouts[name]) for name in circuit.readouts}
    per_copy = {name: np.full(start.copies, value) for name, value in values.items()}
    network = BrianCircuit(
        model.model_copy(update={"readouts": readouts}), per_copy, list(model.measures), prefix=prefix
    )
    network.readouts.set_states(start.meta_parameters())
    network.regularly(network.signals, "count", [f"{STEP_NUMBER} = timestep(t, dt)"], when="before_start")
    for name, text in network.texts.items():
        network.regularly(network[name], "draw", text.draw, clock=None if name in model.spiking else network.clock)
    return network
