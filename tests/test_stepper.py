import pickle

import numpy as np
import pytest
from helpers import AGENT, ring

import neuromod as nm


def test_a_stepped_circuit_does_what_it_does_in_simulate_across_a_checkpoint():
    names = ["reward", "alpha", "beta", "gamma", "serotonin.messenger"]
    result = ring(steps=250, runs=3, seed=7, record=names, record_every=1)
    stepper = nm.CircuitStepper("schweighofer_doya", **AGENT.meta_parameters(), seed=7, copies=3)
    assert stepper["serotonin.rate"] == pytest.approx(100)
    for step in range(250):
        now = result.isel(time=step)
        np.testing.assert_allclose(stepper.step(now["reward"]), [now[name] for name in names[1:4]], rtol=1e-12)
        if step % 60 == 0:
            np.testing.assert_allclose(stepper["serotonin.messenger"], now["serotonin.messenger"], rtol=1e-12)
            stepper = pickle.loads(pickle.dumps(stepper))


SURPRISE = """
[populations.unit]
equations = "dx/dt = (abs(td_error) - x) / second : 1"
[readouts]
alpha = "unit.x"
"""


@pytest.fixture
def stepper():
    pulse = nm.interventions.Stimulation("td_error", 0.25, on="reward", action=1)
    return nm.CircuitStepper(nm.parse_circuit(SURPRISE), beta=3, dt="500 ms", interventions=[pulse])


def test_the_error_and_interventions_reach_the_circuit(stepper):
    assert stepper.step(1, -0.5, action=0) == (0.25, 3, 0.9)
    assert stepper.step(1, 0.5, action=1).alpha == 0.5
    assert stepper.td_error == 0.75


def test_missing_or_bad_values_are_refused_and_leave_the_circuit_as_it_was(stepper):
    for arguments, message in [((1,), "td_error is needed"), ((np.nan, 1), "reward = nan"), ((1, [1, 2]), "a finite")]:
        with pytest.raises(nm.InputError, match=message):
            stepper.step(*arguments, action=0)
    with pytest.raises(nm.InputError, match=r"did you mean 'unit\.x'"):
        stepper["unit.y"]
    assert stepper.step(0, 1, action=0).alpha == 0.5
