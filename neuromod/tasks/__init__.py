"""Tasks: what the agent acts in."""

from neuromod.tasks.base import Task
from neuromod.tasks.ring import Ring
from neuromod.tasks.tabular import TabularMDP

__all__ = ["Ring", "TabularMDP", "Task"]
