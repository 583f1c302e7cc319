"""Calls of `jax.numpy`, with odd sizes and with complex, integer and narrow types."""

from __future__ import annotations

from functools import partial

import jax.numpy as jnp
from jax.numpy import bfloat16, complex64, complex128, float16, float32, float64, int8, int16, int64, uint8

from .case import Case, ascending, indices, normal, uniform

BYTES = (0, 256)

CASES = {
    "transpose_bytes": Case(jnp.transpose, uniform(uint8, 2001, 1503, within=BYTES), tolerance=0),
    "channels_first": Case(partial(jnp.moveaxis, source=3, destination=1), normal(float16, 7, 211, 223, 3)),
    "adjoint": Case(lambda a: a.T.conj(), normal(complex128, 701, 803), tolerance=0),
    "roll_both_ways": Case(partial(jnp.roll, shift=(17, -5), axis=(0, 1)), normal(float32, 1201, 1301)),
    "tile_narrow": Case(partial(jnp.tile, reps=(3, 41)), uniform(int16, 2003, 5, within=(-99, 99))),
    "repeat_each": Case(partial(jnp.repeat, repeats=3, axis=1), normal(float32, 701, 999), tolerance=0),
    "stack_columns": Case(partial(jnp.stack, axis=-1), [normal(float64, 20_011)] * 45, tolerance=0),
    "pad_wrap_volume": Case(partial(jnp.pad, pad_width=2, mode="wrap"), normal(float64, 101, 113, 127)),
    "pad_edge_image": Case(
        partial(jnp.pad, pad_width=((9, 9), (9, 9), (0, 0)), mode="edge"),
        uniform(uint8, 1081, 1443, 3, within=BYTES),
    ),
    "flip_complex": Case(jnp.flip, normal(complex64, 907, 1009), tolerance=0),
    "lower_triangle": Case(jnp.tril, normal(bfloat16, 1501, 1501), tolerance=0),
    "kronecker": Case(jnp.kron, normal(complex64, 151, 131), normal(complex64, 5, 7)),
    "cross_products": Case(jnp.cross, *[normal(float32, 300_007, 3)] * 2),
    "table_lookup": Case(jnp.take, uniform(uint8, 256, within=BYTES), indices(256, 1301, 1501), tolerance=0),
    "search_sorted": Case(
        jnp.searchsorted, ascending(normal(float32, 10_007)), normal(float32, 200_003), tolerance=0
    ),
    "interpolate": Case(
        jnp.interp, normal(float64, 200_003), ascending(normal(float64, 501)), normal(float64, 501)
    ),
    "unique_counts": Case(
        partial(jnp.unique, return_counts=True, size=999), indices(999, 100_003), tolerance=0
    ),
    "nonzero": Case(lambda x: jnp.nonzero(x > 1, size=90_000), normal(float32, 701, 703), tolerance=0),
    "weighted_bincount": Case(
        partial(jnp.bincount, length=301), indices(301, 1_000_003), normal(float64, 1_000_003)
    ),
    "is_in": Case(jnp.isin, indices(9999, 50_021), indices(9999, 211), tolerance=0),
    "median_of_rows": Case(partial(jnp.median, axis=1), normal(float32, 2003, 101)),
    "sort_columns": Case(
        partial(jnp.sort, axis=0), uniform(int16, 301, 503, within=(-9999, 9999)), tolerance=0
    ),
    "variance_half": Case(partial(jnp.var, axis=0), normal(float16, 3001, 701), tolerance=0.01),
    "nan_mean": Case(partial(jnp.nanmean, axis=(0, 2)), normal(float32, 101, 203, 97)),
    "sum_of_bytes": Case(
        partial(jnp.sum, axis=1), uniform(int8, 3001, 1999, within=(-128, 128)), tolerance=0
    ),
    "running_product": Case(partial(jnp.cumprod, axis=1), normal(complex64, 20_011, 23)),
    "pack_bits": Case(
        lambda x: jnp.packbits(x > 127, axis=1), uniform(uint8, 1501, 2003, within=BYTES), tolerance=0
    ),
    "floor_divide": Case(jnp.floor_divide, *[uniform(int64, 1_000_003, within=(1, 2**40))] * 2, tolerance=0),
    "common_divisors": Case(jnp.gcd, *[indices(10**6, 100_003)] * 2, tolerance=0),
    "float_modulo": Case(jnp.mod, normal(float32, 1_000_003, scale=100), uniform(float32, 1_000_003)),
    "complex_power": Case(jnp.power, *[normal(complex64, 200_003, scale=0.5)] * 2),
    "unwrapped_phase": Case(lambda z: jnp.unwrap(jnp.angle(z)), normal(complex128, 301, 1001)),
    "cosine_of_large": Case(jnp.cos, normal(float64, 500_009, scale=1e12)),
    "polynomial": Case(jnp.polyval, normal(float64, 21), uniform(float64, 500_009)),
    "moving_average": Case(
        partial(jnp.convolve, mode="same"), normal(float32, 500_009), uniform(float32, 31)
    ),
    "covariance": Case(jnp.cov, normal(float64, 37, 30_011)),
    "gradient_3d": Case(jnp.gradient, normal(float32, 97, 101, 103)),
}
