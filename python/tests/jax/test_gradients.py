"""Random programs and their gradients, against XLA. `WOOTZ_SEED` and `WOOTZ_COUNT` choose which.

A program is a chain of steps on matrices. Each keeps its values near 1, so that rounding stays far below
the tolerance.
"""

import os
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import LONG, normal, on
from jax import lax

FIRST = int(os.environ.get("WOOTZ_SEED", 0))
COUNT = int(os.environ.get("WOOTZ_COUNT", 500 if LONG else 10))
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 33, 64, 67]
STEPS = []


def step(fn):
    """A step draws from `rng`, and makes a matrix of `x` and of a `y` of the same shape."""
    STEPS.append(fn)
    return fn


def untied(x):
    """Which of two equal values is greater would depend on their last bits."""
    return x + 0.01 * normal(*x.shape, dtype=np.float64, seed=7)


def positions(rng, size, count):
    return np.array([rng.randrange(-size, size + 2) for _ in range(count)])


@step
def unary(rng, x, y):
    smooth = [jnp.sin, jnp.tanh, jnp.arctan, jnp.arcsinh, jax.nn.gelu, jax.nn.softplus, jax.nn.silu, lax.erf]
    return rng.choice([*smooth, lambda x: jnp.exp(-x * x), lambda x: lax.lgamma(2 + jnp.cos(x))])(x)


@step
def binary(rng, x, y):
    ops = [jnp.add, jnp.subtract, jnp.logaddexp, lambda x, y: x * jnp.sin(y), lambda x, y: x / (1 + y * y)]
    return rng.choice([*ops, lambda x, y: (2 + jnp.sin(x)) ** jnp.cos(y)])(x, y)


@step
def choice(rng, x, y):
    ops = [jnp.maximum, lambda x, y: jnp.where(x > y, y, -x), lambda x, y: jnp.clip(x, -0.5, 0.7) + y]
    return rng.choice(ops)(untied(x), y)


@step
def view(rng, x, y):
    axis = rng.randrange(2)
    views = [
        lambda: x.T,
        lambda: x.reshape(x.shape[::-1]),
        lambda: jnp.flip(x, axis),
        lambda: jnp.roll(x, rng.randrange(9), axis),
        lambda: x[rng.randrange(len(x)) :, :: rng.choice([1, 2, -3])],
        lambda: jnp.concatenate([x, y[:3] if axis == 0 else y[:, :3]], axis),
        lambda: jnp.pad(x, [(1, 0), (2, 1)], rng.choice(["constant", "edge", "wrap"])),
        lambda: jnp.tril(x) + jnp.triu(y, 1),
    ]
    return rng.choice(views)()


@step
def reduction(rng, x, y):
    axis = rng.randrange(2)
    if rng.random() < 0.4:
        return rng.choice([jax.nn.softmax, jax.nn.log_softmax, lax.cumlogsumexp])(x, axis)
    if rng.random() < 0.3:
        return rng.choice([lax.cumsum, lax.cummax])(untied(x), axis) / np.sqrt(x.shape[axis])
    return y - rng.choice([jnp.mean, jnp.max, jnp.var])(untied(x), rng.choice([axis, None]), keepdims=True)


@step
def product(rng, x, y):
    if rng.random() < 0.5:
        return jnp.tanh(x.T @ y / len(x) if rng.random() < 0.5 else x @ y.T / x.shape[1])
    return jnp.tanh(jnp.einsum("ij,ik,ik->ij", x, y, x) / x.shape[1])


