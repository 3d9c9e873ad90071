"""Sweeps: named dimensions of settings, and the setup at each of their points."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from neuromod.agents import Agent
from neuromod.circuit import Circuit
from neuromod.engine.hooks import Hook
from neuromod.engine.setup import Setup
from neuromod.errors import InputError, located, unknown
from neuromod.kernels import Part
from neuromod.lab.parts import as_circuit, as_part, as_parts, nested_part
from neuromod.tasks import Task

ROOTS = ("task", "agent", "circuit", "interventions")
MOST_POINTS = 10**7

_CONVERTERS: dict[str, Any] = {
    "task": lambda value: as_part(value, Task),
    "agent": lambda value: as_part(value, Agent),
    "circuit": as_circuit,
    "interventions": lambda value: as_parts(value, Hook),
}


class Axis(NamedTuple):
    """A dimension of a sweep: for each parameter that changes along it, the value at each position."""

    name: str
    columns: dict[str, list[Any]]

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def is_list_of_settings(self) -> bool:
        return self.name not in self.columns

    def coordinates(self) -> dict[str, Any]:
        found = {key: (self.name, _labels(values)) for key, values in self.columns.items()}
        return {self.name: np.arange(self.size)} | found


def _axis(name: str, given: Any) -> Axis:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"expected a list of values, got {given!r}")
    if hasattr(given, "__len__") and len(given) > MOST_POINTS:  # type: ignore[arg-type]
        raise InputError(f"more than the limit of {MOST_POINTS:,} values")
    if not (values := [_plain(value) for value in given]):
        raise InputError("expected at least one value")
    columns = {name: values}
    if name.partition(".")[0] not in ROOTS:
        if not all(isinstance(setting, Mapping) and setting for setting in values):
            raise unknown("part", name.partition(".")[0], ROOTS)
        if not name.isidentifier() or name in ("run", "time", "episode", "state", "choice"):
            raise InputError("a list of settings needs a plain word of its own as its name")
        if any(setting.keys() != values[0].keys() for setting in values):
            raise InputError("every setting must give the same parameters")
        columns = {key: [_plain(setting[key]) for setting in values] for key in values[0]}
    for key in columns.keys() & _CONVERTERS.keys():
        columns[key] = [_CONVERTERS[key](value) for value in columns[key]]
    axis = Axis(name, columns)
    if not axis.is_list_of_settings and len(set(labels := _labels(columns[name]))) < len(labels):
        raise InputError("a value is listed twice")
    return axis


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _labels(values: list[Any]) -> list[Any]:
    if all(isinstance(value, int | float) for value in values):
        return values
    if all(isinstance(value, np.ndarray) and value.ndim == 0 for value in values):
        return [float(value) for value in values]
    labels = [_label(value, values) for value in values]
    distinct = len({id(value) if isinstance(value, Part | np.ndarray) else repr(value) for value in values})
    return labels if len(set(labels)) >= distinct else [f"{label} #{i}" for i, label in enumerate(labels)]


def _label(value: Any, others: list[Any]) -> str:
    """A short name: the kind of thing, and those of its numbers in which others of its kind differ."""
    match value:
        case None | [] | ():
            return "none"
        case list() | tuple():
            flat = [item for other in others if isinstance(other, list | tuple) for item in other]
            return " + ".join(_label(item, flat) for item in value)[:80]
        case Part() | Circuit():
            kin = [_numbers(other) for other in others if _kind(other) == _kind(value)]
            differing = [
                f"{key}={item}" for key, item in _numbers(value).items() if any(k.get(key) != item for k in kin)
            ]
            return _kind(value) + f"({', '.join(differing)})" * bool(differing)
        case np.ndarray() | dict():
            return value.get("name", "table") if isinstance(value, dict) else "array"
    return str(value)


def _kind(value: Any) -> str:
    return value.name if isinstance(value, Circuit) else type(value).__name__


def _numbers(value: Any) -> dict[str, str]:
    given = value.settings | {"fixed": value.fixed} if isinstance(value, Circuit) else value.parameters()
    return {key: f"{item:g}" if isinstance(item, float) else _label(item, [item]) for key, item in given.items()}


class Sweep:
    """The grid of all its axes, numbered with the last axis changing fastest. No axes make one point."""

    def __init__(self, base: Setup, given: Mapping[str, Any]) -> None:
        self.base, self.axes = base, []
        for name, values in given.items():
            with located(f"sweep {name!r}"):
                self.axes.append(_axis(str(name), values))
        keys = [key for axis in self.axes for key in axis.columns]
        for key in keys:
            if str(key).partition(".")[0] not in ROOTS:
                raise InputError(f"sweep {key!r}: {unknown('part', str(key).partition('.')[0], ROOTS)}")
            if keys.count(key) > 1:
                raise InputError(f"sweep: {key} is set along two dimensions")
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = prod(self.shape)
        if self.size > MOST_POINTS:
            raise InputError(f"the sweep has {self.size:,} points; the limit is {MOST_POINTS:,}")
        # A part is remade only when one of its own parameters changes.
        self._part = lru_cache(maxsize=256)(self._make_part)
        self.setup = lru_cache(maxsize=4)(self._make_setup)

    def _make_setup(self, point: int) -> Setup:
        if not self.axes:
            return self.base
        chosen = defaultdict(list)
        for number, position in enumerate(np.unravel_index(point, self.shape)):
            for key in self.axes[number].columns:
                chosen[key.partition(".")[0]].append((number, key, int(position)))
        return replace(self.base, **{root: self._part(root, tuple(chosen[root])) for root in ROOTS})

    def _make_part(self, root: str, chosen: tuple[tuple[int, str, int], ...]) -> Any:
        values = {key: self.axes[number].columns[key][position] for number, key, position in chosen}
        with located(f"sweep {', '.join(map(repr, values))}"):
            return _changed({root: getattr(self.base, root)}, values)[root]


def _changed(members: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those `members` that the dotted keys of `values` reach, as they are with the new values."""
    changed = {key: nested_part(value) for key, value in values.items() if "." not in key}
    inner: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in values.items():
        head, _, rest = key.partition(".")
        if head not in members:
            raise unknown("parameter", head, members)
        if rest:
            inner[head][rest] = value
    for head, rest_values in inner.items():
        match changed.get(head, members[head]):
            case Circuit() as circuit:
                changed[head] = circuit.replace(**rest_values)
            case Part() as part:
                changed[head] = part.replace(**_changed(part.parameters(), rest_values))
            case tuple() as items if head == "interventions":
                numbered = {str(number): item for number, item in enumerate(items)}
                # With only one intervention, its number may be left out.
                short = len(items) == 1
                keyed = {f"0.{k}" if short and not k[0].isdigit() else k: v for k, v in rest_values.items()}
                changed[head] = tuple((numbered | _changed(numbered, keyed)).values())
            case _:
                raise InputError(f"{head} has no parameter {next(iter(rest_values))!r}")
    return changed if values else members
