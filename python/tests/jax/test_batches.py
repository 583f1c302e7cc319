"""Loops under `vmap` and `lax.map` run a band of rows at a time, and give what each row gives alone."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import check, has_a_batch, normal, on
from jax import lax


def halvings(y):
    """A loop whose length depends on the data, inside a scan."""

    def step(y, _):
        y, count = lax.while_loop(
            lambda s: jnp.abs(s[0]).max() > 1, lambda s: (s[0] * 0.75, s[1] + 1), (y, 0)
        )
        return 3 * y[::-1] - y * y + 0.5, count

    return lax.scan(step, y, length=20)


def branches(y):
    def step(i, y):
        return lax.switch(
            (y[0] * 2).astype(int), [jnp.sin, lambda y: y.at[i % 3].add(-0.7), lambda y: y / 3], y
        )

    return lax.fori_loop(0, 30, step, y)


def rollout(y, gain=0.9):
    return lax.scan(lambda y, _: (gain * jnp.tanh(y) + 0.1 * y[::-1], y[0] * y[1]), y, length=40)[1]


def draws(y):
    return jax.random.gamma(jax.random.key(lax.bitcast_convert_type(y[0], jnp.int32)), 1 + y[1] ** 2)


def spirals(y):
    return lax.fori_loop(0, 30, lambda _, z: z * z / 4 + y[2], lax.complex(y[0], y[1]) / 4)


def halves(y):
    return lax.scan(lambda y, _: (y[::-1] * 0.75 + 1,) * 2, y.astype(jnp.bfloat16), length=20)[1]


@pytest.mark.parametrize(
    "each", [halvings, branches, rollout, jax.grad(lambda y: rollout(y)[-1]), draws, spirals, halves]
)
@pytest.mark.parametrize("how", ["vmap", "map"])
def test_each_row_has_the_bits_that_it_has_alone(each, how):
    ys = normal(531, 3)
    together = jax.vmap(each) if how == "vmap" else lambda ys: lax.map(each, ys)
    assert has_a_batch(together, ys)
    alone = [jax.tree.leaves(results) for results in map(jax.jit(each), ys)]
    for found, expected in zip(jax.tree.leaves(jax.jit(together)(ys)), zip(*alone), strict=True):
        np.testing.assert_array_equal(found, np.stack(expected))


def test_the_gradient_of_a_parameter_that_all_rows_share():
    gradient = jax.grad(lambda gain, ys: jax.vmap(rollout, (0, None))(ys, gain).mean())
    assert has_a_batch(gradient, np.float32(0.9), normal(531, 3))
    check(gradient, np.float32(0.9), normal(531, 3), ulps=64)


def test_rows_that_start_from_the_parts_of_a_complex_argument():
    def relaxed(z):
        return lax.fori_loop(0, 50, lambda _, y: jnp.sin(y) + y[::-1] / 2, jnp.real(z))

    z = normal(700, 8) + 1j * normal(700, 8)
    assert has_a_batch(jax.vmap(relaxed), z)
    found = jax.jit(jax.vmap(relaxed))(z)
    np.testing.assert_array_equal(found, np.stack(list(map(jax.jit(relaxed), z))))


def test_a_rejection_sampler_that_shares_its_key():
    def draw(rates):
        return jax.random.poisson(jax.random.key(1), rates)

    rates = 10 + 5 * normal(3001) ** 2
    # The oldest JAX lets a row that has accepted draw again, so there each depends on all the others.
    assert has_a_batch(draw, rates) or jax.__version_info__ < (0, 12, 1)
    found, expected = (on(platform, jax.jit(draw), rates)[0] for platform in ("cpu", "xla_cpu"))
    # A draw that is within rounding of its bar may go either way.
    assert np.mean(found != expected) < 0.002


def test_trips_with_callbacks_keep_their_order():
    seen = []

    def each(x):
        jax.debug.callback(lambda x: seen.append(int(x)), x, ordered=True)
        return rollout(jnp.full(3, x, np.float32))

    jax.block_until_ready(jax.jit(lambda xs: lax.map(each, xs))(np.arange(200)))
    jax.effects_barrier()
    assert seen == list(range(200))


@pytest.mark.parametrize("first_step", [0.01, 5.0])
def test_an_ensemble_of_adaptive_solves(first_step):
    """With a first step that is too long, some rows ask for their first stage again."""

    def solve(rate, start):
        term = diffrax.ODETerm(lambda _, y, rate: jnp.stack([y[1], -rate * jnp.sin(y[0])]))
        controller, saveat = diffrax.PIDController(1e-4, 1e-6), diffrax.SaveAt(ts=np.linspace(0, 5, 7))
        solution = diffrax.diffeqsolve(
            term,
            diffrax.Tsit5(),
            0,
            5,
            first_step,
            start,
            rate,
            saveat=saveat,
            stepsize_controller=controller,
        )
        return solution.ys

    rates, starts = 1 + normal(203) ** 2, normal(203, 2) / 2
    found, expected = (
        on(platform, jax.jit(jax.vmap(solve)), rates, starts)[0] for platform in ("cpu", "xla_cpu")
    )
    np.testing.assert_allclose(found, expected, atol=2e-3)
