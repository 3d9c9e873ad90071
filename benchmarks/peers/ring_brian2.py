"""Ring task, Q-learning, three perturbed rate units in Brian2.

`standalone` (one neuron a run) or `runtime` (task in Python)."""

import sys
import tempfile
import time

import brian2 as b2
import numpy as np

RUNS, STEPS, MODE, N = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], 10
if MODE == "standalone":
    b2.set_device("cpp_standalone", directory=tempfile.mkdtemp())
    b2.prefs.devices.cpp_standalone.openmp_threads = int(sys.argv[4]) if len(sys.argv) > 4 else 0
b2.defaultclock.dt = 1 * b2.second
model = (
    """
dmid/dt = (r - mid) / (100*second) : 1
dslow/dt = (mid - slow) / (100*second) : 1
"""
    + "".join(f"dx{p}/dt = 0.2 * (mid - slow) * s{p} / second : 1\ns{p} : 1\n" for p in "abg")
    + """
lr = 1 / (1 + exp(-xa - sa)) : 1
gain = exp(xb + sb) : 1
disc = 1 / (1 + exp(-xg - sg)) : 1
r : 1
s : integer
"""
    + "".join(f"l{i} : 1\nr{i} : 1\n" for i in range(N))
)
units = b2.NeuronGroup(RUNS, model, method="euler")
units.xa, units.xg, units.s = np.log(1 / 9), np.log(99), N // 2
units.run_regularly("sa = randn(); sb = randn(); sg = randn()", dt=100 * b2.second, order=-1)
monitor = b2.StateMonitor(units, "slow", record=True, dt=100 * b2.second)
net = b2.Network(units, monitor)
if MODE == "standalone":
    pick = lambda name, state: " + ".join(f"int({state} == {i}) * {name}{i}" for i in range(N))
    units.run_regularly(
        f"""
ql = {pick("l", "s")}
qr = {pick("r", "s")}
a = int(rand() < 1 / (1 + exp(clip(gain * (ql - qr), -700, 700))))
r = a * (1 - 16 * int(s == {N - 1})) + (1 - a) * (16 * int(s == 0) - 1)
nxt = (s + 2 * a - 1 + {N}) % {N}
nl = {pick("l", "nxt")}
nr = {pick("r", "nxt")}
change = lr * (r + disc * 0.5 * (nl + nr + abs(nl - nr)) - a * qr - (1 - a) * ql)
"""
        + "".join(f"l{i} += int(s == {i}) * (1 - a) * change\nr{i} += int(s == {i}) * a * change\n" for i in range(N))
        + "s = nxt"
    )
    net.run(STEPS * b2.second)
    t = b2.device._last_run_time
else:
    q, s, k, rng = np.zeros((RUNS, N, 2)), np.full(RUNS, N // 2), np.arange(RUNS), np.random.default_rng(0)
    get = lambda name: units.variables[name].get_value()
    sigmoid = lambda x: 0.5 + 0.5 * np.tanh(x / 2)

    @b2.network_operation
    def act():
        a = (rng.random(RUNS) < sigmoid(np.exp(get("xb") + get("sb")) * (q[k, s, 1] - q[k, s, 0]))).astype(int)
        r = np.where(a, np.where(s == N - 1, -15.0, 1.0), np.where(s == 0, 15.0, -1.0))
        nxt = (s + 2 * a - 1) % N
        q[k, s, a] += sigmoid(get("xa") + get("sa")) * (
            r + sigmoid(get("xg") + get("sg")) * q[k, nxt].max(1) - q[k, s, a]
        )
        s[:], get("r")[:] = nxt, r

    net.add(act)
    net.run(0 * b2.second)
    t = time.perf_counter()
    net.run(STEPS * b2.second)
    t = time.perf_counter() - t
print(f"solved {(monitor.slow.max(1) > 0.57).mean():.2f}  steps/s {RUNS * STEPS / t:.3e}")
