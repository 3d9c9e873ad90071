"""Which kind of block runs a setup."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuromod.engine.block import Block, Group
from neuromod.engine.schedule import Schedule


def make_block(groups: Sequence[Group], schedule: Schedule, samples: NDArray[np.float64]) -> Block:
    return Block(groups, schedule, samples)
