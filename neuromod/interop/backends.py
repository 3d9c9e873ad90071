"""Which kind of block runs a setup."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from neuromod.engine.block import Block, Group
from neuromod.engine.schedule import Schedule
from neuromod.interop.gym.task import GymnasiumTask


def make_block(groups: Sequence[Group], schedule: Schedule, samples: NDArray[np.float64]) -> Block:
    setup = groups[0].setup
    return _kind(isinstance(setup.task, GymnasiumTask), setup.backend == "brian2")(groups, schedule, samples)


@cache
def _kind(has_environments: bool, has_network: bool) -> type[Block]:
    """Each library is imported only if it is used. One replaces the task and the other the circuit, so they combine."""
    bases: list[type[Block]] = []
    if has_environments:
        from neuromod.interop.gym.block import GymBlock

        bases.append(GymBlock)
    if has_network:
        from neuromod.interop.brian.block import BrianBlock

        bases.append(BrianBlock)
    return type("Block", tuple(bases), {}) if bases else Block
