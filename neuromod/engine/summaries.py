"""One number per run, from its time courses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuromod.tasks import Task

FINAL_STEPS = 5_000
SOLVED_SHARE = 0.9


def _running_mean(course: NDArray[Any], ends: NDArray[Any]) -> NDArray[Any]:
    """At the end of each interval, the mean over the window before it; NaN until a whole window has passed.

    The window is 5,000 steps, or half the run if that is less, widened to whole intervals.
    """
    edges = np.concatenate([[0], ends])
    totals = np.pad((course * np.diff(edges)).cumsum(axis=1), ((0, 0), (1, 0)))
    first = np.searchsorted(edges, ends - min(FINAL_STEPS, ends[-1] / 2), side="right") - 1
    return np.where(first >= 0, (totals[:, 1:] - totals[:, first]) / np.maximum(ends - edges[first], 1), np.nan)


def summarise(name: str, courses: Mapping[str, NDArray[Any]], ends: NDArray[Any], task: Task) -> NDArray[Any]:
    """`courses` are by (run, interval), and `ends` are the steps at which the intervals end."""
    if name.startswith("final_"):
        return _running_mean(courses[name.removeprefix("final_")], ends)[:, -1]
    reward = _running_mean(courses["reward"], ends)
    optimum = task.final(ends[-1]).known_optimum
    if optimum is None:
        return np.full(len(reward), np.nan)
    good = reward >= optimum - (1 - SOLVED_SHARE) * abs(optimum)
    if name == "solved":
        return np.where(np.isnan(reward[:, -1]), np.nan, good[:, -1])
    good &= ends > max((step for step in task.changes if step < ends[-1]), default=0)
    return np.where(good.any(axis=1), ends[good.argmax(axis=1)] * task.dt, np.nan)
