"""Ring task, Q-learning, three perturbed rate units: JAX, runs vectorised, float64."""

import sys
import time

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)
RUNS, STEPS, N, LARGE, HOLD = int(sys.argv[1]), int(sys.argv[2]), 10, 15.0, 100


def one_run(key):
    def step(carry, u):
        q, s, x, sigma, mid, slow = carry
        b = x + sigma
        alpha, beta, gamma = jax.nn.sigmoid(b[0]), jnp.exp(b[1]), jax.nn.sigmoid(b[2])
        right = u < jax.nn.sigmoid(beta * (q[s, 1] - q[s, 0]))
        a = right.astype(jnp.int32)
        r = jnp.where(right, jnp.where(s == N - 1, -LARGE, 1.0), jnp.where(s == 0, LARGE, -1.0))
        nxt = jnp.where(right, jnp.where(s == N - 1, 0, s + 1), jnp.where(s == 0, N - 1, s - 1))
        q = q.at[s, a].add(alpha * (r + gamma * q[nxt].max() - q[s, a]))
        mid += (r - mid) / 100
        slow += (mid - slow) / 100
        return (q, nxt, x + 0.2 * (mid - slow) * sigma, sigma, mid, slow), None

    def window(carry, key):
        k1, k2 = jax.random.split(key)
        q, s, x, _, mid, slow = carry
        carry, _ = jax.lax.scan(
            step, (q, s, x, jax.random.normal(k1, (3,)), mid, slow), jax.random.uniform(k2, (HOLD,))
        )
        return carry, carry[5]

    x = jnp.array([jnp.log(0.1 / 0.9), 0.0, jnp.log(99.0)])
    start = (jnp.zeros((N, 2)), jnp.int32(N // 2), x, jnp.zeros(3), 0.0, 0.0)
    return jax.lax.scan(window, start, jax.random.split(key, STEPS // HOLD))[1]


run = jax.jit(jax.vmap(one_run))
keys = jax.random.split(jax.random.key(0), RUNS)
run = run.lower(keys).compile()
t = time.perf_counter()
slow = run(keys).block_until_ready()
t = time.perf_counter() - t
print(f"solved {float((slow.max(1) > 0.57).mean()):.2f}  steps/s {RUNS * STEPS / t:.3e}")
