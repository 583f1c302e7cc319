"""Serial loops, movements of data, and element-wise functions."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
import jax.scipy.special
from jax import Array, lax
from jax.numpy import float32, float64

from .case import Case, indices, normal, uniform


def keep_positive_rows(table: Array, rows: Array) -> Array:
    def offer(at: Array, table: Array) -> Array:
        return jnp.where(rows[at, 0] > 0, table.at[at].set(rows[at]), table)

    return lax.fori_loop(0, len(rows), offer, table)


def leaky_sums(signal: Array) -> Array:
    def add(total: Array, sample: Array) -> tuple[Array, Array]:
        total = 0.9 * total + sample
        return total, total

    return lax.scan(add, signal[0], signal)[1]


def relax(plate: Array) -> Array:
    def average(_: Array, plate: Array) -> Array:
        inner = slice(1, -1)
        around = plate[2:, inner] + plate[:-2, inner] + plate[inner, 2:] + plate[inner, :-2]
        return plate.at[inner, inner].set(around / 4)

    return lax.fori_loop(0, 100, average, plate)


CASES = {
    "guarded_update": Case(keep_positive_rows, *[normal(float32, 4000, 64)] * 2, tolerance=0),
    "recursive_filter": Case(leaky_sums, normal(float32, 1_000_000)),
    "heat": Case(relax, normal(float64, 500, 500)),
    "concatenate_many": Case(jnp.hstack, [normal(float32, 2000, 7)] * 200, tolerance=0),
    "pad_reflect": Case(
        partial(jnp.pad, pad_width=8, mode="reflect"), normal(float32, 2000, 2000), tolerance=0
    ),
    "take_along": Case(
        partial(jnp.take_along_axis, axis=1),
        normal(float32, 2000, 1000),
        indices(1000, 2000, 1000),
        tolerance=0,
    ),
    "segment_max": Case(
        partial(jax.ops.segment_max, num_segments=5000),
        normal(float32, 200_000, 16),
        indices(5000, 200_000),
        tolerance=0,
    ),
    "argmax_rows": Case(partial(jnp.argmax, axis=1), normal(float32, 500_000, 10), tolerance=0),
    "cumsum": Case(jnp.cumsum, uniform(float32, 4_000_000)),
    "histogram": Case(lambda x: jnp.histogram(x, bins=100, range=(-4, 4))[0], normal(float32, 2_000_000)),
    "argsort": Case(jnp.argsort, normal(float64, 1_000_000), tolerance=0),
    "remainder": Case(
        lambda x, y: x % (1 + y), indices(2**30, 2_000_000), indices(1000, 2_000_000), tolerance=0
    ),
    "sine_of_large": Case(jnp.sin, normal(float32, 1_000_000, scale=1e9)),
    "gammaln": Case(jax.scipy.special.gammaln, uniform(float64, 1_000_000, within=(3, 27))),
    "many_leaves": Case(
        partial(jax.tree.map, lambda leaf: 0.9 * leaf + 1),
        [normal(float32, 10 + at % 37) for at in range(600)],
    ),
}
