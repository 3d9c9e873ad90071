"""Whole studies of any circuit: its biological predictions, and its score against rivals."""

from neuromod.studies.scores import score
from neuromod.studies.suites import Problem

__all__ = ["Problem", "score"]
