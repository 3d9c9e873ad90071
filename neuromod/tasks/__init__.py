"""Tasks: what the agent acts in."""

from neuromod.tasks.bandit import Bandit
from neuromod.tasks.base import Task
from neuromod.tasks.maze import GatedMaze, Maze
from neuromod.tasks.pendulum import Pendulum
from neuromod.tasks.ring import Ring
from neuromod.tasks.tabular import TabularMDP
from neuromod.tasks.timing import DelayChoice, Foraging, Waiting

__all__ = [
    "Bandit",
    "DelayChoice",
    "Foraging",
    "GatedMaze",
    "Maze",
    "Pendulum",
    "Ring",
    "TabularMDP",
    "Task",
    "Waiting",
]
