"""A million runs through the command line, and Dask workers against threads."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import HERE, NEUROMOD, process, row, seconds, table

import neuromod as nm

sys.path.append(str(HERE.parent / "tests"))
from cluster import dask_cluster

STEPS = 5_000
EXPERIMENT = f"""
steps = {STEPS}
record = ["final_reward", "solved", "time_to_solution", "final_alpha", "final_beta", "final_gamma"]
task = "Ring"
agent = {{ name = "QLearning", alpha = 0.1, beta = 1.0, gamma = 0.99 }}
circuit = "schweighofer_doya"
"""


def written(folder, settings, runs):
    """The command for a sweep of that size."""
    sweep = f'sweep."circuit.mu" = {{ low = 0.01, high = 0.2, count = {settings} }}'
    (file := folder / "experiment.toml").write_text(f"{EXPERIMENT}runs = {runs}\n{sweep}")
    return [*NEUROMOD, "run", file, "--out", folder / "result.nc", "--overwrite"]


def sizes(folder):
    table("Large sweeps, summaries only", "Settings × runs", "Seconds", "M steps/s", "Peak MB", "File MB")
    process(written(folder, 2, 1))
    for settings, runs in (100, 1_000), (1_000, 1_000), (10_000, 10), (100_000, 10):
        time, peak = process(written(folder, settings, runs))
        rate, size = settings * runs * STEPS / time, (folder / "result.nc").stat().st_size
        row(f"{settings:,} × {runs:,}", f"{time:.1f}", f"{rate / 1e6:.1f}", f"{peak:.0f}", f"{size / 1e6:.1f}")


def workers(folder, settings=200, runs=1_000, repeats=3):
    table("Two one-thread Dask workers against two threads", "Timed", "Threads (s)", "Workers (s)", "Ratio of rates")
    command = written(folder, settings, runs)
    experiment = nm.load_experiment(folder / "experiment.toml", {"runs": runs // 4})
    with dask_cluster(folder) as (address, _):
        here = seconds(lambda: nm.run(experiment, threads=2, progress=False), repeats)
        there = seconds(lambda: nm.run(experiment, executor=address, progress=False), repeats)
        row(f"`nm.run`, {experiment.total_runs:,} runs", f"{here:.1f}", f"{there:.1f}", f"{here / there:.2f}")
        choices = ["--threads", 2], ["--scheduler", address]
        pairs = [[process([*command, *choice])[0] for choice in choices] for _ in range(repeats)]
        here, there = map(median, zip(*pairs, strict=True))
        row(f"`neuromod run`, {settings * runs:,} runs", f"{here:.1f}", f"{there:.1f}", f"{here / there:.2f}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        sizes(Path(folder))
        workers(Path(folder))
