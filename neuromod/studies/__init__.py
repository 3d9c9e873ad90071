"""Whole studies of any circuit: its biological predictions, and its score against rivals."""

from neuromod.studies.predictions import Prediction
from neuromod.studies.scores import score
from neuromod.studies.suites import Problem
from neuromod.studies.verdicts import predict, scorecard

__all__ = ["Prediction", "Problem", "predict", "score", "scorecard"]
