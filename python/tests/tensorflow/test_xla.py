"""The ops and the random algorithm that only XLA has kernels for, judged by XLA."""

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, check_refused, run
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as raw
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as data


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def check_with_xla(fn, *args, **options):
    return check(fn, *args, reference=tf.function(fn, jit_compile=True), **{"atol": 1e-5} | options)


def scalar_function(fn, *dtypes):
    return tf.function(fn).get_concrete_function(*(tf.TensorSpec([], dtype) for dtype in dtypes))


ADD = scalar_function(lambda a, b: a + b, tf.float32, tf.float32)
AT_LEAST = scalar_function(lambda a, b: a >= b, tf.float32, tf.float32)


def test_products():
    numbers = data.DotDimensionNumbers(
        lhs_contracting_dimensions=[0],
        rhs_contracting_dimensions=[2],
        lhs_batch_dimensions=[1],
        rhs_batch_dimensions=[0],
    )

    def products(a, b):
        small = [tf.cast(x * 40, tf.int8) for x in (a, b)]
        return (
            raw.xla_dot(a, b, numbers.SerializeToString(), ""),
            xla.dot_general(*small, numbers, preferred_element_type=np.int32, use_v2=True),
            raw.xla_einsum(a, b, "kbi,bjk->ibj"),
        )

    check_with_xla(products, normal(4, 2, 3), normal(2, 5, 4, seed=1))


