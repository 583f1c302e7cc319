"""Work that is taken off a loop's dependent chain, or cut into segments, keeps the bits of the plain loop."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import check, has_a_batch, normal
from jax import lax


def filtered(decay, signal, reverse):
    return lax.scan(lambda s, x: (decay * s + x,) * 2, np.float32(1), signal, reverse=reverse)


def plainly_filtered(decay, signal):
    state, found = np.float32(1), np.empty_like(signal)
    for at, x in enumerate(signal):
        found[at] = state = decay * state + x
    return found


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("decay", [0.9, 0.995, 1.0, np.nan])
def test_a_long_filter_has_the_bits_of_a_plain_loop(decay, reverse):
    decay, signal = np.float32(decay), normal(90_001)
    # Nothing is forgotten after these, so the guesses are wrong from there on.
    signal[[40_000, 50_000]] = np.inf
    run = jax.jit(filtered, static_argnums=2)
    assert has_a_batch(lambda *args: filtered(*args, reverse), decay, signal)
    order = slice(None, None, -1 if reverse else 1)
    np.testing.assert_array_equal(
        run(decay, signal, reverse)[1][order], plainly_filtered(decay, signal[order])
    )


def noisy_path(keys, count):
    """A `count` that is known only at run time keeps the loop as it is."""

    def step(at, state):
        x, total, path = state
        x = 0.99 * x + jax.random.normal(keys[at])
        return x, total + jnp.log1p(x * x), path.at[at].set(jnp.sin(x))

    return lax.fori_loop(0, count, step, (0.0, 0.0, jnp.zeros(len(keys))))


@pytest.mark.parametrize("count", [3000, 300_007])
def test_draws_and_outputs_leave_the_chain(count):
    keys = jax.random.split(jax.random.key(0), count)
    assert has_a_batch(lambda keys: noisy_path(keys, count), keys)
    staged, plain = jax.jit(noisy_path, static_argnums=1)(keys, count), jax.jit(noisy_path)(keys, count)
    for found, expected in zip(staged, plain, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_the_gradient_of_a_likelihood():
    def likelihood(gain, signal):
        def step(mean, x):
            return mean + gain * (x - mean), jnp.log1p((x - mean) ** 2) / jnp.cosh(mean)

        return lax.scan(step, 0.0, signal)[1].mean()

    gradient = jax.value_and_grad(likelihood, (0, 1))
    assert has_a_batch(gradient, np.float32(0.3), normal(5000))
    check(gradient, np.float32(0.3), normal(5000), ulps=256)
