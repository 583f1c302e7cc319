"""wootz.function with TensorFlow's variables, threads and training steps."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import LONG, assert_close, check, check_fails

import wootz


def test_a_read_sees_the_update_before_it():
    v = tf.Variable([-3, 101])

    @wootz.function
    def add(a):
        v.assign_add(a)
        return v + 1

    assert add(tf.constant([7, 42])).numpy().tolist() == [5, 144]
    assert v.numpy().tolist() == [4, 143]


def test_variables_are_arguments_and_may_be_one():
    captured = tf.Variable(1.0)

    def fn(a, b):
        a.assign(a * 2)
        b.assign_add(1.0)
        return a + 10 * captured.assign_sub(0.5)

    first, second = tf.Variable(3.0), tf.Variable(5.0)
    everything = [captured, first, second]
    ours, theirs = wootz.function(fn), tf.function(fn)
    for pair in [(first, second), (second, first), (first, first), (captured, first), (first, second)]:
        start = [variable.numpy() for variable in everything]
        # TensorFlow does not order the uses of an argument with those of the same variable captured.
        expected = [(fn if pair[0] is captured else theirs)(*pair), *map(tf.identity, everything)]
        for variable, value in zip(everything, start, strict=True):
            variable.assign(value)
        assert_close([ours(*pair), *map(tf.identity, everything)], expected)


def test_a_variable_may_change_shape():
    v = tf.Variable([1.0], shape=[None])
    double = wootz.function(lambda: v.assign(tf.concat([v, v + 1], 0)))
    for _ in range(2):
        double()
    assert v.numpy().tolist() == [1, 2, 2, 3]
    assert (
        "holds tensor<2xf32>, but was a variable that holds tensor<1xf32>" in double.explain_recompilation()
    )


def test_an_uninitialised_variable_may_be_assigned_but_not_read():
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=None, shared_name="uninitialised")

    def read():
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    def assign(x):
        was_initialised = tf.raw_ops.VarIsInitializedOp(resource=handle)
        tf.raw_ops.AssignVariableOp(resource=handle, value=x)
        return was_initialised

    with pytest.raises(wootz.Error, match="(?i)readvariableop_resource.*(value|initialised)"):
        wootz.function(read)()
    compiled = wootz.function(assign)
    assert [bool(compiled(tf.constant([x]))) for x in (1.0, 2.0)] == [False, True]
    assert read().numpy().tolist() == [2.0]


def test_a_failed_call_changes_no_variable():
    table = tf.Variable(tf.range(5000.0))

    def fn(index):
        table.assign_add(tf.ones_like(table))
        return tf.gather(table, index)

    check_fails(fn, np.int32(5000))
    check(fn, np.int32(4999))


def test_old_values_and_results_do_not_change_afterwards():
    v = tf.Variable(tf.zeros([5000]))
    step = wootz.function(lambda: v.assign_add(tf.ones([5000])))
    before, first = v.value(), step()
    middle, second = v.value(), step()
    v.assign_add(tf.ones([5000]))
    v.scatter_add(tf.IndexedSlices([1.0], [0]))
    step()
    assert [float(tensor[0]) for tensor in (before, first, middle, second, v)] == [0, 1, 1, 2, 5]


def test_nothing_keeps_the_memory_of_a_numpy_argument():
    x, v = np.ones(5000, np.float32), tf.Variable(tf.zeros([5000]))
    results = wootz.function(lambda x: (x, tf.reshape(x, [2, -1]), v.assign(x)))(x)
    x[:] = 5
    assert [np.max(value) for value in (*results, v.numpy())] == [1, 1, 1, 1]


def test_many_variables_of_several_types_are_updated_together():
    dtypes = [tf.float32] * 140 + [tf.int32, tf.bfloat16] * 6 + [tf.float64]
    variables = [tf.Variable(tf.cast([i, 0], dtype)) for i, dtype in enumerate(dtypes)]
    # From now on TensorFlow copies this one whenever it is read or assigned.
    tf.gather(variables[0], [0])
    swap = wootz.function(lambda: [v.assign(v[::-1]) for v in variables] and None, autograph=False)
    before = [tf.identity(v) for v in variables]
    for _ in range(3):
        swap()
    assert [v.numpy().tolist() for v in variables] == [[0, i] for i in range(len(dtypes))]
    assert [value.numpy().tolist() for value in before] == [[i, 0] for i in range(len(dtypes))]


def test_one_of_several_variables_may_be_uninitialised():
    total, fresh = (
        tf.Variable(3.0),
        tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="one of two"),
    )

    @wootz.function
    def initialise():
        tf.raw_ops.AssignVariableOp(resource=fresh, value=total.assign_add(1))

    initialise()
    assert (total.numpy(), tf.raw_ops.ReadVariableOp(resource=fresh, dtype=tf.float32).numpy()) == (4, 4)


def test_a_function_that_has_only_read_may_come_to_write():
    v = tf.Variable([1.0, 2.0])

    @wootz.function(input_signature=[tf.TensorSpec([None])])
    def fn(x):
        return tf.cond(tf.size(x) == 2, lambda: v.assign_add(x), lambda: v + tf.reduce_sum(x))

    results = [fn([1.0]), fn([1.0]), fn([1.0, 1.0]), v.value()]
    assert [result.numpy().tolist() for result in results] == [[2, 3]] * 4


def test_concurrent_calls_compile_once_and_lose_no_update():
    a, b = tf.Variable(tf.zeros([64])), tf.Variable(tf.zeros([64]))
    one = tf.ones([64])

    @wootz.function
    def transfer(source, target):
        source.assign_sub(one)
        target.assign_add(one)

    total = wootz.function(lambda: a + b)
    start = threading.Barrier(4)

    def repeat(calls, fn, *args):
        start.wait()
        return [fn(*args) for _ in range(calls)]

    with ThreadPoolExecutor(4) as pool:
        jobs = [(300, transfer, a, b), (300, transfer, a, b), (100, transfer, b, a), (300, total)]
        *_, totals = pool.map(lambda job: repeat(*job), jobs)
    assert not np.any(totals), "a reader saw half of a transfer"
    assert (a.numpy()[0], b.numpy()[0]) == (-500, 500)
    assert transfer.cache_statistics() == (699, 1, 0, 1)


def test_other_threads_run_during_a_call():
    @wootz.function
    def spin(trips):
        return tf.while_loop(lambda i, _: i < trips, lambda i, x: (i + 1, tf.sin(x) + 1), (0, 0.5))[1]

    spin(tf.constant(1))
    trips, ticks = tf.constant(5_000_000), []
    with ThreadPoolExecutor(1) as pool:
        start = time.perf_counter()
        call = pool.submit(spin, trips)
        while not call.done():
            time.sleep(0.001)
            ticks.append(time.perf_counter())
    assert np.diff([start, *ticks]).max() < (ticks[-1] - start) / 2


def cost_of_an_argument(count):
    variables = [tf.Variable(0.0) for _ in range(count)]
    increment = wootz.function(lambda: [v.assign_add(1.0) for v in variables] and None, autograph=False)

    def timed():
        start = time.perf_counter()
        increment()
        return time.perf_counter() - start

    least = min(timed() for _ in range(30))
    assert all(v.numpy() == 30 for v in variables)
    return least / count


def test_a_call_costs_no_more_for_each_argument_as_they_grow():
    # Anything quadratic would make it 32 times as much.
    assert cost_of_an_argument(512) < 3 * cost_of_an_argument(16)


def losses_on_each_side(model, optimizer, x, labels):
    """Three training steps from the same start, on plain TensorFlow and then on Wootz."""
    optimizer.build(model.trainable_variables)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    variables = [*model.variables, *optimizer.variables]
    start = [variable.numpy() for variable in variables]

    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = cross_entropy(labels, model(x, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    sides = []
    for compiled in (tf.function(step), wootz.function(step)):
        for variable, value in zip(variables, start, strict=True):
            variable.assign(value)
        losses = [float(compiled(x, labels)) for _ in range(3)]
        sides.append((losses, [tf.identity(variable) for variable in variables]))
    return sides


def test_a_keras_training_step_follows_tensorflow():
    keras.utils.set_random_seed(0)
    layers = [
        keras.layers.Dense(16, use_bias=False),
        keras.layers.BatchNormalization(),
        keras.layers.Dense(4),
    ]
    model = keras.Sequential([keras.Input((8,)), *layers])
    rng = np.random.default_rng(0)
    x, labels = rng.standard_normal((32, 8), np.float32), rng.integers(0, 4, 32)
    (expected, expected_values), (losses, values) = losses_on_each_side(
        model, keras.optimizers.Adam(0.01), x, labels
    )
    assert expected[2] < expected[0] - 0.01
    np.testing.assert_allclose(losses, expected, rtol=1e-5)
    assert_close(values, expected_values, rtol=1e-4, atol=1e-5, what="variable")


def test_an_optimizer_may_make_its_variables_in_the_first_call():
    w, optimizer = tf.Variable([1.0, -2.0]), keras.optimizers.SGD(0.25, momentum=0.5)

    @wootz.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w * w)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])

    step()
    step()
    # The velocity is -0.5 w at first, and then -0.25 w - 0.25 w.
    assert w.numpy().tolist() == [0, 0]
    assert optimizer.iterations.numpy() == 2


@pytest.mark.skipif(not LONG, reason="it takes a minute: set WOOTZ_LONG=1")
def test_resnet50_follows_tensorflows_losses():
    keras.utils.set_random_seed(0)
    model = keras.applications.ResNet50(
        weights=None, input_shape=(96, 96, 3), classes=10, classifier_activation=None
    )
    assert len(model.variables) > 200
    # With Keras's own initial values, a change in the last bit of the input moves TensorFlow's third loss by
    # 2%. Starting each residual branch small, as is usual in training, brings that down to 1e-7.
    for layer in model.layers:
        if layer.name.endswith("_3_bn"):
            layer.gamma.assign(0.1 * layer.gamma)
    rng = np.random.default_rng(0)
    x, labels = rng.standard_normal((8, 96, 96, 3), np.float32), rng.integers(0, 10, 8)
    (expected, _), (losses, _) = losses_on_each_side(
        model, keras.optimizers.SGD(1e-4, momentum=0.9), x, labels
    )
    print(f"TensorFlow: {expected}; Wootz: {losses}")
    # Each step moves the loss by far more than the tolerance, so a wrong update would show.
    assert np.all(np.abs(np.diff(expected)) > 0.01 * np.array(expected[1:]))
    np.testing.assert_allclose(losses, expected, rtol=1e-5)
