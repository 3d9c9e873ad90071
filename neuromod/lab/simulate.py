"""Running an experiment."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import psutil

from neuromod.agents import Agent
from neuromod.circuit import Circuit
from neuromod.engine.batch import available_threads, run_batch
from neuromod.engine.hooks import Hook
from neuromod.errors import DivergenceWarning, InputError
from neuromod.interop.backends import make_block
from neuromod.lab.dataset import as_dataset
from neuromod.lab.experiment import Experiment
from neuromod.progress import progress_bar
from neuromod.tasks import Task

if TYPE_CHECKING:
    import xarray as xr

_USABLE_MEMORY = 0.8
_NEVER_TOO_LARGE = 2**24


def simulate(
    task: Task,
    agent: Agent,
    circuit: Circuit | str | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 1,
    seed: int = 0,
    first_run: int = 0,
    record: Sequence[str] | None = None,
    record_every: int | None = None,
    sweep: Mapping[str, Any] | None = None,
    interventions: Sequence[Hook] = (),
    backend: str = "numba",
    threads: int | None = None,
    progress: bool = True,
) -> "xr.Dataset":
    """Run an agent on a task, with a circuit setting its α, β and γ, and return the recording.

    The agent's meta-parameters are where the circuit starts; without a circuit they stay fixed.
    Each run lasts `steps`, or `episodes` of an episodic task, and depends only on `seed` and on its
    number, counted from `first_run`.

    `record` names what is kept: by default `reward`, the meta-parameters and the populations' outputs.
    `reward` is the mean over each `record_every` steps, and all else is sampled at their end.
    Each key of `sweep`, such as "circuit.mu", becomes a dimension before (run, time).
    """
    parts = {"task": task, "agent": agent, "circuit": circuit, "interventions": interventions, "backend": backend}
    length = {"steps": steps, "episodes": episodes, "runs": runs, "first_run": first_run}
    experiment = Experiment(**parts, **length, seed=seed, record=record, record_every=record_every, sweep=sweep)
    return run(experiment, threads=threads, progress=progress)


def run(experiment: Experiment, *, threads: int | None = None, progress: bool = True) -> "xr.Dataset":
    """The result of an `Experiment`, on `threads` threads: by default, one for each core."""
    if threads is not None and (not isinstance(threads, int) or not 1 <= threads <= 4096):
        raise InputError(f"threads = {threads!r}; expected a whole number from 1 to 4,096")
    schedule, total = experiment.plan.schedule, experiment.total_runs
    _check_memory(experiment)
    with progress_bar("Simulating", total * schedule.length, progress) as report:
        arrays = run_batch(
            experiment.work(range(total)), total, schedule, threads or available_threads(), report, make_block
        )
    result = as_dataset(experiment, arrays)
    warn_of_divergence(result)
    return result


def _check_memory(experiment: Experiment) -> None:
    plan = experiment.plan
    needed = experiment.total_runs * (plan.bytes_per_run + 8) + 16 * plan.schedule.sample_count
    if needed > _NEVER_TOO_LARGE and needed > (free := _USABLE_MEMORY * psutil.virtual_memory().available):
        raise InputError(
            f"the recording needs {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; "
            f"raise record_every (now {plan.schedule.record_every:,}), name fewer variables in record, "
            "or use fewer runs"
        )


def warn_of_divergence(result: "xr.Dataset") -> None:
    flags = result.variables["diverged"].values
    if flags.any():
        warnings.warn(
            f"{flags.sum():,} of {flags.size:,} runs turned non-finite and hold NaN from then on; "
            "result['diverged'] says which",
            DivergenceWarning,
            stacklevel=4,
        )
