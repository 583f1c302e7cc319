"""The manual's JAX script."""

import jax
import numpy as np


@jax.jit
def step(x):
    return x - 0.1 * jax.numpy.tanh(x)


args = [np.linspace(0, 1, 100, dtype=np.float32)]
np.savez("args.npz", *args)
step(*args)
