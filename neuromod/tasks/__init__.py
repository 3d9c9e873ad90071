"""Tasks: what the agent acts in."""

from neuromod.tasks.base import Task
from neuromod.tasks.maze import GatedMaze, Maze
from neuromod.tasks.pendulum import Pendulum
from neuromod.tasks.ring import Ring
from neuromod.tasks.tabular import TabularMDP

__all__ = ["GatedMaze", "Maze", "Pendulum", "Ring", "TabularMDP", "Task"]
