"""Runs kernels as the plain Python that they also are, where a mistake has a line and a value."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from neuromod.kernels.fingerprint import kernels_of
from neuromod.kernels.layout import Constant, RunNumber, Seed, Struct, Vector
from neuromod.kernels.random import first_counters

# Is given a kernel's dotted path, its function and what it has just returned.
Watcher = Callable[[str, Callable[..., Any], Any], None]


class Interpreted:
    """What `self` is in a kernel, for the first run under seed 0."""

    def __init__(self, struct: Struct, watcher: Watcher, path: str = "") -> None:
        for name, method in kernels_of(struct.layout.owner).items():
            setattr(self, name, partial(_call, watcher, path + name, method.py_func, self))
        for name, value in struct.values.items():
            setattr(self, name, _first(value, watcher, path + name))

    def __getitem__(self, lane: int) -> "Interpreted":
        return self


def _call(watcher: Watcher, path: str, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    result = function(*arguments, **keywords)
    watcher(path, function, result)
    return result


def _first(value: Any, watcher: Watcher, path: str) -> Any:
    match value:
        case Struct():
            return Interpreted(value, watcher, f"{path}.")
        case Constant(constant):
            return constant
        case Vector(length):
            return np.zeros(length)
        case Seed():
            return first_counters(0, np.zeros(1, np.int64), path)[0]
        case RunNumber():
            return 0
        case np.ndarray() if value.flags.writeable:
            return value.copy()
    # NumPy's floats give inf or NaN, as compiled code does, where Python's would raise.
    return np.float64(value) if isinstance(value, float) else value
