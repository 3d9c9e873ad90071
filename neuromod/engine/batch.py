"""Any number of runs, cut into blocks and shared among threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from neuromod.engine.block import Group, can_share_a_block, most_runs
from neuromod.engine.drive import Arrays, BlockMaker, Report, drive, empty_arrays
from neuromod.engine.schedule import Schedule
from neuromod.kernels.layout import LANES

Item = TypeVar("Item")
Result = TypeVar("Result")

_VECTOR_WIDTH = 4
_MOST_TABLE_BYTES = 2**28


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_batch(
    work: Iterable[Group], total: int, schedule: Schedule, threads: int, report: Report, make_block: BlockMaker
) -> Arrays:
    """Each kept variable with the `total` runs of `work`, in order, on its first axis."""
    arrays, stopped = empty_arrays(schedule, total), Event()
    report_or_stop = stoppable(report, stopped)

    def run(block: tuple[slice, list[Group]]) -> tuple[slice, NDArray[np.float64]]:
        rows, groups = block
        into = {name: array[:, rows] if name == "samples" else array[rows] for name, array in arrays.items()}
        return rows, drive(groups, schedule, into, report_or_stop, make_block)

    finished = in_threads(run, _blocks(work, block_width(total, threads)), min(threads, total), stopped)
    ragged = [block for block in finished if schedule.episodes]
    samples = arrays.pop("samples")
    if ragged:
        samples = np.full((len(samples), total, max(part.shape[2] for _, part in ragged)), np.nan)
        for rows, part in ragged:
            samples[:, rows, : part.shape[2]] = part
    return dict(zip(schedule.samples, samples, strict=True)) | arrays


def stoppable(report: Report, stopped: Event) -> Report:
    """Work that reports to this ends soon after `stopped` is set."""

    def report_or_stop(amount: float) -> None:
        if stopped.is_set():
            raise CancelledError
        report(amount)

    return report_or_stop


def block_width(total: int, threads: int) -> int:
    """Runs per block: as many as fit, but so that every thread gets the same number of blocks."""
    rounds = -(-total // (LANES * threads))
    width = -(-total // (rounds * threads))
    return width if width < 2 * _VECTOR_WIDTH else -(-width // _VECTOR_WIDTH) * _VECTOR_WIDTH


def _blocks(work: Iterable[Group], width: int) -> Iterator[tuple[slice, list[Group]]]:
    """Neighbouring setups share a block when they share compiled code, so a sweep runs as fast as one batch."""
    groups: list[Group] = []
    first = filled = 0
    for setup, runs in work:
        struct = setup.struct
        table_bytes = sum(table.nbytes for _, table in struct.tables() if table.flags.writeable)
        room = max(1, min(most_runs(setup, width), _MOST_TABLE_BYTES // max(1, table_bytes)))
        while runs:
            if groups and (filled >= room or not can_share_a_block(groups[0].setup, setup)):
                yield slice(first, first + filled), groups
                groups, first, filled = [], first + filled, 0
            taken, runs = runs[: room - filled], runs[room - filled :]
            groups.append(Group(setup, taken))
            filled += len(taken)
    yield slice(first, first + filled), groups


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, stopped: Event
) -> Iterator[Result]:
    """Like `map`, with only a few items made ahead of need. Sets `stopped` on an error or Ctrl+C."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            waiting: deque[Future[Result]] = deque()
            for item in items:
                waiting.append(pool.submit(function, item))
                if len(waiting) > 4 * threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
