"""Attention keeps no square matrix in memory, however it is written."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from backends import normal, on

WIDTH = 16


def by_library(q, k, v):
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def by_einsum(q, k, v):
    distances = jnp.abs(jnp.arange(q.shape[1])[:, None] - jnp.arange(k.shape[1]))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4 - distances / 100
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)


def by_vmap(q, k, v):
    def one(query, keys, values):
        weights = jnp.exp(jax.nn.log_softmax(keys @ query))
        return weights @ values

    head = jax.vmap(one, (0, None, None))
    return jax.vmap(jax.vmap(head, 1, 1))(q, k, v)


def by_matmul(q, k, v):
    q, k, v = (x.transpose(0, 2, 1, 3).reshape(-1, x.shape[1], WIDTH) for x in (q, k, v))
    scores = jnp.where(jnp.tri(q.shape[1], dtype=bool), q @ k.mT, -1e9)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    kept = jax.random.bernoulli(jax.random.key(0), 0.9, weights.shape)
    return ((weights * kept) @ v / weights.sum(-1, keepdims=True)).transpose(1, 0, 2)[None]


def two_layers_gradient(attend):
    def loss(q, k, v):
        y = attend(q, k, v)
        return (attend(y + q, y + k, y) ** 2).sum()

    return jax.grad(loss, (0, 1, 2))


@pytest.mark.parametrize("attend", [by_library, by_einsum, by_vmap, by_matmul])
@pytest.mark.parametrize("how", [lambda attend: attend, two_layers_gradient], ids=["forward", "gradient"])
@pytest.mark.parametrize("heads", [1, 8])
def test_memory_grows_in_step_with_the_length(attend, how, heads):
    function, length = jax.jit(how(attend)), 32768
    shape = jax.ShapeDtypeStruct((1, length, heads, WIDTH), jnp.float32)
    scratch = function.lower(shape, shape, shape).compile().memory_analysis().temp_size_in_bytes
    assert scratch < length * length // 2, "even a square of booleans is larger"
    if heads == 1 or attend is by_library:
        arguments = [normal(1, 701, heads, WIDTH, seed=seed) / 2 for seed in range(3)]
        for found, expected in zip(*(on(platform, function, *arguments) for platform in ("cpu", "xla_cpu"))):
            # Terms cancel in a gradient, so an error goes by the largest of them.
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
