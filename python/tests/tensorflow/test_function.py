"""wootz.function as a stand-in for tf.function: arguments, results, tracing and the cache."""

import collections
import copy
import dataclasses
import gc
import inspect
import pickle
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, check_fails, check_refused

import wootz
from wootz._tensorflow.function import MAX_GRAPHS

Pair = collections.namedtuple("Pair", "left right")


def floats(*values):
    return tf.constant(values, tf.float32)


def assert_follows_tensorflow(fn, calls, **options):
    """One function is called many times, so that what it remembers of a call can mislead the next."""
    ours, theirs = wootz.function(fn, **options), tf.function(fn, **options)
    for args, kwargs in calls * 2:
        assert_close(ours(*args, **kwargs), theirs(*args, **kwargs))
    return ours


def test_arguments_and_results_nest():
    def fn(pair, named, *rest, scale=2.0, **more):
        total = pair.left - pair.right[0] * named["b"] + named["a"] * scale + sum(rest) - more["z"]
        return {"total": total, "parts": [Pair(pair.left, None), (named["a"] > 0, 3)]}

    x, y, z = floats(1, 2), floats(-3, 5), floats(7, 11)
    calls = [
        ((Pair(x, [y]), {"b": z, "a": y}, x, z), {"z": y}),
        ((Pair(z, [x]), {"a": z, "b": y}), {"z": x, "scale": 3.0}),
        ((Pair(x, [y]),), {"scale": z, "named": {"b": z, "a": y}, "z": y}),
        ((Pair(x, [y]), {"b": z, "a": y}), {"z": y, "not a name": x}),
    ]
    assert_follows_tensorflow(fn, calls)


def test_a_tensor_passed_twice_may_be_two_next_time():
    x, y = floats(1), floats(10)
    assert_follows_tensorflow(lambda a, b: a - 2 * b, [((x, x), {}), ((x, y), {}), ((), {"b": x, "a": y})])


def test_python_values_choose_the_graph():
    def fn(x, k):
        return tf.constant(k) if isinstance(k, bool) else x * k if k else -x

    x = floats(3)
    assert_follows_tensorflow(fn, [((x, k), {}) for k in (True, 2, 2.5, None)])


def test_a_tensor_may_be_a_default():
    default = floats(5)
    assert_follows_tensorflow(lambda x, y=default: x - y, [((floats(1),), {}), ((floats(1), floats(2)), {})])


def test_numpy_arrays_of_any_layout_are_tensors():
    base = np.arange(12, dtype=np.float32).reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + base.tobytes(), np.float32, offset=1).reshape(3, 4)
    arrays = [base, np.asfortranarray(base), base[::-1], base[:, ::2], unaligned, base[0, 1], np.array(2.0)]
    compiled = assert_follows_tensorflow(lambda x: x * 2, [((array,), {}) for array in arrays])
    assert_close(compiled(base.astype(">f4")), tf.constant(base * 2))


def test_an_input_signature_converts_and_serves_every_shape():
    signature = [tf.TensorSpec([None], tf.float32), tf.TensorSpec([], tf.int32)]
    inputs = [
        (floats(1, 2), 2),
        ([1, 2, 3], tf.constant(1)),
        (np.ones(4), np.int32(3)),
        (tf.Variable([1.0]), 2),
    ]
    compiled = assert_follows_tensorflow(
        lambda x, n: tf.tile(x, [n]), [(args, {}) for args in inputs], input_signature=signature
    )
    assert compiled.cache_statistics().misses == len(inputs)
    with pytest.raises((TypeError, ValueError)):
        compiled(tf.ones([2, 2]), 1)


def test_composite_tensors_and_objects_are_arguments():
    class Masked(tf.experimental.ExtensionType):
        values: tf.Tensor
        mask: tf.Tensor

    @dataclasses.dataclass(frozen=True)
    class Settings:
        scale: float

    def fn(masked, module, settings):
        return Masked(masked.values * module.w * settings.scale, ~masked.mask)

    modules = [tf.Module(), tf.Module()]
    modules[0].w, modules[1].w = tf.Variable(2.0), tf.Variable(3.0)
    masked = Masked(floats(1, 2), tf.constant([True, False]))
    calls = [((masked, module, Settings(scale)), {}) for module in modules for scale in (1.0, 5.0)]
    assert_follows_tensorflow(fn, calls)
    assert_follows_tensorflow(
        lambda module, x: module.w * x, [((module, floats(1)), {}) for module in modules]
    )


@pytest.mark.parametrize(
    "dtype",
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 "
    "complex128 float8_e4m3fn float8_e5m2".split(),
)
def test_every_type_crosses_in_both_directions(dtype):
    values = tf.constant(np.array([[0, 1, 2]]).astype(tf.as_dtype(dtype).as_numpy_dtype))
    empty = tf.constant(values.numpy()[:0])
    results = wootz.function(lambda *xs: [tf.identity(x) for x in xs])(values, empty)
    for result, given in zip(results, [values, empty], strict=True):
        assert (result.dtype, result.shape) == (given.dtype, given.shape)
        assert result.numpy().tobytes() == given.numpy().tobytes()


def test_a_function_may_take_and_give_nothing():
    assert wootz.function(lambda: None)() is None
    check(lambda: tf.range(3) * 2)


