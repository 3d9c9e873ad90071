import numpy as np
import pytest
from helpers import AGENT, ring

import neuromod as nm
from neuromod.plots.meta_learning import example_run


@pytest.mark.parametrize(
    ("options", "x_label"),
    [
        ({}, "Time (s)"),
        ({"runs": 4, "sweep": {"circuit.mu": [0.1, 0.2]}}, "Time (s)"),
        ({"runs": 4, "sweep": {"circuit.mu": [0, 0.001, 0.01, 0.1, 1]}}, "circuit.mu"),
        ({"runs": 4, "sweep": {"circuit.mu": np.arange(12.0), "circuit.nu": np.arange(11.0)}}, "circuit.nu"),
        ({"runs": 4, "record": ["solved"], "sweep": {"circuit.fixed": [[], "beta"]}}, "circuit.fixed"),
        ({"runs": 4, "record": ["final_reward"]}, "Final reward per step"),
    ],
)
def test_plot_suits_the_result(options, x_label, tmp_path):
    figure = nm.plots.plot(ring(steps=100, **options))
    assert figure.axes[0].get_xlabel() == x_label
    assert figure.axes[0].get_ylabel()
    nm.plots.save_figure(figure, tmp_path / "figure.svg")


def test_episodes_are_plotted_against_episode():
    figure = nm.plots.plot(nm.simulate(nm.tasks.GatedMaze(), AGENT, episodes=5, runs=3), ["episode_return"])
    assert figure.axes[0].get_xlabel() == "Episode"


def test_sweep_lines_show_the_mean_and_its_interval():
    result = ring(runs=9, record=["final_reward"], sweep={"agent.beta": [1, 2, 3]})
    points, _, (bars,) = nm.plots.sweep_lines(result).axes[0].containers[0]
    summary = nm.mean_interval(result["final_reward"])
    np.testing.assert_allclose(points.get_ydata(), summary["mean"])
    np.testing.assert_allclose(np.array(bars.get_segments())[:, :, 1].T, [summary["low"], summary["high"]])


def test_a_users_text_stays_text(tmp_path):
    named = nm.parse_circuit(nm.load_circuit("sarazin2018").text, r"_cost in $\bad$")
    nm.plots.save_figure(nm.plots.plot(ring(steps=9, sweep={"circuit": [named]})), path := tmp_path / "figure.svg")
    assert r"_cost in $\bad$" in path.read_text("utf-8")


def test_the_example_run_follows_its_stated_rule():
    result = ring(runs=5, record=["final_reward", "solved"])
    result["final_reward"][:], result["solved"][:] = [0.1, 0.6, 0.55, 0.58, 0.2], [0, 1, 1, 1, 0]
    assert example_run(result)[0] == 3
    result["solved"][:] = 0
    assert example_run(result) == (1, "highest final reward, as none solved")


def test_a_sample_is_drawn_against_each_of_its_parameters():
    ranges = {"circuit.mu": {"low": 0.001, "high": 1, "scale": "log"}, "circuit.nu": {"low": 0, "high": 2}}
    result = ring(
        steps=200, runs=3, record="final_reward", sweep={"sample": {"method": "sobol", "count": 16, **ranges}}
    )
    drawn = [(axes.get_xlabel(), axes.get_xscale()) for axes in nm.plots.plot(result).axes]
    assert drawn == [("circuit.mu", "log"), ("circuit.nu", "linear")]
