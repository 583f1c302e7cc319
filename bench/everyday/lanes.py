"""Batches of independent loops."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax, vmap
from jax.experimental.ode import odeint
from jax.numpy import complex64, float32, float64

from .case import Case, key, normal, uniform


def newton_cube_root(logarithm: Array) -> Array:
    cube = jnp.exp(logarithm)
    return lax.while_loop(
        lambda x: abs(x * x * x - cube) > cube * 1e-9,
        lambda x: x - (x * x * x - cube) / (3 * x * x),
        1 + cube,
    )


def steps_to_escape(c: Array) -> Array:
    def is_inside(state: tuple[Array, Array]) -> Array:
        z, steps = state
        return (abs(z) < 2) & (steps < 200)

    start = jnp.zeros_like(c), jnp.asarray(0)
    return lax.while_loop(is_inside, lambda state: (state[0] * state[0] + c, state[1] + 1), start)[1]


def lorenz_path(start: Array, dt: float = 0.01) -> Array:
    def slope(point: Array) -> Array:
        x, y, z = point
        return jnp.stack([10 * (y - x), x * (8 - z) - y, x * y - 8 / 3 * z])

    def runge_kutta(_: Array, point: Array) -> Array:
        slopes = [slope(point)]
        for reach in (dt / 2, dt / 2, dt):
            slopes.append(slope(point + reach * slopes[-1]))
        return point + dt / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])

    return lax.fori_loop(0, 500, runge_kutta, start)


def van_der_pol(start: Array) -> Array:
    def slope(state: Array, _: Array) -> Array:
        position, speed = state
        return jnp.stack([speed, (1 - position**2) * speed - position])

    return odeint(slope, start, jnp.linspace(0, 10, 20))


CASES = {
    "newton": Case(vmap(newton_cube_root), normal(float64, 200_000, scale=3)),
    "mandelbrot": Case(
        lambda points: vmap(steps_to_escape)(points).mean(),
        normal(complex64, 100_000, scale=0.7),
        tolerance=0.01,
    ),
    "rk4_many": Case(vmap(lorenz_path), normal(float64, 4096, 3)),
    "rk4_mapped": Case(partial(lax.map, lorenz_path), normal(float64, 256, 3)),
    "adaptive_many": Case(vmap(van_der_pol), normal(float64, 256, 2)),
    "gamma_draws": Case(
        lambda seed, shapes: jax.random.gamma(seed, shapes).mean(),
        key,
        uniform(float32, 50_000, within=(0.5, 4.5)),
    ),
}
