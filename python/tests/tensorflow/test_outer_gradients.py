"""Gradients that are taken from outside a wootz.function."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, calls

import wootz

OUTER = pytest.mark.parametrize("outer", [lambda f: f, tf.function], ids=["eager", "graph"])


def normal(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).standard_normal(shape, np.float32) / 2)


def assert_same(outer, differentiate, fn, *args, launches=2):
    """`differentiate` gives the same for `fn` on Wootz, in so many launches, as for `fn` itself."""
    f = wootz.function(fn)
    assert_close(outer(differentiate)(f, *args), differentiate(fn, *args), rtol=1e-4, atol=1e-5)
    assert calls(f) >= launches


def recurrence(w):
    def fn(x):
        h, outputs = tf.zeros([2, 3]), tf.TensorArray(tf.float32, 4)
        for t in tf.range(4):
            h = tf.tanh(h @ w + x[t])
            outputs = outputs.write(t, h)
        return outputs.stack()

    return fn


def derivatives(f, x, sources, order):
    """Each is the gradient of the sum of the squares of the one before."""
    if order == 0:
        return [f(x)]
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.add_n([tf.reduce_sum(y**2) for y in derivatives(f, x, sources, order - 1)])
    return tape.gradient(loss, [x, *sources])


@OUTER
@pytest.mark.parametrize("order", [1, 2])
def test_a_recurrence(outer, order):
    w = tf.Variable(normal(3, 3))
    assert_same(outer, lambda f, x: derivatives(f, x, [w], order), recurrence(w), normal(4, 2, 3))


@OUTER
def test_the_third_order(outer):
    w = tf.Variable(normal(3))
    assert_same(outer, lambda f, x: derivatives(f, x, [w], 3), lambda x: tf.sin(x * w), normal(3, seed=1))


def test_a_graph_is_differentiated_after_it_was_traced():
    w, x = tf.Variable(normal(3, 3)), normal(4, 2, 3)
    f = wootz.function(recurrence(w))
    expected = derivatives(recurrence(w), x, [w], 1)
    graph = tf.function(lambda x: f(x))
    graph(x)
    assert_close(derivatives(graph, x, [w], 1), expected, 1e-4, 1e-5)
    assert_close(tf.function(lambda x: tf.gradients(f(x) ** 2, [x, w]))(x), expected, 1e-4, 1e-5)
    assert calls(f) == 5


def test_a_call_in_a_plain_loop():
    w = tf.Variable(normal(3))

    def differentiate(f, x):
        def repeated(x):
            return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, f(x)), (0, x))[1]

        return derivatives(repeated, x, [w], 1)

    assert_same(tf.function, differentiate, lambda x: tf.tanh(x * w), normal(3, seed=1), launches=6)


@OUTER
def test_forward_mode_and_jacobians(outer):
    w = tf.Variable(normal(3, 3))

    def differentiate(f, x):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
            tangent = accumulator.jvp(f(x))
        with tf.GradientTape() as tape:
            y = f(x)
        return tangent, tape.jacobian(y, w)

    assert_same(outer, differentiate, lambda x: tf.sin(x @ w), normal(2, 3), launches=9)


def test_the_gradient_of_each_example():
    w = tf.Variable(normal(3))

    def differentiate(f, rows):
        return tf.vectorized_map(lambda x: derivatives(f, x, [w], 1), rows)

    assert_same(tf.function, differentiate, lambda x: tf.sin(x * w), normal(4, 3), launches=8)


@OUTER
def test_sparse_gradients_stay_sparse_and_missing_ones_missing(outer):
    table, unused = tf.Variable(normal(10, 3)), tf.Variable(1.0)

    def fn(rows, scale):
        return tf.gather(table, rows) * scale, rows + 1, tf.stop_gradient(unused * 2), scale * 3

    def differentiate(f, rows, scale):
        with tf.GradientTape() as tape:
            tape.watch(scale)
            loss = tf.reduce_sum(f(rows, scale)[0] ** 2)
        return tape.gradient(loss, [table, scale, unused])

    assert_same(outer, differentiate, fn, tf.constant([1, 7, 1]), tf.constant(2.0))


@OUTER
def test_updates_happen_once_and_the_gradient_is_for_the_values_that_were_read(outer):
    def run(wrap):
        w, scale = tf.Variable(2.0), tf.Variable(3.0)
        f = wrap(lambda x, given: x * w * w * scale.assign(scale * 2) * given)
        # A trace with one of its captured variables would take every later argument for that one.
        f(tf.constant(1.0), tf.Variable(1.0))

        def differentiate(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = f(f(x, w), scale)
            w.assign(100.0)
            return tape.gradient(y, [x, w])

        found = (outer(differentiate) if wrap is wootz.function else differentiate)(tf.constant(0.5))
        return found, scale.value()

    assert_close(run(wootz.function), run(lambda f: f))


def test_keras_dropout_and_batch_norm_move_on_once():
    def run(wrap):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Dense(8), keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)]
        model = keras.Sequential([keras.Input((4,)), *layers, keras.layers.Dense(2)])
        f = wrap(lambda x: model(x, training=True))
        found = [derivatives(f, normal(6, 4), model.trainable_variables, 1) for _ in range(2)]
        return found, [tf.convert_to_tensor(v) for v in model.variables]

    try:
        assert_close(run(wootz.function), run(tf.function), 1e-3, 1e-4)
    finally:
        tf.random.set_seed(None)


@OUTER
@pytest.mark.parametrize("seed", [None, 1])
def test_the_backward_function_draws_what_the_forward_one_did(outer, seed):
    @wootz.function
    def noisy(x):
        y = x**2 * tf.random.uniform([8], 1, 2, seed=seed)
        for _ in tf.range(3):
            y *= tf.random.uniform([8], 2, 5, seed=seed)
        return y / tf.random.uniform([8], 1, 9, seed=seed)

    @outer
    def differentiate(x):
        with tf.GradientTape() as second:
            second.watch(x)
            with tf.GradientTape() as first:
                first.watch(x)
                y, other = noisy(x), noisy(x)
            slope = first.gradient(y, x)
        return y, other, slope, second.gradient(slope, x)

    for _ in range(2):
        y, other, slope, curvature = differentiate(tf.ones([8]))
        assert not np.any(y == other)
        assert_close([slope, curvature], [2 * y, 2 * y])


def test_seeded_ops_are_replayed_whichever_shapes_came_first():
    @wootz.function(input_signature=[tf.TensorSpec([None])])
    def noisy(x):
        y = tf.cond(tf.size(x) > 2, lambda: x * tf.random.uniform([], seed=1), lambda: x)
        return y * tf.random.uniform([], seed=2)

    xs = [tf.ones([size]) for size in (2, 2, 3)]
    with tf.GradientTape() as tape:
        tape.watch(xs)
        ys = [noisy(x) for x in xs]
    assert_close(tape.gradient(ys, xs), ys)


def test_a_mask_compiles_once_in_each_direction():
    w = tf.Variable(normal(16, seed=9))

    def loss(x, labels):
        return tf.reduce_mean(tf.boolean_mask(x * w, labels > 0) ** 2)

    f = wootz.function(loss)
    for seed in range(4):
        labels = normal(16, seed=seed)
        found, expected = (
            derivatives(functools.partial(g, labels=labels), normal(16), [w], 1) for g in (f, loss)
        )
        assert_close(found, expected)
    assert f.cache_statistics().misses == 2


@OUTER
def test_a_result_whose_size_only_a_run_knows(outer):
    w = tf.Variable(normal(8, seed=1))

    def differentiate(f, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(f(x) ** 2)
        return tape.gradient(loss, w)

    assert_same(outer, differentiate, lambda x: tf.sin(tf.boolean_mask(x * w, x * w > 0)), normal(8))


def test_nothing_is_printed_twice(capfd):
    @wootz.function
    def square(x):
        tf.print("the square of", x)
        return x * x

    assert_close(derivatives(square, tf.constant(3.0), [], 1), [tf.constant(108.0)])
    assert capfd.readouterr().err.count("the square of 3") == 1


def test_a_check_fails_under_a_tape():
    f, x = wootz.function(lambda x, i: tf.gather(x, i)), tf.ones([3])
    with (
        tf.GradientTape() as tape,
        pytest.raises(wootz.Error, match=r"\Anode `GatherV2`.* not in \[0, 3\)(\n  called by .*)*\Z"),
    ):
        tape.watch(x)
        f(x, tf.constant(3))


def test_a_tape_inside_a_compiled_caller_needs_no_launch_of_the_callee():
    w, x = tf.Variable(normal(3, 3)), normal(4, 2, 3)
    inner = wootz.function(recurrence(w))
    found = wootz.function(lambda x: derivatives(inner, x, [w], 1))(x)
    assert_close(found, derivatives(recurrence(w), x, [w], 1), 1e-4, 1e-5)
    assert calls(inner) == 0
