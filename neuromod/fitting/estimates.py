"""One model's fit to one sequence of trials."""

import threading
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from neuromod.fitting.choices import Trials
from neuromod.fitting.likelihood import Exact, ParticleFilter
from neuromod.fitting.optimise import Cost, margins, minimise
from neuromod.fitting.space import Points, Space

_REPEATS = 8
# Above this standard error of the likelihood, its curvature is mostly the filter's noise.
NOISIEST = 0.4
_MOST_OF_THE_RANGE = 0.85
# Stands for a likelihood of zero, or a run that diverged, in a form that an optimiser can subtract.
_WORST = 1e100


class Method(NamedTuple):
    particles: int
    folds: int
    seed: int


class Estimator:
    """Fits one model to any sequence, from any thread."""

    def __init__(self, space: Space, method: Method) -> None:
        self.space, self.method = space, method
        self._noisy = bool(space.model.circuit.model.noise)
        self._this_thread = threading.local()

    def _cost(self, trials: Trials) -> Cost:
        """It holds until this thread next asks for one."""
        space, own = self.space, self._this_thread
        if self._noisy:
            nll = ParticleFilter(space, trials, self.method.particles, self.method.seed).nll
        else:
            own.exact = own.exact.use(trials) if hasattr(own, "exact") else Exact(space, trials)
            nll = own.exact.nll
        return lambda points: np.fmin(nll(points) - space.log_prior(points), _WORST)

    def _held_out_nll(self, trials: Trials) -> float:
        """Of every session, at the parameters fitted without its fold."""
        folds = np.arange(trials.sessions[-1] + 1) % self.method.folds
        if len(folds) < 2:
            return np.nan
        test, total = ParticleFilter(self.space, trials, _REPEATS * self.method.particles, self.method.seed + 1), 0.0
        for fold in np.unique(folds):
            best = minimise(self._cost(trials[folds[trials.sessions] != fold]), self.space.starts, self._noisy)[0]
            total += test.nll_by_session(best)[folds == fold].sum()
        return total

    def _nll(self, trials: Trials, cost: Cost, best: Points) -> tuple[float, float]:
        """With its standard error."""
        if not self._noisy:
            return (cost(best[None]) + self.space.log_prior(best[None]))[0], 0.0
        # The search has profited from the luck of its own particles, so the figure comes from new ones.
        seeds = self.method.seed + 1 + np.arange(_REPEATS)
        again = np.array([ParticleFilter(self.space, trials, self.method.particles, s).nll(best[None]) for s in seeds])
        return np.log(_REPEATS) - special.logsumexp(-again), again.std(ddof=1) / np.sqrt(_REPEATS)

    def estimate(self, trials: Trials) -> tuple[Points, dict[str, Any]]:
        """The best point, and its row of the table of fits."""
        cost, names = self._cost(trials), self.space.model.columns
        best = (plausible := minimise(cost, self.space.starts, self._noisy))[0]
        (nll, error), margin = self._nll(trials, cost, best), margins(cost, best, self._noisy)
        row = {"nll": nll, "nll_se": error, "bic": 2 * nll + np.isfinite(margin).sum() * np.log(len(trials))}
        if self.method.folds:
            row["held_out_nll"] = self._held_out_nll(trials)
        # Curvature is local, and misses a ridge or a second optimum.
        region = np.vstack([plausible, best - margin, best + margin]).clip(0, 1)
        identified = np.ptp(region, axis=0) < _MOST_OF_THE_RANGE
        ends = np.where(identified, self.space.values(np.array([best, region.min(0), region.max(0)])), np.nan)
        ends[1:] = np.nan if error > NOISIEST else ends[1:]
        for name, (value, low, high) in zip(names, ends.T, strict=True):
            row |= {name: value, f"{name}_low": low, f"{name}_high": high}
        flags = {"at_bound": identified & (np.minimum(best, 1 - best) < 1e-4), "unidentified": ~identified}
        return best, row | {flag: " ".join(compress(names, which)) for flag, which in flags.items()}
