"""Takes an experiment to workers that have neuromod, but none of the user's files. Nothing here touches a disk."""

import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property, lru_cache
from pathlib import Path
from pkgutil import resolve_name
from threading import Lock
from types import ModuleType
from typing import Any, get_type_hints

import cloudpickle

from neuromod.engine.setup import Setup
from neuromod.errors import InputError
from neuromod.kernels import Part
from neuromod.kernels.decorator import Kernel
from neuromod.kernels.part import is_ours
from neuromod.lab.dataset import our_code
from neuromod.lab.experiment import Experiment
from neuromod.lab.pieces import Piece, run_piece
from neuromod.lab.plan import classes

# cloudpickle's list of modules to send whole is global, and so are the classes that it restores.
_lock = Lock()


class _Packer(cloudpickle.Pickler):
    """Sends what a thing is made from, and nothing that has been worked out from that."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Setup):
            return Setup, tuple(getattr(value, field.name) for field in fields(value))
        if isinstance(value, Part):
            return _part, (type(value), _annotations(type(value)), value.parameters())
        if isinstance(value, Kernel) and value.py_func.__module__.startswith("neuromod."):
            return resolve_name, (f"{value.py_func.__module__}:{value.py_func.__qualname__}",)
        if isinstance(value, cached_property):
            return _cached_property, (value.func, value.attrname)
        return super().reducer_override(value)


@lru_cache(maxsize=64)
def _annotations(kind: type) -> dict[type, dict[str, Any]]:
    """Annotations that are text can be looked up only where their module is."""
    hints = get_type_hints(kind, include_extras=True)
    own = {base: vars(base).get("__annotations__", {}) for base in kind.__mro__ if not is_ours(base)}
    return {base: {name: hints[name] for name in names} for base, names in own.items() if names}


def _part(kind: type[Part], annotations: dict[type, dict[str, Any]], parameters: dict[str, Any]) -> Part:
    for base, hints in annotations.items():
        base.__annotations__ = hints
    return kind(**parameters)


def _cached_property(function: Any, name: str) -> Any:
    made = cached_property(function)
    made.attrname = name
    return made


def _users_modules(experiment: Experiment) -> Iterator[ModuleType]:
    """Those that define the experiment's classes, and all that were imported without being installed."""
    setups = map(experiment.sweep.setup, experiment.plan.examples)
    defining = {kind.__module__ for setup in setups for kind in classes(setup)}
    installed = *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")
    for name, module in list(sys.modules.items()):
        known = vars(module) if isinstance(module, ModuleType) else {}
        file = known.get("__file__") or ""
        if name == known.get("__name__") and file.endswith(".py") and name.partition(".")[0] != "neuromod":
            is_loose = not any(map(Path(file).is_relative_to, installed))
            if name in defining or (is_loose and not _is_library(name)):
                yield module


def _is_library(name: str) -> bool:
    """Whatever the folder that they were imported from, workers have these."""
    return name.partition(".")[0] in {*sys.stdlib_module_names, "numpy", "numba", "llvmlite", "pydantic", "cloudpickle"}


@contextmanager
def _sent_whole(modules: Iterator[ModuleType]) -> Iterator[None]:
    added = [module for module in modules if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def pack(experiment: Experiment) -> bytes:
    with _lock, _sent_whole(_users_modules(experiment)):
        try:
            _Packer(parcel := io.BytesIO()).dump(experiment)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the experiment cannot be sent to other processes: {error}") from None
    return parcel.getvalue()


@lru_cache(maxsize=2)
def _unpacked(parcel: bytes) -> Experiment:
    return pickle.loads(parcel)


def run_shipped(senders_code: str, parcel: bytes, rows: range) -> Piece:
    """What a worker runs."""
    if senders_code != our_code():
        raise InputError("a worker has another version of neuromod than this process; install the same one on all")
    with _lock:
        experiment = _unpacked(parcel)
    return run_piece(experiment, experiment.plan.schedule, rows)
