"""Products, convolutions and attention."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.numpy import bfloat16, float32, float64, int8

from .case import Case, normal, uniform

causal = partial(jax.nn.dot_product_attention, is_causal=True)
same_convolution = partial(
    lax.conv_general_dilated,
    window_strides=(1, 1),
    padding="SAME",
    dimension_numbers=("NHWC", "HWIO", "NHWC"),
)


def perceptron_of_bytes(x: Array, layers: list[list[Array]]) -> Array:
    for codes, steps in layers:
        x = jnp.maximum(x @ (steps * codes.astype(float32)), 0)
    return x


CASES = {
    "matmul_bf16": Case(jnp.matmul, *[normal(bfloat16, 1024, 1024)] * 2, tolerance=0.01),
    "matmul_i8": Case(
        partial(jnp.matmul, preferred_element_type=jnp.int32),
        *[uniform(int8, 1024, 1024, within=(0, 100))] * 2,
        tolerance=0,
    ),
    "gram": Case(lambda rows: rows @ rows.T, normal(float64, 800, 600)),
    "eight_rows": Case(jnp.matmul, normal(float32, 8, 4096), normal(float32, 4096, 4096)),
    "int8_weights": Case(
        perceptron_of_bytes,
        normal(float32, 4, 2048),
        [[uniform(int8, 2048, 2048, within=(-4, 5)), uniform(float32, 2048, within=(0.001, 0.01))]] * 3,
    ),
    "gelu_layer": Case(
        lambda x, weights, bias: jax.nn.gelu(x @ weights + bias),
        normal(float32, 8192, 96),
        normal(float32, 96, 384),
        normal(float32, 384),
    ),
    "attention": Case(causal, *[normal(float32, 1, 2048, 8, 64)] * 3),
    "attention_grad": Case(
        jax.grad(lambda heads: jnp.square(causal(*heads)).sum()), [normal(float32, 2, 512, 8, 64)] * 3
    ),
    "conv_3x3": Case(same_convolution, normal(float32, 8, 56, 56, 128), normal(float32, 3, 3, 128, 128)),
    "conv_bf16": Case(
        same_convolution, normal(bfloat16, 8, 28, 28, 128), normal(bfloat16, 3, 3, 128, 128), tolerance=0.01
    ),
}
