"""Ring task, Q-learning, three perturbed rate units: the plain Numba loop a user would write."""

import sys
import time

import numba
import numpy as np

RUNS, STEPS, N, LARGE, HOLD = int(sys.argv[1]), int(sys.argv[2]), 10, 15.0, 100


@numba.njit(parallel=True, error_model="numpy")
def run(runs, steps):
    trace = np.empty((runs, steps // HOLD))
    for k in numba.prange(runs):
        np.random.seed(k)
        q, s, mid, slow = np.zeros((N, 2)), N // 2, 0.0, 0.0
        xa, xb, xg = np.log(0.1 / 0.9), 0.0, np.log(99.0)
        for w in range(steps // HOLD):
            sa, sb, sg = np.random.randn(), np.random.randn(), np.random.randn()
            for _ in range(HOLD):
                alpha, beta, gamma = 1 / (1 + np.exp(-xa - sa)), np.exp(xb + sb), 1 / (1 + np.exp(-xg - sg))
                a = int(np.random.rand() < 1 / (1 + np.exp(beta * (q[s, 0] - q[s, 1]))))
                if a:
                    nxt, r = (0, -LARGE) if s == N - 1 else (s + 1, 1.0)
                else:
                    nxt, r = (N - 1, LARGE) if s == 0 else (s - 1, -1.0)
                q[s, a] += alpha * (r + gamma * max(q[nxt, 0], q[nxt, 1]) - q[s, a])
                s = nxt
                mid += (r - mid) / 100
                slow += (mid - slow) / 100
                d = 0.2 * (mid - slow)
                xa, xb, xg = xa + d * sa, xb + d * sb, xg + d * sg
            trace[k, w] = slow
    return trace


run(2, HOLD)
t = time.perf_counter()
slow = run(RUNS, STEPS)
t = time.perf_counter() - t
print(f"solved {(slow.max(1) > 0.57).mean():.2f}  steps/s {RUNS * STEPS / t:.3e}")