@step
def convolution(rng, x, y):
    groups, size = rng.choice([1, x.shape[1]]), rng.choice([1, 2, 3])
    kernel = jnp.resize(y, (size, x.shape[1] // groups, x.shape[1]))
    stride, base, window = ([rng.choice([1, 1, 2])] for _ in range(3))
    layout = ("NWC", "WIO", "NWC")
    result = lax.conv_general_dilated(x[None], kernel, stride, [(2, 2)], base, window, layout, groups)
    return jnp.tanh(result[0] / np.sqrt(kernel[..., 0].size))


@step
def pooling(rng, x, y):
    initial, op = rng.choice([(-np.inf, lax.max), (0.0, lax.add)])
    window, strides = ([rng.choice([1, 2, 3]) for _ in range(2)] for _ in range(2))
    return lax.reduce_window(untied(x), initial, op, window, strides, "SAME") / 2


@step
def indexing(rng, x, y):
    rows, columns = (positions(rng, size, rng.choice(SIZES)) for size in x.shape)
    start = jnp.argmax(untied(y)[:, 0])
    ways = [
        lambda: x[rows],
        lambda: x[rows[:, None], columns],
        lambda: x.at[rows].add(y[rows] / 4),
        lambda: x.at[:, np.unique(columns % x.shape[1])].set(y[:, :1]),
        lambda: jnp.take_along_axis(x, jnp.argsort(untied(y), 1), 1),
        lambda: jnp.sort(untied(x), rng.randrange(2)),
        lambda: lax.top_k(untied(x), min(3, x.shape[1]))[0],
        lambda: lax.dynamic_update_slice_in_dim(x, lax.dynamic_slice_in_dim(y, start, 1), start + 1, 0),
    ]
    return rng.choice(ways)()


@step
def linear_algebra(rng, x, y):
    a = x @ x.T / x.shape[1] + jnp.eye(len(x))
    ways = [
        lambda: jnp.linalg.solve(a + jnp.triu(a) / 9, y),
        lambda: jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(a), y, lower=True),
        lambda: y + jnp.linalg.slogdet(a)[1] / len(a),
        lambda: jnp.fft.irfft(jnp.fft.rfft(x) * jnp.fft.rfft(y), x.shape[1]) / x.shape[1],
        lambda: jnp.fft.fft2(x + 1j * y, norm="ortho").imag,
    ]
    return rng.choice(ways)()


@step
def control_flow(rng, x, y):
    seed, trips = rng.random(), rng.choice([1, 2, 3, 20])

    def inner(x, y):
        return jnp.tanh(jnp.resize(chain(random.Random(seed), [y, x], 1)[-1], x.shape))

    def row(carry, rows):
        carry = inner(carry / 2 + rows[0], rows[1]) / 2
        return carry, carry[0]

    ways = [
        lambda: lax.scan(row, x[:1], (x[:, None], y[:, None]), reverse=trips == 2)[1],
        lambda: lax.fori_loop(0, trips, lambda _, s: (s[1], s[0] / 2 + inner(*s) / 8), (x, y))[1],
        lambda: lax.cond(untied(x).sum() > 0, inner, jnp.subtract, x, y),
        lambda: jax.checkpoint(inner)(x, y),
        lambda: jax.vmap(inner)(jnp.stack([x, y, -x]), jnp.stack([y, x, y])).mean(0),
    ]
    return rng.choice(ways)()


def chain(rng, values, count):
    for _ in range(count):
        x = rng.choice([values[-1], *values[-2:]])
        values = [*values, rng.choice(STEPS)(rng, x, jnp.resize(rng.choice(values), x.shape))]
    return values


def reference(fn, inputs):
    try:
        return on("xla_cpu", fn, [x.copy() for x in inputs])
    except jax.errors.JaxRuntimeError as error:
        # The XLA of jax 0.10 can give an FFT a layout that it then refuses. Op by op, it chooses none.
        if "fft_thunk" not in str(error):
            raise
    with jax.disable_jit():
        return on("xla_cpu", fn, inputs)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
@pytest.mark.slow
def test_random_program(seed):
    rng = random.Random(seed)
    shape, count = [rng.choice(SIZES) for _ in range(2)], rng.randrange(2, 7)

    def loss(inputs):
        return sum(jnp.sin(untied(x)).sum() for x in chain(random.Random(seed), inputs, count)[-2:])

    with jax.enable_x64():
        inputs = [normal(*shape, dtype=np.float64, seed=which) for which in range(2)]
        fn = jax.jit(jax.value_and_grad(loss), donate_argnums=0)
        found, expected = on("cpu", fn, [x.copy() for x in inputs]), reference(fn, inputs)
    for got, want in zip(found, expected, strict=True):
        assert np.isfinite(want).all()
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-10 * max(1, np.abs(want).max()))
