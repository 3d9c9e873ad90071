"""Whole studies of any circuit: its biological predictions, and its score against rivals."""

from neuromod.studies.comparison import compare
from neuromod.studies.findings import FINDINGS
from neuromod.studies.predictions import Prediction
from neuromod.studies.rivals import RIVALS
from neuromod.studies.scores import score
from neuromod.studies.suites import Problem
from neuromod.studies.verdicts import predict, scorecard

__all__ = ["FINDINGS", "RIVALS", "Prediction", "Problem", "compare", "predict", "score", "scorecard"]