@pytest.mark.parametrize(
    ("options", "features"),
    [({}, 4), ({"feature_group_count": 2}, 2), ({"batch_group_count": 2, "use_v2": True}, 4)],
)
def test_convolutions(options, features):
    numbers = data.ConvolutionDimensionNumbers(
        input_batch_dimension=1,
        input_feature_dimension=0,
        input_spatial_dimensions=[2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=1,
        kernel_spatial_dimensions=[0],
        output_batch_dimension=2,
        output_feature_dimension=1,
        output_spatial_dimensions=[0],
    )
    check_with_xla(
        lambda x, w: xla.conv(x, w, [2], [[2, 1]], [2], [3], numbers, **options),
        normal(4, 2, 9),
        normal(3, 6, features, seed=1),
    )


def test_gather_and_scatter():
    gathered = data.GatherDimensionNumbers(
        offset_dims=[0], collapsed_slice_dims=[0], start_index_map=[1, 0], index_vector_dim=1
    )
    scattered = data.ScatterDimensionNumbers(
        update_window_dims=[0],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[1, 0],
        index_vector_dim=1,
    )

    def both(x, indices):
        windows = xla.gather(x, indices, gathered, [1, 2])
        return windows, xla.scatter(x, indices, windows, ADD, scattered)

    check_with_xla(both, normal(4, 5), np.array([[0, 1], [3, 3], [9, 0]], np.int32))


def test_padding_and_broadcasting():
    def fn(x, y):
        return (
            xla.pad(x, 7.0, [1, -1], [2, 0], [1, 2]),
            xla.add(x, y, broadcast_dims=[0]),
            xla.reduce_precision(x, 4, 3),
        )

    check_with_xla(fn, normal(3, 4), normal(3))


def test_there_is_one_replica():
    assert_close(run(xla.replica_id), tf.constant(0))


def test_reductions():
    def best(a, i, b, j):
        return tf.maximum(a, b), tf.where(a > b, i, j)

    argmax = scalar_function(best, tf.float32, tf.int32, tf.float32, tf.int32)
    both = scalar_function(lambda a, b, c, d: (a + c, b * d), *[tf.float32] * 4)

    def fn(x):
        positions = tf.broadcast_to(tf.range(5), x.shape)
        return (
            xla.reduce(x, 0.0, [0], ADD),
            xla.variadic_reduce((x, positions), (-np.inf, 0), [1], argmax),
            raw.xla_variadic_reduce([x, x], [0.0, 1.0], [0, 1], both),
        )

    check_with_xla(fn, normal(3, 5))


def test_windows():
    def fn(x):
        sums = xla.reduce_window(x, 0.0, ADD, [2, 2], [1, 2], [2, 1], [1, 2], [[1, 0], [0, 2]])
        return sums, xla.select_and_scatter(
            x, [2, 2], [2, 2], [[0, 0], [1, 0]], x[:2, :3], 0.0, AT_LEAST, ADD
        )

    check_with_xla(fn, normal(4, 5))


def test_sorts():
    by_second = scalar_function(lambda a, b, c, d: c > d, tf.float32, tf.float32, tf.int32, tf.int32)

    def fn(x, keys):
        return (
            xla.sort(x),
            tuple(xla.key_value_sort(x, keys)),
            xla.variadic_sort([x, keys], 0, by_second, True),
        )

    x = normal(4, 5)
    x[0, :3] = np.nan, -np.inf, -0.0
    check_with_xla(fn, x, np.arange(20, dtype=np.int32).reshape(4, 5) % 3)


def test_decompositions():
    def fn(x):
        w, v = xla.self_adjoint_eig(tf.matmul(x, x, transpose_a=True), True, 100, 1e-7)
        s, u, right = xla.svd(x, 100, 1e-7)
        return w, v * w @ tf.transpose(v), s, u[:, :3] * s @ tf.transpose(right), tf.shape(u)

    check_with_xla(fn, normal(4, 3), rtol=1e-4, atol=1e-4)


def test_bounded_axes():
    n = tf.Variable(3)

    def fn(x):
        part = xla.set_dynamic_dimension_size(x, 0, n.value())
        whole = xla.remove_dynamic_dimension_size(part, 0)
        return (
            tf.reduce_mean(part, 0),
            tf.shape(part),
            whole[:3],
            tf.reduce_sum(tf.range(xla.set_bound(n, 9))),
        )

    check_with_xla(fn, normal(5, 2))
    check_refused(lambda x: xla.set_dynamic_dimension_size(x, 0, n.value()), normal(2), match="its bound, 2")
    check_refused(lambda: xla.set_bound(n, 2), match="above its bound, 2")


def test_a_cluster_output_is_its_input():
    from tensorflow.compiler.jit.ops import xla_ops

    assert_close(run(xla_ops.xla_cluster_output, normal(3)), tf.constant(normal(3)))


@pytest.mark.parametrize("name", ["Sum", "Prod", "Min", "Max"])
def test_segments_of_a_given_number(name):
    op = getattr(tf.raw_ops, f"Segment{name}V2")
    ids = np.array([0, 0, 2, 3, 3], np.int32)
    check_with_xla(lambda x, ids: op(data=x, segment_ids=ids, num_segments=5), normal(5, 2), ids)


@pytest.mark.parametrize("algorithm", ["philox", "threefry", "auto_select"])
def test_random_bits(algorithm):
    state = np.array([5, 2**40, 3][: 2 if algorithm == "threefry" else 3], np.uint64)
    check_with_xla(lambda state: tuple(xla.rng_bit_generator(algorithm, state, [3, 5], tf.uint32)), state)


@pytest.mark.parametrize("shape", [[], [3, 5], [3, 4]])
@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.bfloat16, tf.float16])
def test_threefry_floats(shape, dtype):
    def draw(key, counter):
        ops = ["StatelessRandomUniformV2", "StatelessRandomNormalV2", "StatelessTruncatedNormalV2"]
        return [
            getattr(tf.raw_ops, op)(shape=shape, key=key, counter=counter, alg=2, dtype=dtype) for op in ops
        ]

    check_with_xla(draw, np.array([12345], np.uint64), np.array([7, 9], np.uint64), atol=None)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_threefry_integers(dtype):
    def draw(seed):
        return [
            tf.random.stateless_uniform([3, 5], seed, low, high, dtype, alg="threefry")
            for low, high in [(-4, 90), (None, None)]
        ]

    check_with_xla(draw, np.array([1, 2], np.int32))


def test_a_threefry_generator():
    generator = tf.random.Generator.from_seed(5, "threefry")
    check_with_xla(lambda: (generator.normal([5]), generator.uniform([2, 3])))


def test_a_module_with_a_wide_platform_index_and_a_late_token():
    module = """
      func.func public @main(%platform: tensor<i64>, %x: tensor<f32>, %token: !stablehlo.token)
          -> (tensor<f32>, !stablehlo.token) {
        %index = stablehlo.convert %platform : (tensor<i64>) -> tensor<f32>
        %sum = stablehlo.add %x, %index : tensor<f32>
        return %sum, %token : tensor<f32>, !stablehlo.token
      }"""

    def call(x):
        return xla.call_module(
            [x], version=9, module=module, Tout=[tf.float32], Sout=[()], platforms=["TPU", "CUDA", "CPU"]
        )[0]

    assert run(call, np.float32(0.5)) == 2.5
