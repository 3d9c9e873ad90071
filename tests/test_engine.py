import tracemalloc

import numpy as np
import pytest
from helpers import AGENT, RING, assert_same, one_population, ring

import neuromod as nm


def test_a_result_has_the_documented_shape():
    result = ring(steps=250, runs=3, record_every=100)
    assert result["reward"].dims == result["serotonin.rate"].dims == ("run", "time")
    assert result["time"].values.tolist() == [100, 200, 250]
    np.testing.assert_allclose(result["gamma"], (1 - 1 / result["serotonin.rate"]).clip(0))


def test_reward_is_a_mean_and_the_rest_are_samples():
    coarse, fine = ring(steps=250, record_every=100), ring(steps=250, record_every=1)
    means = [part.mean() for part in np.split(fine["reward"].values[0], [100, 200])]
    np.testing.assert_allclose(coarse["reward"][0], means)
    assert_same(coarse.drop_vars("reward"), fine.sel(time=coarse["time"]))


@pytest.mark.parametrize("circuit", ["schweighofer_doya", "sarazin2018"])
def test_a_run_is_bit_identical_alone_in_a_batch_on_any_threads_and_whatever_is_recorded(circuit):
    options = {"steps": 3_000, "seed": 7, "record_every": 100}
    batch = ring(circuit, runs=1_000, threads=2, **options)
    assert_same(batch, ring(circuit, runs=1_000, threads=1, **options))
    assert_same(batch, ring(circuit, runs=1_000, record=["beta", "td_error", "action_values", "solved"], **options))
    for run in (0, 517, 999):
        assert_same(batch.sel(run=[run]), ring(circuit, first_run=run, **options))
    assert len(np.unique(batch["beta"][:, -1])) == 1_000


def test_episodic_runs_are_bit_identical_alone_and_in_a_batch():
    options = {"episodes": 20, "record": ["reward", "action_values"]}
    parts = nm.tasks.GatedMaze(change_after=5), nm.agents.QLearning(0.5, 5, 0.97, 0.95)
    batch, alone = nm.simulate(*parts, runs=70, **options), nm.simulate(*parts, first_run=41, **options)
    assert_same(alone, batch.sel(run=[41]).dropna("time", subset=["reward"]))


def test_a_longer_run_extends_a_shorter_one_and_seeds_differ():
    short, long = ring(steps=500, record_every=100), ring(steps=2_500_000, record_every=100)
    assert_same(short, long.isel(time=slice(5)))
    assert (short["beta"] != ring(steps=500, record_every=100, seed=1)["beta"]).all()


def test_summaries_agree_with_the_time_courses():
    names = ["reward", "gamma", "final_reward", "final_gamma", "solved", "time_to_solution"]
    result = ring(steps=30_000, runs=100, record=names)
    late = result.sel(time=slice(25_001, None))
    np.testing.assert_allclose(result["final_reward"], late["reward"].mean("time"), atol=1e-12)
    np.testing.assert_allclose(result["final_gamma"], late["gamma"].mean("time"))
    np.testing.assert_array_equal(result["solved"], result["final_reward"] >= 0.54)
    good = result["reward"].rolling(time=50).mean() >= 0.54 - 1e-12
    np.testing.assert_array_equal(result["time_to_solution"], good.idxmax("time").where(good.any("time")))
    assert 0 < result["solved"].sum() < 100


def test_a_run_that_turns_non_finite_is_flagged_and_reported():
    text = one_population(
        "dx/dt = x**2 * int(s > 1) / second : 1", 'initial.x = 1\nnoise.s = { sd = 1, hold = "1*hour" }'
    )
    with pytest.warns(nm.DivergenceWarning, match=r"\d+ of 100 runs"):
        result = ring(
            {"text": text.replace("1*hour", "999*second")}, 100, runs=100, record=["reward", "unit.s", "solved"]
        )
    diverged = result["unit.s"][:, 0] > 1
    assert 0 < diverged.sum() < 100
    np.testing.assert_array_equal(result["diverged"], diverged)
    np.testing.assert_array_equal(result["reward"][:, -1].isnull(), diverged)
    np.testing.assert_array_equal(result["solved"].isnull(), diverged)
    assert nm.mean_interval(result["reward"])["count"][-1] == 100 - diverged.sum()


def test_values_that_overflow_are_flagged_without_a_circuit():
    with pytest.warns(nm.DivergenceWarning):
        assert nm.simulate(nm.tasks.Ring(2, 1e308, -1e308), AGENT.replace(alpha=1), steps=100)["diverged"].all()


def test_recording_takes_little_more_memory_than_the_result():
    ring()
    tracemalloc.start()
    result = ring(steps=1_000, runs=2_000, record_every=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * result.nbytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 10**9, "runs": 10**6, "record_every": 1}, "needs .* GB of memory"),
        ({"steps": 10**14, "record": ["solved"], "record_every": 1}, "needs .* GB of memory"),
        ({"record": ["serotonin.rat"]}, "did you mean 'serotonin.rate'"),
        ({"steps": 0}, "steps = 0"),
        ({"steps": 10.5}, "steps = 10.5"),
        ({"steps": None}, "either steps or episodes"),
        ({"runs": -1}, "runs = -1"),
        ({"seed": -1}, "seed = -1"),
        ({"threads": 0}, "threads = 0"),
        ({"circuit": 5}, "expected a circuit"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(nm.InputError, match=message):
        ring(**options)


def test_a_class_in_place_of_an_agent_is_explained():
    with pytest.raises(nm.InputError, match=r"write QLearning\(…\)"):
        nm.simulate(RING, nm.agents.QLearning, steps=1)


def test_progress_appears_only_on_long_work(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("neuromod.progress._PATIENCE", 1e9)
    ring()
    assert not capsys.readouterr().err
    monkeypatch.setattr("neuromod.progress._PATIENCE", 0)
    ring()
    assert "Simulating" in capsys.readouterr().err
