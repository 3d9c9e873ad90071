"""Acetylcholine and dopamine gate plasticity in a Brian2 network of your own. Writes gated_plasticity.png.

A neuron hears two cues in turn, and only the first comes with reward. Dopamine (reward minus its running mean)
gives Hebbian plasticity its sign, and acetylcholine its size.
"""

import brian2 as b2
import numpy as np
import xarray as xr
from brian2 import ms, second

import neuromod as nm
from neuromod.plots.style import BLUE, VERMILION, band, note, panels, styled

CONDITIONS = ("Intact", "Acetylcholine inhibited", "No reward, so no dopamine")
REPEATS, INPUTS = 20, 20
condition = np.repeat(range(len(CONDITIONS)), REPEATS)
copies = len(condition)

b2.prefs.codegen.target = "numpy"
b2.defaultclock.dt = 1 * ms
b2.seed(0)

settings = {"tau1": "2 s", "tau2": "2 s", "hold": "1 s", "nu": 0.3}
circuit = nm.to_brian2(nm.load_circuit("schweighofer_doya", **settings), dt=50 * ms, alpha=0.4, copies=copies)
circuit["acetylcholine"].drive = np.where(condition == 1, -2, 0)

cues = b2.PoissonGroup(2 * INPUTS, "40*Hz * int(i // INPUTS == timestep(t, 250*ms) % 2)")
cells = b2.NeuronGroup(
    copies,
    """
    dv/dt = -v / (20*ms) : 1
    dopamine : 1 (linked)
    acetylcholine : Hz (linked)
    """,
    threshold="v > 1",
    reset="v = 0",
    method="exact",
)
cells.dopamine = b2.linked_var(circuit["dopamine"], "meta_reward")
cells.acetylcholine = b2.linked_var(circuit["acetylcholine"], "rate")

synapses = b2.Synapses(
    cues,
    cells,
    "w : 1\ndrecent/dt = -recent / (20*ms) : 1 (event-driven)",
    on_pre="v_post += w; recent += 1",
    on_post="w = clip(w + 0.001 * acetylcholine_post / Hz * dopamine_post * recent, 0, 0.2)",
)
synapses.connect()
synapses.w = "0.06 + 0.04 * rand()"
weights = b2.StateMonitor(synapses, "w", record=True, dt=250 * ms)


@b2.network_operation(dt=250 * ms)
def give_reward(t):
    circuit.signals.reward = (condition != 2) * (round(t / (250 * ms)) % 2 == 0)


b2.Network(circuit, cues, cells, synapses, weights, give_reward).run(20 * second)


@styled
def draw():
    figure, axes = panels(1, len(CONDITIONS), height=2.4, sharey=True)
    by_cell = weights.w.reshape(2, INPUTS, len(CONDITIONS), REPEATS, -1).mean(axis=1)
    for number, (panel, title) in enumerate(zip(axes[0], CONDITIONS, strict=True)):
        for cue, name, colour, style in (0, "First cue", VERMILION, "-"), (1, "Second cue", BLUE, "--"):
            ends = nm.mean_interval(xr.DataArray(by_cell[cue, number], dims=("run", "time")))
            band(panel, weights.t_, ends["mean"], ends["low"], ends["high"], color=colour, ls=style, label=name)
        panel.set(title=title, xlabel="Time (s)")
    axes[0, 0].set_ylabel("Mean weight (share of threshold)")
    axes[0, -1].legend()
    note(figure, [f"Bands are 95% intervals of the mean of {REPEATS} neurons, each with its own copy of the circuit."])
    return figure


nm.plots.save_figure(draw(), "gated_plasticity.png")
