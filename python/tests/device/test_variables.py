"""Variables on a device: those of a loaded model, and TensorFlow's."""

import concurrent.futures
import functools
import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from plugins import OWN, XLA

import wootz
from wootz._tensorflow.variables import handle_of, loan_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:gast")


def moved(device, action):
    before = wootz.transfers(device)
    action()
    return tuple(now - then for now, then in zip(wootz.transfers(device), before))


class Trainer:
    """Least squares by Adam, with a layer that is only read."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.x, self.y = (tf.constant(rng.standard_normal(shape, np.float32)) for shape in ((8, 16), (8, 4)))
        self.frozen = tf.Variable(rng.standard_normal((16, 32), np.float32) / 4)
        self.w = tf.Variable(rng.standard_normal((32, 4), np.float32))
        self.optimizer = tf.keras.optimizers.Adam(1e-2)
        self.optimizer.build([self.w])

    def step(self, x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((tf.tanh(x @ self.frozen) @ self.w - y) ** 2)
        self.optimizer.apply(tape.gradient(loss, [self.w]), [self.w])
        return loss

    def train(self, step, count):
        self.losses = [float(step(self.x, self.y)) for _ in range(count)]


def test_a_hundred_training_steps_move_no_variable(device):
    ours, theirs = Trainer(), Trainer()
    step = wootz.function(ours.step, device=device)
    ours.train(step, 1)
    assert moved(device, lambda: ours.train(step, 100)) == (200, 100 * 4 * (8 * 16 + 8 * 4), 100, 100 * 4)

    theirs.train(tf.function(theirs.step), 101)
    np.testing.assert_allclose(ours.losses, theirs.losses[1:], rtol=1e-3)
    assert moved(device, ours.frozen.numpy) == (0, 0, 0, 0)
    assert moved(device, ours.w.numpy) == (0, 0, 1, 4 * 32 * 4)
    np.testing.assert_allclose(ours.w, theirs.w, atol=1e-4)
    assert ours.optimizer.iterations.numpy() == 101


def test_a_loaded_models_variables_stay_on_the_device(device):
    model = wootz.load(Path(__file__).with_name("accumulate.pbtxt"), device=device)
    model.variables["scale"], model.variables["total"] = np.float32(10), np.float32([0, 0])

    def call():
        return model(np.float32([1, 2]), np.int32([2, 1]))

    # The shape is a constant, and never leaves the host. The second download is of the checks' status.
    assert moved(device, call) == (3, 8 + 4 + 8, 2, 8 + 4)
    assert moved(device, lambda: [call() for _ in range(100)]) == (100, 800, 200, 1200)
    assert model.variables["total"].tolist() == [1010, 2020]


def saved_and_restored(v):
    copy = tf.Variable(0.0)
    tf.train.Checkpoint(v=copy).read(tf.train.Checkpoint(v=v).write("checkpoint"))
    return copy


# Each takes a variable before it goes to the device, and gives a way to read it.
READERS = {
    "numpy": lambda v: v.numpy,
    "an eager op": lambda v: lambda: tf.identity(v) + v - v,
    "a graph that captured it": lambda v: tf.function(lambda: v + 0).get_concrete_function(),
    "a graph that is given it": lambda v: lambda: tf.function(lambda given: given + 0)(v),
    "a graph that is traced now": lambda v: lambda: tf.function(lambda: v + 0)(),
    "a pipeline": lambda v: tf.data.Dataset.range(1).map(lambda _: v + 0).get_single_element,
    "a pipeline that is made now": lambda v: (
        lambda: next(iter(tf.data.Dataset.range(1).map(lambda _: v + 0)))
    ),
    "its handle": lambda v: functools.partial(tf.raw_ops.ReadVariableOp, resource=v.handle, dtype=v.dtype),
    "the result of an assignment": lambda v: v.assign(0.0).numpy,
    "a checkpoint": lambda v: lambda: saved_and_restored(v),
    "the cpu": lambda v: wootz.function(lambda: v + 0),
    "another device": lambda v: wootz.function(lambda: v + 0, device=f"pjrt:{XLA}:1"),
}


@pytest.mark.parametrize("reader", READERS)
def test_whatever_reads_a_variable_sees_what_the_device_wrote(reader):
    v = tf.Variable(0.0)
    read, increment = READERS[reader](v), wootz.function(lambda: v.assign_add(1), device=f"pjrt:{XLA}")
    for expected in (2, 4, 6):
        increment(), increment()
        assert float(read()) == expected


def test_a_variable_travels_only_while_another_has_its_handle(device):
    v = tf.Variable(0.0)
    increment = wootz.function(lambda: (v.assign_add(1), None)[1], device=device)
    increment()
    assert moved(device, increment) == (0, 0, 0, 0)
    handle = v.handle
    assert moved(device, increment) == (1, 4, 1, 4)
    tf.raw_ops.AssignAddVariableOp(resource=handle, value=10.0)
    del handle
    increment()
    assert moved(device, increment) == (0, 0, 0, 0)
    assert v.numpy() == 15


def test_graphs_and_tapes_launch_on_the_device(device):
    v = tf.Variable(1.0)
    scale = wootz.function(lambda x: x * v.assign_add(1), device=device)
    x = tf.constant(10.0)
    outer = tf.function(lambda: scale(x))
    assert float(scale(x)) == 20
    # The variable comes back, and then goes both ways with the launch.
    assert moved(device, outer) == (2, 8, 3, 12)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = scale(x)
    assert (float(tape.gradient(y, x)), float(scale(x)), float(v)) == (4, 50, 5)


def test_the_device_sees_what_the_host_wrote(device):
    v = tf.Variable(1.0)
    double = wootz.function(lambda: v.assign(v * 2), device=device)
    traced = tf.function(lambda: v.assign_add(100)).get_concrete_function()
    double(), v.assign_add(1), double(), traced()
    assert (float(double()), float(v.assign(5)), float(double())) == (212, 5, 10)


def test_functions_share_a_variable_on_the_device_however_it_is_passed(device):
    v = tf.Variable([1, 2])
    add = wootz.function(lambda a, b: (a.assign_add(b), None)[1], device=device)
    total = wootz.function(lambda: tf.reduce_sum(v), device=device)
    add(v, v), total(), add(v, v)
    assert moved(device, lambda: (add(v, v), total())) == (0, 0, 1, 4)
    assert v.numpy().tolist() == [8, 16]


def test_a_bare_handles_value_comes_back_after_each_call(device):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=None, shared_name=device)

    @wootz.function(device=device)
    def store(x):
        tf.raw_ops.AssignVariableOp(resource=handle, value=x)

    for value in (3, 4):
        store(tf.constant(value))
        assert int(tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.int32)) == value


def test_a_failed_check_reports_and_changes_nothing(device):
    v = tf.Variable([0.0, 0.0, 0.0])

    @wootz.function(device=device)
    def step(index, limit):
        v.assign_add(tf.ones(3))
        # With no check this loop would never end.
        while limit != 0:
            tf.debugging.Assert(limit > 0, ["the limit is negative"])
            limit -= 1
        return tf.gather(v, index)

    assert float(step(tf.constant(2), tf.constant(3))) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is negative"):
        step(tf.constant(2), tf.constant(-1))
    with pytest.raises(tf.errors.InvalidArgumentError, match="Gather"):
        step(tf.constant(3), tf.constant(3))
    assert float(step(tf.constant(0), tf.constant(0))) == 2
    assert v.numpy().tolist() == [2, 2, 2]


def test_a_variable_that_the_device_loses_is_an_error_once(mock, monkeypatch):
    monkeypatch.setenv("MOCK_INNER", str(OWN))
    v = tf.Variable([1.0])
    increment = wootz.function(lambda: v.assign_add([1.0]), device=mock.device)
    increment()
    with monkeypatch.context() as patch, pytest.raises(wootz.Error, match="the device has halted"):
        patch.setenv("MOCK_FAULT", "event")
        increment()
    with pytest.raises(wootz.Error, match="was lost in a call that failed on its device"):
        v.numpy()
    assert increment().numpy().tolist() == [2]


def test_a_failed_download_loses_nothing(mock, monkeypatch):
    monkeypatch.setenv("MOCK_INNER", str(OWN))
    v = tf.Variable([1.0])
    wootz.function(lambda: v.assign_add([1.0]), device=mock.device)()
    with monkeypatch.context() as patch, pytest.raises(wootz.Error, match="the link is down"):
        patch.setenv("MOCK_FAULT", "download")
        v.numpy()
    assert v.numpy().tolist() == [2]


def test_threads_lose_no_update(device):
    v = tf.Variable(0)
    increment = wootz.function(lambda: v.assign_add(1), device=device)
    increment()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: v.numpy() if turn % 5 == 0 else increment(), range(200)))
    assert v.numpy() == 161


def test_random_ops_go_on_from_their_state_on_the_device(device):
    draw = wootz.function(lambda: tf.random.uniform([4]), device=device)
    assert len({draw().numpy().tobytes() for _ in range(3)}) == 3
    assert moved(device, draw) == (0, 0, 1, 16)


def test_seeded_ops_keep_their_places_on_the_device_from_shape_to_shape(device):
    def fn(x):
        early = tf.random.uniform([], seed=2)
        return early, tf.cond(tf.size(x) > 2, lambda: tf.random.uniform([], seed=1), lambda: 0.0)

    options = {"input_signature": [tf.TensorSpec([None])], "autograph": False}
    ours, theirs = wootz.function(fn, device=device, **options), tf.function(fn, **options)
    for size in (1, 1, 3, 1, 3, 3):
        np.testing.assert_array_equal(ours(tf.zeros(size)), theirs(tf.zeros(size)))


def test_a_loan_ends_with_its_variable(device):
    v = tf.Variable(1.0)
    increment = wootz.function(lambda given: given.assign_add(1), device=device)
    # TensorFlow keeps the variable that it traces with.
    increment(tf.Variable(0.0)), increment(v)
    loan = weakref.ref(loan_of(handle_of(v)))
    del v
    gc.collect()
    assert loan() is None
