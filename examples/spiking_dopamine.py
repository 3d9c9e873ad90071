"""Spiking dopamine neurons carry r − r̄ in closed loop, beside the rate model. Writes spiking_dopamine.png."""

from pathlib import Path

import numpy as np

import neuromod as nm
from neuromod.plots.style import BLUE, VERMILION, band, note, panels, styled

RUNS, DT, SHOWN = 20, 0.1, slice(190, 230)

result = nm.simulate(
    # Both arms pay half a unit more from 200 s to 210 s.
    nm.tasks.Bandit(dt=DT, changes={2_000: {"offset": 0.5}, 2_100: {"offset": 0.0}}),
    nm.agents.QLearning(alpha=0.1, beta=1.0),
    nm.load_circuit(Path(__file__).with_suffix(".toml")),
    steps=4_000,
    runs=RUNS,
    sweep={"circuit.from_spikes": [1, 0]},
    record=["reward", "model.average", "dopamine.decoded", "dopamine.spikes", "noradrenaline.baseline"],
    record_every=1,
    backend="brian2",
)
# A step's error is its reward less the average as it stood before that step.
result["error"] = result["reward"] - result["model.average"].shift(time=1, fill_value=0)
spiking = result.isel({"circuit.from_spikes": 0})


@styled
def draw():
    figure, axes = panels(2, 2, height=4.8, width_ratios=[3, 2])
    (raster, decoding), (course, learning) = axes
    run = spiking.isel(run=0)
    steps, neurons = run["dopamine.spikes"].sel(time=SHOWN).values.nonzero()
    raster.plot(run["time"].sel(time=SHOWN)[steps], neurons, "|k", markersize=1.5, markeredgewidth=0.5)
    raster.set(title="Spikes of the first run, by step", xlabel="Time (s)", ylabel="Neuron")

    smooth = run[["error", "dopamine.decoded"]].rolling(time=5, center=True).mean().sel(time=SHOWN)
    course.plot(smooth["time"], smooth["error"], color=BLUE, label="Rate model")
    course.plot(smooth["time"], smooth["dopamine.decoded"], "--", color=VERMILION, label="Spikes")
    course.set(title="The same run, smoothed over 0.5 s", xlabel="Time (s)", ylabel="Reward minus its average")
    course.sharex(raster)
    course.legend()

    error, decoded = spiking["error"].values, spiking["dopamine.decoded"].values
    decoding.plot(error[:, ::20].ravel(), decoded[:, ::20].ravel(), ".", color=VERMILION, markersize=1, alpha=0.4)
    decoding.axline((0, 0), slope=1, color=BLUE)
    decoding.set(title="Single steps of all runs", xlabel="Rate model's error", ylabel="Error decoded from spikes")

    for share, name, colour, style in (0, "Rate model", BLUE, "-"), (1, "Spikes", VERMILION, "--"):
        baseline = result["noradrenaline.baseline"].sel({"circuit.from_spikes": share})[:, ::20]
        ends = nm.mean_interval(baseline)
        band(learning, ends["time"], ends["mean"], ends["low"], ends["high"], color=colour, ls=style, label=name)
    learning.set(title="Meta-learning driven by each", xlabel="Time (s)", ylabel="Unperturbed log β")
    learning.legend()
    note(figure, [f"Bands are 95% intervals of the mean of {RUNS} runs."])
    return figure


correlations = [np.corrcoef(run["error"], run["dopamine.decoded"])[0, 1] for _, run in spiking.groupby("run")]
print(f"Decoded against true error: correlation {min(correlations):.3f} to {max(correlations):.3f} over {RUNS} runs")
nm.plots.save_figure(draw(), "spiking_dopamine.png")
