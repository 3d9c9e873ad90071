"""The pendulum with γ adapted: the plain Numba loop, on a dense 15 × 15 grid evaluated once a step."""

import sys
import time

import numba
import numpy as np

RUNS, STEPS, DT = int(sys.argv[1]), int(sys.argv[2]), 0.02
ANGLE_GAP, SPEED_GAP = 2 * np.pi / 15, 5 * np.pi / 14
ANGLES = np.repeat(-np.pi + ANGLE_GAP * np.arange(15), 15)
SPEEDS = np.tile(-2.5 * np.pi + SPEED_GAP * np.arange(15), 15)


@numba.njit(error_model="numpy")
def activate(features, angle, speed):
    total = 0.0
    for i in range(225):
        turn = abs(angle - ANGLES[i])
        turn = min(turn, 2 * np.pi - turn)
        features[i] = np.exp(-((turn / ANGLE_GAP) ** 2) - ((speed - SPEEDS[i]) / SPEED_GAP) ** 2)
        total += features[i]
    for i in range(225):
        features[i] *= 1 / total


@numba.njit(parallel=True, error_model="numpy")
def run(runs, steps):
    rewards = np.zeros(runs)
    for k in numba.prange(runs):
        np.random.seed(k)
        w, trace, now, after = np.zeros(225), np.zeros(225), np.zeros(225), np.zeros(225)
        baseline, sigma, mid, slow, noise, left, turned, speed = np.log(5), 0.0, 0.0, 0.0, 0.0, 0, 0.0, 0.0
        for step in range(steps):
            if step % 20_000 == 0:
                sigma = 0.3 * np.random.randn()
            if left == 0:
                turned, speed, left = np.random.uniform(-np.pi, np.pi), 0.0, 1_000
                trace[:] = 0
                activate(now, turned, speed)
            value, moment, centre = 0.0, 0.0, 0.0
            for i in range(225):
                value += w[i] * now[i]
                moment += w[i] * now[i] * SPEEDS[i]
                centre += now[i] * SPEEDS[i]
            slope = 2 * (moment - value * centre) / SPEED_GAP**2
            noise += np.sqrt(2 * DT) * np.random.randn() - DT * noise
            x = np.pi / 2 * (slope / 0.1 + 0.5 * min(max(1 - value, 0), 1) * noise)
            left -= 1
            if abs(turned) <= 5 * np.pi:
                speed += DT * (9.8 * np.sin(turned) - 0.01 * speed + 10 / np.pi * np.arctan(x))
                turned += DT * speed
                left = 49 if abs(turned) > 5 * np.pi else left
            reward = np.cos(turned) if abs(turned) <= 5 * np.pi else -1.0
            activate(after, (turned + np.pi) % (2 * np.pi) - np.pi, speed)
            future = 0.0
            for i in range(225):
                future += w[i] * after[i]
            gamma = max(0, 1 - np.exp(-baseline - sigma))
            change = 10 * DT * (reward - np.log(1 + x * x) / np.pi**2 + (gamma * future - value) / DT)
            for i in range(225):
                trace[i] = 0.8 * trace[i] + DT * now[i]
                w[i] += change * trace[i]
            now, after = after, now
            baseline += DT * 0.025 * (mid - slow) * sigma
            mid, slow = mid + DT * (reward - mid) / 100, slow + DT * (mid - slow) / 100
            rewards[k] += reward / steps
    return rewards


run(2, 10)
began = time.perf_counter()
rewards = run(RUNS, STEPS)
print(f"reward {rewards.mean():.2f}  steps/s {RUNS * STEPS / (time.perf_counter() - began):.3e}")
