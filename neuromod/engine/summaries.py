"""One number per run, from its time courses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuromod.engine.schedule import Schedule
from neuromod.tasks import Task

SOLVED_SHARE = 0.9


def summarise(
    schedule: Schedule, courses: Mapping[str, NDArray[Any]], tasks: Sequence[tuple[Task, slice]]
) -> dict[str, NDArray[Any]]:
    """The schedule's summaries of a block. `courses` are by (run, interval), and each task comes with its runs."""
    finals = [name for name in schedule.summaries if name.startswith("final_")]
    found = {name: _final_mean(courses[name.removeprefix("final_")], schedule) for name in finals}
    if len(finals) == len(schedule.summaries):
        return found
    reward, ends = courses["reward"], schedule.sample_steps
    goal, last_change, dt = np.empty((3, len(reward)))
    for task, runs in tasks:
        optimum = task.final(schedule.length).known_optimum
        goal[runs] = np.nan if optimum is None else optimum - (1 - SOLVED_SHARE) * abs(optimum)
        last_change[runs] = max((step for step in task.changes if step < schedule.length), default=0)
        dt[runs] = task.dt
    if "solved" in schedule.summaries:
        final = found["final_reward"] if "final_reward" in found else _final_mean(reward, schedule)
        found["solved"] = np.where(np.isnan(final + goal), np.nan, final >= goal)
    if "time_to_solution" in schedule.summaries:
        good = (_running_mean(reward, schedule) >= goal[:, None]) & (ends > last_change[:, None])
        found["time_to_solution"] = np.where(good.any(axis=1), ends[good.argmax(axis=1)] * dt, np.nan)
    return found


def _final_mean(course: NDArray[Any], schedule: Schedule) -> NDArray[Any]:
    edges, first = schedule.edges, schedule.window_starts[-1]
    # A cumulative sum adds in one order whatever the shape of the block, which `sum` does not promise.
    total = (course[:, first:] * schedule.interval_steps[first:]).cumsum(axis=1)[:, -1]
    return total / (edges[-1] - edges[first])


def _running_mean(course: NDArray[Any], schedule: Schedule) -> NDArray[Any]:
    """At the end of each interval, the mean over the window before it; NaN until a whole window has passed."""
    edges, first = schedule.edges, schedule.window_starts
    totals = np.zeros((len(course), len(edges)))
    np.cumsum(course * schedule.interval_steps, axis=1, out=totals[:, 1:])
    return (totals[:, 1:] - totals.take(first, axis=1)) / np.where(first >= 0, edges[1:] - edges[first], np.nan)
