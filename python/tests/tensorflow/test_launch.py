"""wootz.function called from inside TensorFlow: from its graphs, pipelines, sessions and threads."""

import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, calls

import wootz

v1 = tf.compat.v1


def address(variable):
    return np.asarray(memoryview(variable.value())).ctypes.data


def in_a_session(f, table, index):
    with tf.Graph().as_default(), v1.Session() as session:
        return session.run(tf.function(lambda *args: f(*args))(table.numpy(), v1.constant(index.numpy())))


def in_a_loop(f, table, index):
    return tf.function(
        lambda: tf.map_fn(lambda i: f(table, i), index[None], fn_output_signature=tf.float32)[0]
    )()


ROUTES = {
    "graph": lambda f, *args: tf.function(lambda *args: f(*args))(*args),
    "concrete": lambda f, *args: f.get_concrete_function(*args)(*args),
    "pipeline": lambda f, *args: next(iter(tf.data.Dataset.from_tensors(args).map(f))),
    "loop": in_a_loop,
    "branch": lambda f, t, i: tf.function(lambda i: tf.cond(i > 0, lambda: f(t, i), lambda: 0.0))(i),
    "xla": lambda f, *args: tf.function(lambda *args: f(*args), jit_compile=True)(*args),
    "vectorised": lambda f, t, i: tf.vectorized_map(lambda i: f(t, i), tf.stack([0, i]))[1],
    "strategy": lambda f, *args: tf.distribute.MirroredStrategy(["CPU:0"]).run(f, args),
    "session": in_a_session,
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_leads_to_wootz(route):
    f, table = wootz.function(lambda t, i: tf.gather(t, i)), tf.constant([10.0, 20.0, 30.0])
    assert ROUTES[route](f, table, tf.constant(1)) == 20
    assert calls(f) >= 1
    # XLA would give 30.
    with pytest.raises(tf.errors.InvalidArgumentError, match="Gather"):
        ROUTES[route](f, table, tf.constant(7))


def test_a_sessions_variables_are_updated_and_its_graph_stays_standard():
    with tf.Graph().as_default() as graph, v1.Session() as session:
        fixed, growing = tf.Variable(1.0), tf.Variable([1.0], shape=[None])
        f = wootz.function(lambda: growing.assign(tf.concat([growing, [fixed.assign_add(1.0)]], 0)))
        result = f()
        session.run(v1.global_variables_initializer())
        assert [session.run(result).tolist() for _ in range(2)] == [[1, 2], [1, 2, 3]]
        assert (session.run(fixed + 0), calls(f)) == (3, 2)
        assert "Wootz" not in str(graph.as_graph_def())


def test_a_launch_keeps_its_place_among_the_graphs_other_ops():
    v = tf.Variable(1.0)
    double, read = wootz.function(lambda: (v.assign(v * 2), None)[1]), wootz.function(lambda: v + 0)

    @tf.function
    def outer():
        before = v.read_value()
        double()
        v.assign_add(1.0)
        middle = read()
        double()
        return before, middle, v.read_value()

    assert [[float(x) for x in outer()] for _ in range(2)] == [[1, 3, 6], [6, 13, 26]]


def test_what_cannot_be_compiled_is_an_error_in_a_graph_too():
    f = wootz.function(lambda x: tf.strings.length(tf.strings.as_string(x)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="AsString"):
        tf.function(lambda x: f(x))(tf.constant(1))
    text = tf.Variable("some text that is too long to be kept inline")
    with pytest.raises(wootz.Error, match="not known to be a variable of numbers"):
        wootz.function(lambda: tf.size(text.read_value()))()
    assert text.numpy() == b"some text that is too long to be kept inline"


def test_jit_compile_is_accepted():
    compiled, plain = (wootz.function(tf.strings.as_string, jit_compile=flag) for flag in (True, False))
    assert plain(tf.constant(5)) == b"5"
    with pytest.raises(wootz.Error, match="AsString"):
        compiled(tf.constant(5))


@pytest.mark.parametrize(
    "outer", [lambda f: f, lambda f: tf.function(lambda i: f(i))], ids=["eager", "graph"]
)
def test_an_update_is_in_place_and_a_failed_one_changes_nothing(outer):
    table, count = tf.Variable(tf.zeros([100, 64])), tf.Variable(0)

    @outer
    @wootz.function
    def write(row):
        count.assign_add(1)
        table.scatter_nd_add([[row]], tf.ones([1, 64]))

    write(tf.constant(0))
    home = address(table)
    write(tf.constant(1))
    with pytest.raises(tf.errors.InvalidArgumentError):
        write(tf.constant(100))
    assert address(table) == home
    held = table.value()
    write(tf.constant(2))
    assert (held[:4, 0].numpy().tolist(), table[:4, 0].numpy().tolist()) == ([1, 1, 0, 0], [1, 1, 1, 0])
    assert count.numpy() == 3


def test_a_table_that_tensorflow_copies_on_every_read_is_soon_spared_that():
    table = tf.Variable(tf.zeros([4096, 64]))
    write = wootz.function(lambda row: (table.scatter_nd_add([[row]], tf.ones([1, 64])), None)[1])
    read = wootz.function(lambda row: tf.gather(table, row)[0])
    tf.gather(table, [0])
    snapshots = []
    for step in range(1, 11):
        write(tf.constant(1))
        assert read(tf.constant(1)) == step
        snapshots.append(table.value())
    assert [float(snapshot[1, 0]) for snapshot in snapshots] == list(range(1, 11))

    def home():
        tf.raw_ops.DisableCopyOnRead(resource=table.handle)
        found = address(table)
        tf.gather(table, [0])
        return found

    before = home()
    write(tf.constant(1))
    assert home() == before


@pytest.mark.parametrize("shape", [[0], [3], [100_000]])
def test_one_variable_given_twice_in_a_graph_stays_one(shape):
    v, twin = tf.Variable(tf.ones(shape)), tf.Variable(tf.ones(shape))

    @wootz.function
    def f(given):
        given.assign_add(tf.ones(shape))
        v.assign(v * 3)
        return tf.reduce_sum(given[:1])

    outer = tf.function(lambda given: f(given))
    for _ in range(6):
        # Two variables with the same memory are still two.
        twin.assign(v.assign(tf.ones(shape)).value())
        results = [outer(twin), tf.reduce_sum(v[:1]), outer(v)]
        assert [float(x) for x in results] == ([2, 3, 12] if shape[0] else [0, 0, 0])


def test_a_variable_changes_its_shape_in_a_graph():
    v, steps = tf.Variable([1.0], shape=[None]), tf.Variable(0)
    grow = wootz.function(lambda: (steps.assign_add(1), v.assign(tf.concat([v, v + 1], 0)))[0])
    assert tf.function(lambda: (grow(), grow(), tf.size(v)))() == (1, 2, 4)
    assert v.numpy().tolist() == [1, 2, 2, 3]
    add = wootz.function(lambda given: given.assign_add(v))
    add(tf.Variable(tf.zeros([4]), shape=[None]))
    assert add(v).numpy().tolist() == [2, 4, 4, 6]
    with pytest.raises(ValueError, match="given one variable twice"):
        tf.function(lambda: add(v))()


def test_a_variable_of_a_fixed_shape_is_refused_another():
    v, steps = tf.Variable([1.0]), tf.Variable(0)

    @wootz.function(input_signature=[tf.TensorSpec([None])])
    def f(x):
        steps.assign_add(1)
        tf.raw_ops.AssignVariableOp(resource=v.handle, value=x)

    with pytest.raises(wootz.Error, match="is assigned a tensor<2xf32>, but holds no value of that shape"):
        f([1.0, 2.0])
    assert (v.numpy().tolist(), steps.numpy()) == ([1], 0)


@pytest.mark.parametrize("size, shape", [(64, [64]), (100_000, [100_000]), (64, [None])])
def test_eight_threads_in_graphs_lose_no_update(size, shape):
    a, b, c = (tf.Variable(tf.zeros([size]), shape=shape) for _ in range(3))
    one = tf.ones([size])
    forth = wootz.function(lambda: (a.assign_sub(one), b.assign_add(one), c.assign_add(one), None)[-1])
    back = wootz.function(lambda: (c.assign_add(one), b.assign_sub(one), a.assign_add(one), None)[-1])
    total = wootz.function(lambda: tf.reduce_max(tf.abs(a + b)))

    def plain():
        # Only the variables of a fixed shape are under TensorFlow's own locks.
        c.assign_add(one) if shape[0] else back()

    jobs = [forth, forth, forth, forth, back, plain, total, total]
    graphs = [tf.function(lambda job=job: job()).get_concrete_function() for job in jobs]
    start = threading.Barrier(len(jobs))

    def repeat(graph):
        start.wait()
        return [graph() for _ in range(100)]

    with ThreadPoolExecutor(len(jobs)) as pool:
        *_, first, second = pool.map(repeat, graphs)
    assert not np.any(first + second), "a reader saw half of a transfer"
    moved = 300 if shape[0] else 200
    assert_close([a.value(), b.value(), c.value()], [-moved * one, moved * one, 600 * one])


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def test_memory_is_flat_over_a_hundred_thousand_launches():
    v, frozen = tf.Variable(tf.zeros([16])), tf.Variable(tf.ones([16]))
    step = wootz.function(lambda x: v.assign_add(x * frozen))

    @tf.function
    def repeat(count):
        for _ in tf.range(count):
            # It holds the old value, so that the kernel's copies are counted too.
            before = v.read_value()
            tf.debugging.Assert(step(tf.ones([16]))[0] > before[0], [before])

    repeat(tf.constant(10_000))
    before = resident_bytes()
    repeat(tf.constant(100_000))
    assert (v.numpy()[0], calls(step)) == (110_000, 110_000)
    # The least that could leak is 16 bytes each time.
    assert resident_bytes() - before < 1_000_000


def test_set_seed_starts_a_graphs_launch_again():
    draw = wootz.function(lambda: tf.random.uniform([3], seed=1))
    outer = tf.function(lambda: draw())
    first = [outer(), outer()]
    tf.random.set_seed(None)
    assert_close([outer(), outer()], first)
    assert not np.array_equal(*first)


@pytest.mark.parametrize("route", ["eager", "graph", "retraced"])
def test_a_function_that_keeps_recompiling_warns_once(route):
    def zeros(size):
        return tf.zeros([size])

    f = wootz.function(zeros)
    call = tf.function(lambda size: f(size)) if route == "graph" else f
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for size in range(20):
            assert call(size if route == "retraced" else tf.constant(size)).shape == [size]
    (message,) = [str(warning.message) for warning in caught if "Wootz" in str(warning.message)]
    assert re.match(r"Wootz keeps compiling `zeros` again.*`size` is .*8.*, but was .*7", message)


def test_a_function_that_seldom_recompiles_does_not_warn():
    f = wootz.function(lambda size: tf.zeros([size]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(100):
            f(tf.constant(step // 10))
    assert not [warning for warning in caught if "Wootz" in str(warning.message)]


def test_one_module_has_tensorflows_private_names():
    package = Path(wootz.__file__).parent
    private = re.compile(r"tensorflow\.(python|core)|tf\.__internal__|(?<!self)(?<!wootz)\._(?!_|wootz)\w")
    files = [*package.glob("_tensorflow/*.py"), package / "_export" / "from_tensorflow.py"]
    assert [file.name for file in files if private.search(file.read_text())] == ["private.py"]