def test_tensorflow_cannot_change_a_constant_result():
    constant = wootz.function(lambda: tf.constant([1.0, 2.0]))
    variable = tf.Variable([0.0, 0.0])
    variable.assign(constant())
    variable.assign_add([5.0, 5.0])
    assert_close([constant(), variable.value()], [floats(1, 2), floats(6, 7)])


def test_autograph_converts_control_flow():
    def collatz(n):
        steps = 0
        while n > 1:
            if n % 2 == 0:
                n //= 2
            else:
                n = 3 * n + 1
            steps += 1
        return steps

    assert check(collatz, np.int32(27)) == 111


class Counter(tf.Module):
    def __init__(self):
        self.total = None

    @wootz.function
    def add(self, x):
        """Adds to the total."""
        if self.total is None:
            self.total = tf.Variable(tf.zeros_like(x))
        return self.total.assign_add(x)


def test_each_instance_has_its_own_method():
    first, second = Counter(), Counter()
    totals = [first.add(floats(1)), second.add(floats(10)), first.add(floats(2))]
    assert_close(totals, [floats(1), floats(10), floats(3)])
    assert first.add.cache_statistics() == (1, 1, 0, 1)
    assert Counter.add.__doc__ == first.add.__doc__ == "Adds to the total."
    assert list(inspect.signature(Counter.add).parameters) == ["self", "x"]


def test_a_method_does_not_keep_its_instance_alive():
    counter = Counter()
    counter.add(floats(1))
    references = [weakref.ref(counter), weakref.ref(counter.total)]
    del counter
    gc.collect()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_it_may_be_the_call_of_a_keras_layer():
    class Scale(keras.layers.Layer):
        @wootz.function
        def call(self, x, training=False):
            return x * (3 if training else 2)

    layer = Scale()
    assert_close([layer(floats(1)), layer(floats(1), training=True)], [floats(2), floats(3)])
    assert layer.call.cache_statistics().misses == 2


def test_it_is_saved_with_its_module(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(1.0)
    module.add = wootz.function(lambda x: module.total.assign_add(x), input_signature=[tf.TensorSpec([])])
    module.add(2.0)
    tf.saved_model.save(module, str(tmp_path), signatures=module.add)
    assert wootz.load(tmp_path)(4.0)[0] == 7
    assert tf.saved_model.load(str(tmp_path)).add(5.0) == 8


def test_it_is_copied_with_its_module():
    module = tf.Module()
    module.double = wootz.function(lambda x: x * 2)
    twin = copy.deepcopy(module)
    assert_close(twin.double(floats(4)), floats(8))
    assert (twin.double.cache_statistics().misses, module.double.cache_statistics().misses) == (1, 0)


def test_functions_call_each_other():
    inner, x = wootz.function(lambda x: tf.sin(x) * 2), floats(1, 2)
    assert_close(wootz.function(lambda x: inner(x) - inner(x + 1))(x), (tf.sin(x) - tf.sin(x + 1)) * 2)
    assert inner.cache_statistics().misses == 0


def test_it_runs_eagerly_when_tensorflows_functions_do():
    seen = []
    tf.config.run_functions_eagerly(True)
    try:
        wootz.function(lambda x: seen.append(x.numpy()))(tf.constant(4))
    finally:
        tf.config.run_functions_eagerly(False)
    assert seen == [4]


def test_errors_are_tensorflows_too():
    def fn(x):
        tf.debugging.Assert(x > 0, ["not positive"])
        return x

    check_fails(fn, np.float32(-1), match="not positive")
    with pytest.raises(tf.errors.InvalidArgumentError, match="not positive") as failure:
        wootz.function(fn)(tf.constant(-1.0))
    assert str(pickle.loads(pickle.dumps(failure.value))) == str(failure.value)
    check_refused(lambda x: tf.strings.length(tf.strings.as_string(x)), np.int32(1), match="AsString")
    check_refused(lambda x: x, tf.constant("text"), match="(?i)string")


def test_the_cache_counts_and_explains():
    reshape = wootz.function(lambda x, dims: tf.reshape(x, dims))
    x = tf.range(4)
    for _ in range(2):
        assert reshape(x, tf.constant([2, 2])).shape == (2, 2)
    assert reshape.explain_recompilation() is None
    assert reshape(x, tf.constant([4, 1])).shape == (4, 1)
    expected = "`dims` is the tensor<2xi32> [4, 1], but was the tensor<2xi32> [2, 2]"
    assert reshape.explain_recompilation() == expected
    reshape(tf.range(6), tf.constant([3, 2]))
    assert reshape.explain_recompilation().startswith(
        "TensorFlow traced it again: `x` is TensorSpec(shape=(6,)"
    )
    assert reshape.cache_statistics() == (1, 3, 0, 3)


def test_the_cache_is_bounded():
    constant = wootz.function(lambda k: tf.constant(k), autograph=False)
    with pytest.warns(UserWarning, match="keeps compiling"):
        for k in [*range(MAX_GRAPHS), 0, MAX_GRAPHS, 0, 1]:
            assert constant(k) == k
    assert constant.cache_statistics() == (2, MAX_GRAPHS + 2, 2, MAX_GRAPHS)


def test_random_ops_differ_from_call_to_call():
    draw = wootz.function(lambda: tf.random.uniform([4]))
    assert len({value for _ in range(3) for value in draw().numpy()}) > 8
