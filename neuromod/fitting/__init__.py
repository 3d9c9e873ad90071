"""Fitting the agents and circuits that we simulate to recorded choices, through the same stages."""

from neuromod.fitting.fits import Fits, fit
from neuromod.fitting.models import Model, model_named
from neuromod.fitting.recovery import Recovery, recover

__all__ = ["Fits", "Model", "Recovery", "fit", "model_named", "recover"]
