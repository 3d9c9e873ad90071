"""Which kind of block runs a setup."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuromod.engine.block import Block, Group
from neuromod.engine.schedule import Schedule


def make_block(groups: Sequence[Group], schedule: Schedule, samples: NDArray[np.float64]) -> Block:
    if groups[0].setup.backend == "brian2":
        from neuromod.interop.brian.block import BrianBlock

        return BrianBlock(groups, schedule, samples)
    return Block(groups, schedule, samples)
