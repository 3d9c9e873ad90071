"""One model's fit to one sequence of trials."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from neuromod.fitting.choices import Trials
from neuromod.fitting.likelihood import Exact, ParticleFilter
from neuromod.fitting.optimise import Cost, margins, minimise
from neuromod.fitting.space import Points, Space

_REPEATS = 8
_MOST_OF_THE_RANGE = 0.85
# Stands for a likelihood of zero, or a run that diverged, in a form that an optimiser can subtract.
_WORST = 1e100


class Method(NamedTuple):
    particles: int
    folds: int
    seed: int


def _cost(space: Space, likelihood: Exact | ParticleFilter) -> Cost:
    return lambda points: np.fmin(likelihood.nll(points) - space.log_prior(points), _WORST)


def _best(space: Space, trials: Trials, method: Method) -> tuple[Points, Exact | ParticleFilter]:
    noisy = bool(space.model.circuit.model.noise)
    likelihood = ParticleFilter(space, trials, method.particles, method.seed) if noisy else Exact(space, trials)
    return minimise(_cost(space, likelihood), space.starts, noisy), likelihood


def _held_out_nll(space: Space, trials: Trials, method: Method) -> float:
    """Of every session, at the parameters fitted without its fold."""
    folds = np.arange(trials.sessions[-1] + 1) % method.folds
    if len(folds) < 2:
        return np.nan
    test, total = ParticleFilter(space, trials, _REPEATS * method.particles, method.seed + 1), 0.0
    for fold in np.unique(folds):
        (point, *_), _ = _best(space, trials[folds[trials.sessions] != fold], method)
        total += test.nll_by_session(point)[folds == fold].sum()
    return total


def estimate(space: Space, trials: Trials, method: Method) -> tuple[Points, dict[str, Any]]:
    """The best point, and its row of the table of fits."""
    plausible, likelihood = _best(space, trials, method)
    point, noisy = plausible[0], isinstance(likelihood, ParticleFilter)
    nll, noise = likelihood.nll(point[None])[0], 0.0
    if noisy:
        # The search has profited from the luck of its own particles, so the figure comes from new ones.
        seeds = method.seed + 1 + np.arange(_REPEATS)
        again = np.array([ParticleFilter(space, trials, method.particles, seed).nll(point[None])[0] for seed in seeds])
        nll, noise = np.log(_REPEATS) - special.logsumexp(-again), again.std(ddof=1) / np.sqrt(_REPEATS)
    margin = margins(_cost(space, likelihood), point, noisy)
    row = {"nll": nll, "nll_se": noise, "bic": 2 * nll + np.isfinite(margin).sum() * np.log(len(trials))}
    if method.folds:
        row["held_out_nll"] = _held_out_nll(space, trials, method)
    # Curvature is local, and misses a ridge or a second optimum.
    lowest, highest = np.minimum(point - margin, plausible.min(0)).clip(0), np.maximum(point + margin, plausible.max(0))
    identified = highest.clip(max=1) - lowest < _MOST_OF_THE_RANGE
    ends = np.where(identified, space.values(np.clip([point, lowest, highest], 0, 1)), np.nan)
    for name, (value, low, high) in zip(space.model.columns, ends.T, strict=True):
        row |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return point, row | {"unidentified": " ".join(np.array(space.model.columns)[~identified])}
