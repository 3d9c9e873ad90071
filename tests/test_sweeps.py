import numpy as np
import pytest
from helpers import AGENT, RING, assert_same, ring

import neuromod as nm
from neuromod.kernels import compiler


def test_each_point_of_a_sweep_is_the_plain_experiment_on_the_same_seeds():
    sweep = {"task.states": [4, 8], "agent.beta": np.array([0.5, 2.0]), "circuit.serotonin.mu": [0, 0.1, 0.2]}
    result = ring(runs=5, sweep=sweep)
    assert result["reward"].dims == (*sweep, "run", "time")
    circuit = nm.load_circuit("schweighofer_doya", serotonin__mu=0.1)
    plain = nm.simulate(RING.replace(states=8), AGENT.replace(beta=0.5), circuit, steps=1_000, runs=5)
    assert_same(plain, result.sel({"task.states": 8, "agent.beta": 0.5, "circuit.serotonin.mu": 0.1}))


def test_a_sweep_of_numbers_compiles_nothing_new():
    ring()
    compiled = len(compiler._loaded)
    ring(sweep={"circuit.hold": [10, 50], "task.states": [3, 30], "circuit.fixed": [[], ["beta"]]}, steps=10)
    assert len(compiler._loaded) == compiled


def test_whole_parts_can_be_swept():
    result = ring(sweep={"circuit": [None, "sarazin2018"], "task": [nm.tasks.Ring(4, 6), nm.tasks.Ring(8, 6)]})
    assert result["circuit"].values.tolist() == ["none", "sarazin2018"]
    assert result["task"].values.tolist() == ["Ring(states=4)", "Ring(states=8)"]
    assert result["serotonin.rate"].isnull().all(("task", "run", "time")).values.tolist() == [True, False]


def test_a_list_of_settings_changes_parameters_together():
    sizes = [{"task.states": 4, "task.large_reward": 6}, {"task.states": 8, "task.large_reward": 12}]
    result = ring(None, sweep={"size": sizes}, record=["reward", "action_values"])
    assert result["task.large_reward"].dims == ("size",)
    assert_same(nm.simulate(nm.tasks.Ring(8, 12), AGENT, steps=1_000), result.isel(size=1))
    assert result["action_values"].isel(run=0, time=0, choice=0).count("state").values.tolist() == [4, 8]


def test_a_step_size_rule_can_be_swept():
    maze, agent = nm.tasks.GatedMaze(), nm.agents.QLearning(1, 5, 0.97, 0.95, nm.agents.ALRP(0.1))
    swept = nm.simulate(maze, agent, episodes=9, record=[], sweep={"agent.step_size.omega": [0.1, 0.9]})
    assert_same(
        nm.simulate(maze, agent.replace(step_size=nm.agents.ALRP(0.9)), episodes=9),
        swept.isel({"agent.step_size.omega": 1}),
    )


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"circuit.muu": [1]}, "sweep 'circuit.muu': .*did you mean 'mu'"),
        ({"agent.alfa": [1]}, "did you mean 'alpha'"),
        ({"mu": [1]}, "unknown part 'mu'"),
        ({"agnet.alpha": [1]}, "did you mean 'agent'"),
        ({"agent.step_size.omega": [1]}, "step_size has no parameter 'omega'"),
        ({"agent.alpha": [0.5, 2]}, "alpha = 2"),
        ({"agent.alpha": 0.5}, "expected a list"),
        ({"agent.alpha": []}, "at least one"),
        ({"agent.alpha": [0.5, 0.5]}, "listed twice"),
        ({"both": [{"agent.alpha": 1}, {"agent.beta": 1}]}, "same parameters"),
        ({"agent.alpha": [1], "other": [{"agent.alpha": 1}]}, "two dimensions"),
        ({f"circuit.{name}": range(1, 1_001) for name in ("mu", "nu", "tau1", "tau2")}, "1,000,000,000,000 points"),
        ({"circuit.mu": range(10**12)}, "more than the limit"),
    ],
)
def test_bad_sweeps_are_refused(sweep, message):
    with pytest.raises(nm.InputError, match=message):
        ring(sweep=sweep)
