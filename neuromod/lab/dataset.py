"""An experiment's arrays as a labelled Dataset that says how it was made."""

import json
import platform
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from neuromod.engine.drive import Arrays
from neuromod.lab.experiment import FORMAT_VERSION, Experiment

if TYPE_CHECKING:
    import xarray as xr

_LIBRARIES = ("neuromod-sim", "numpy", "numba", "llvmlite", "brian2", "xarray")


@cache
def _versions() -> str:
    return json.dumps({"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}})


def attributes(experiment: Experiment) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "seed": experiment.protocol.seed,
        "specification": json.dumps(experiment.specification(), default=repr),
        "versions": _versions(),
    }


def dims_after_run(experiment: Experiment, name: str) -> tuple[str, ...]:
    plan = experiment.plan
    if name in plan.table_coordinates:
        return "episode" if plan.schedule.episodes else "time", *plan.table_coordinates[name]
    return ("time",) if name in plan.schedule.samples else ("episode",) * (name in plan.schedule.per_episode)


def coordinates(experiment: Experiment, sizes: dict[str, int]) -> dict[str, Any]:
    """`sizes` are those of the dimensions after `run`."""
    protocol, plan = experiment.protocol, experiment.plan
    found: dict[str, Any] = {}
    for axis in experiment.sweep.axes:
        found |= axis.coordinates()
    found["run"] = protocol.first_run + np.arange(protocol.runs)
    found |= {dim: np.arange(size) + (dim == "episode") for dim, size in sizes.items()}
    for labels in plan.table_coordinates.values():
        found |= {dim: np.asarray(values) for dim, values in labels.items()}
    if "time" in sizes:
        steps = plan.schedule.sample_steps if protocol.steps else (found["time"] + 1) * plan.schedule.record_every
        found["time"] = "time", steps * (plan.dt or 1.0), {"units": "s" if plan.dt else "step"}
    return found


def units(experiment: Experiment, name: str) -> dict[str, str]:
    unit = experiment.plan.units.get(name, "1")
    return {} if unit == "1" else {"units": {"hertz": "Hz", "second": "s"}.get(unit, unit)}


def as_dataset(experiment: Experiment, arrays: Arrays) -> "xr.Dataset":
    import xarray as xr

    leading = *(axis.name for axis in experiment.sweep.axes), "run"
    shape = *experiment.sweep.shape, experiment.protocol.runs
    variables, sizes = {}, dict[str, int]()
    for name in (*experiment.plan.units, "diverged"):
        array, dims = arrays[name], dims_after_run(experiment, name)
        variables[name] = (*leading, *dims), array.reshape(*shape, *array.shape[1:]), units(experiment, name)
        sizes |= dict(zip(dims, array.shape[1:], strict=True))
    return xr.Dataset(variables, coordinates(experiment, sizes), attributes(experiment))
