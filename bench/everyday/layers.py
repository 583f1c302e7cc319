"""Calls of `jax.nn` and `jax.image`, and their neighbours in `jax.lax` and `jax.random`."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, image, lax, nn
from jax.numpy import bfloat16, float16, float32, uint8

from .case import Case, indices, key, normal, uniform

NARROW = 0.02


def max_pool(x: Array) -> Array:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


CASES = {
    "softmax_bf16": Case(nn.softmax, normal(bfloat16, 1003, 1001), tolerance=NARROW),
    "log_softmax_short": Case(nn.log_softmax, normal(float32, 200_003, 5)),
    "gelu_half": Case(partial(nn.gelu, approximate=False), normal(float16, 1_000_003), tolerance=NARROW),
    "mish": Case(nn.mish, normal(float32, 1_000_003)),
    "gated_unit_fp8": Case(
        lambda x: nn.glu(x.astype(float32)).astype(x.dtype),
        normal(jnp.float8_e4m3fn, 1001, 2006),
        tolerance=0.1,
    ),
    "standardise_channels": Case(partial(nn.standardize, axis=(0, 1, 2)), normal(float32, 9, 101, 103, 13)),
    "one_hot": Case(partial(nn.one_hot, num_classes=101, dtype=bfloat16), indices(101, 30_011), tolerance=0),
    "top_five": Case(partial(lax.top_k, k=5), normal(float32, 301, 5003), tolerance=0),
    "max_pool_grad": Case(
        jax.grad(lambda x: jnp.square(max_pool(x)).sum()), normal(float32, 3, 111, 113, 19)
    ),
    "draw_categories": Case(
        lambda seed, x: jax.random.categorical(seed, x).mean(), key, normal(float32, 501, 1001)
    ),
    "shuffle": Case(jax.random.permutation, key, indices(999, 100_003), tolerance=0),
    "resize_nearest": Case(
        partial(image.resize, shape=(1081, 1443, 3), method="nearest"),
        uniform(uint8, 481, 641, 3, within=(0, 256)),
        tolerance=0,
    ),
    "resize_linear": Case(
        partial(image.resize, shape=(225, 223, 3), method="linear"), normal(float32, 601, 803, 3)
    ),
    "resize_cubic": Case(
        partial(image.resize, shape=(5, 301, 303), method="cubic"), normal(float32, 5, 97, 101)
    ),
}
