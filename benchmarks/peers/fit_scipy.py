"""Forgetting Q-learning fitted the usual way: five starts of L-BFGS-B on a likelihood written by hand in Numba.

usage: fit_scipy.py DATA.csv PROCESSES
"""

import sys
import time
from multiprocessing import get_context

import numba
import numpy as np
import pandas as pd
from scipy import optimize
from threadpoolctl import threadpool_limits


@numba.njit
def nll(parameters, sessions, choices, rewards):
    alpha, beta, forgetting = parameters
    values, total = np.zeros(3), 0.0
    for trial in range(len(choices)):
        if trial and sessions[trial] != sessions[trial - 1]:
            values[:] = 0
        chosen, weight = choices[trial], 0.0
        for action in range(3):
            weight += np.exp(beta * (values[action] - values[chosen]))
        total += np.log(weight)
        for action in range(3):
            values[action] += (
                alpha * (rewards[trial] - values[action]) if action == chosen else -forgetting * values[action]
            )
    return total


def best(arrays):
    starts = np.random.default_rng(0).uniform(size=(5, 3)) * [1, 10, 1]
    bounds = [(0, 1), (0, 50), (0, 1)]
    return min(optimize.minimize(nll, start, arrays, "L-BFGS-B", bounds=bounds).fun for start in starts)


def subjects(path):
    for _, rows in pd.read_csv(path).groupby(["rat", "dose"]):
        yield rows["session"].to_numpy(), rows["choice"].to_numpy() - 1, rows["reward"].to_numpy(float)


if __name__ == "__main__":
    threadpool_limits(1)
    best(next(subjects(sys.argv[1])))
    with get_context("fork").Pool(int(sys.argv[2])) as pool:
        began = time.perf_counter()
        total = sum(pool.map(best, subjects(sys.argv[1]), chunksize=2))
        print("seconds", time.perf_counter() - began, "nll", total)
