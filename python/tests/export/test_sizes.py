"""Sizes that a call chooses, against XLA and TensorFlow at each size."""

import re

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from libraries import assert_near, run

import wootz

RNG = np.random.default_rng(0)
W = RNG.standard_normal((28, 4), np.float32)


def programs():
    """How many libf.so has, at least one for each rung."""
    return len(re.findall(r" entry_\d+$", run("nm", "libf.so").stdout.decode(), re.MULTILINE))


def settle(x):
    return jax.lax.while_loop(lambda x: jnp.abs(x).mean() > 0.1, lambda x: x * 0.7, x)


def attend(x):
    x = x + jnp.asarray(W)[: x.shape[0]]
    scores = jnp.where(jnp.tri(x.shape[0], dtype=bool), x @ x.T, -jnp.inf)
    return jax.nn.softmax(scores) @ x


COUPLED = {
    "moments": lambda x: (x - x.mean(0)) / jnp.sqrt(x.var(0) + 1),
    "ends": lambda x: (x[-1], x[::-1], x[::2], jnp.concatenate([x, x[:1]]), jnp.argmax(-x * x, 0)),
    "gradient": lambda x: jax.grad(lambda w: jnp.tanh(x @ w).mean())(W[:4]),
    "scan": lambda x: jax.lax.scan(lambda c, row: (c * 0.5 + row, c), jnp.zeros(4), x),
    "loop": settle,
    "attention": attend,
    "windows": lambda x: (jnp.cumsum(x, 0), jax.grad(lambda x: (x[1:] * x[:-1]).sum())(x)),
    "reshapes": lambda x: (x.T.reshape(-1), jnp.sort(x, 0), (x.T.reshape(-1) + 1).reshape(4, -1)),
    "noise": lambda x: x + jax.random.uniform(jax.random.key(1), x.shape),
}


@pytest.mark.parametrize("name", COUPLED)
def test_rows_that_are_coupled_share_a_program(name):
    shape = jax.export.symbolic_shape("N, 4", constraints=["N >= 25", "N <= 28"])
    f = wootz.export(
        COUPLED[name], jax.ShapeDtypeStruct(shape, jnp.float32), name="f", out=".", bounds={"N": 28}
    )
    assert programs() == 1
    for n in (28, 25, 27):
        x = RNG.standard_normal((n, 4), np.float32)
        expected = jax.tree.leaves(jax.jit(COUPLED[name])(x))
        assert [y.shape for y in f(x)] == [y.shape for y in expected]
        assert_near(f(x), expected, 1e-5)
    with pytest.raises(wootz.Error, match="does not allow arrays of these sizes"):
        f(x[:16])


def test_sizes_that_cannot_share_a_program_each_have_one():
    transform = tf.function(tf.signal.fft)
    f = wootz.export(transform, tf.TensorSpec([None], tf.complex64), name="f", out=".", bounds={"N": 14})
    assert programs() == 14
    for n in (13, 14):
        x = RNG.standard_normal(n).astype(np.complex64)
        assert_near(f(x), [np.fft.fft(x)], 1e-5)


def test_two_sizes_with_formulas_and_a_donation():
    def step(state, x):
        return state + x[:, ::2].sum(0)[None, :, 0], x.reshape(-1, 2).max(0, initial=-9)

    shapes = jax.export.symbolic_args_specs(
        (np.ones((1, 1), "f"), np.ones((1, 2, 2), "f")), ("1, T", "B, 2*T, 2")
    )
    f = wootz.export(jax.jit(step, donate_argnums=0), *shapes, name="f", out=".", bounds={"B": 4, "T": 7})
    for b, t in np.ndindex(4, 7):
        state, x = (RNG.standard_normal(shape, np.float32) for shape in [(1, t + 1), (b + 1, 2 * t + 2, 2)])
        assert_near(f(state, x), step(state, x), 1e-5)
    with pytest.raises(wootz.Error, match=r"must have \[B, 2 \* T, 2\], where B is 4, where T is 7"):
        f(state, x[:, 2:])
    with pytest.raises(wootz.Error, match="where B is at most 4"):
        f(state, np.concatenate([x, x]))


def test_a_keras_model_takes_any_batch_and_an_empty_one():
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((5, 3)), layers.Conv1D(4, 2), layers.GRU(4), layers.Dense(2, "softmax")]
    )
    f = wootz.export(model, tf.TensorSpec([None, 5, 3]), name="f", out=".", bounds={"batch": 14})
    assert programs() <= 14
    x = RNG.standard_normal((14, 5, 3), np.float32)
    expected = model(x).numpy()
    for n in range(1, 15):
        assert_near(f(x[:n]), [expected[:n]], 1e-5)
    assert f(x[:0])[0].shape == (0, 2)


def test_training_follows_tensorflow_through_batches_of_any_size():
    w = tf.Variable(W[:4, :2], name="w")

    @tf.function
    def train(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x @ w))
        w.assign_sub(tape.gradient(loss, w))
        return loss

    examples = tf.TensorSpec([None, 4]), tf.TensorSpec([None], tf.int32)
    f = wootz.export(train, *examples, name="f", out=".", bounds={"N": 20}, shapes={"x": "Nx4"})
    assert programs() <= 17
    for n in (1, 13, 20, 17, 3):
        x, labels = RNG.standard_normal((n, 4), np.float32), RNG.integers(0, 2, n, np.int32)
        assert_near([*f(x, labels), f.variables["w"]], [train(x, labels), w], 1e-5)


def test_a_result_whose_length_has_no_formula_is_refused():
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("N"), jnp.float32)
    with pytest.raises(wootz.Error, match="could not tell the length of axis 0 of result 0"):
        wootz.export(lambda x: jnp.outer(x, x).ravel(), x, name="f", out=".", bounds={"N": 5})
