"""Mimura and Kato's maze, setting A, with Q(λ) at α = 0.5: the plain Numba loop, with dense traces."""

import sys
import time

import numba
import numpy as np

RUNS, EPISODES = int(sys.argv[1]), int(sys.argv[2])
MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


@numba.njit(parallel=True, error_model="numpy")
def run(runs, episodes):
    lengths = np.zeros((runs, episodes))
    for k in numba.prange(runs):
        np.random.seed(k)
        q, trace, weights = np.zeros(289 * 4), np.zeros(289 * 4), np.zeros(4)
        for episode in range(episodes):
            row, column = 15, 8
            for _ in range(100):
                here = (row * 17 + column) * 4
                best, total = max(q[here], q[here + 1], q[here + 2], q[here + 3]), 0.0
                for a in range(4):
                    total += np.exp(5 * (q[here + a] - best))
                    weights[a] = total
                draw, action = np.random.rand() * total, 0
                while action < 3 and weights[action] <= draw:
                    action += 1
                r, c = row + MOVES[action, 0], column + MOVES[action, 1]
                free = 0 < r < 16 and 0 < c < 16
                if r == 10:
                    changed = episode >= 100
                    free = (c == 1 and changed) or (c == 15 and (not changed or np.random.rand() < 1 / 7))
                if free:
                    row, column = r, c
                there, done = (row * 17 + column) * 4, row == 1 and column == 15
                future = 0.0 if done else max(q[there], q[there + 1], q[there + 2], q[there + 3])
                change = 0.5 * (-1 + 0.97 * future - q[here + action])
                trace[here + action] = 1
                for i in range(len(q)):
                    q[i] += change * trace[i]
                    trace[i] *= 0.97 * 0.95
                lengths[k, episode] += 1
                if done:
                    break
            # Traces that decay into subnormal numbers would slow this loop many times on some processors.
            for i in range(len(q)):
                trace[i] = trace[i] if trace[i] > 1e-100 else 0.0
    return lengths


run(2, 1)
began = time.perf_counter()
lengths = run(RUNS, EPISODES)
print(f"steps/episode {lengths.mean():.1f}  steps/s {lengths.sum() / (time.perf_counter() - began):.3e}")
