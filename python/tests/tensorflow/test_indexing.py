"""Gathering, scattering, and selecting from constants."""

import numpy as np
import tensorflow as tf
from harness import check, check_fails
from samples import cases, differentiated, hidden, integers, normal
from tensorflow import raw_ops as ops

X = normal(3, 4, 5)
# Both repeat an index, so that the order of updates shows.
ROWS = np.int32([[2, 0], [1, 2], [2, 2]])
VECTORS = np.int64([[0, 1], [2, 3], [0, 1]])


def gathered(x, rows, vectors):
    return [
        tf.gather(x, rows),
        tf.gather(x, rows[0, 0], axis=1),
        tf.gather(x, rows, axis=-1),
        tf.gather(x, rows, batch_dims=1),
        tf.gather(x, rows, axis=2, batch_dims=1),
        tf.gather_nd(x, vectors),
        tf.gather_nd(x, vectors[1]),
        tf.gather_nd(x, vectors[:, None], batch_dims=1),
    ]


@cases(float32=X, bool=X > 0, complex=normal(3, 4, 5, dtype=np.complex64))
def test_gathering(case):
    def fn(x, rows, vectors):
        unusual = [
            ops.Gather(params=x, indices=rows),
            ops.GatherV2(params=x, indices=rows, axis=1, batch_dims=-1),
            ops.GatherV2(params=x, indices=rows[:, 0], axis=1, batch_dims=1),
            tf.gather(x, tf.cast(rows, tf.int16)),
            tf.gather(x, rows[:0]),
            tf.gather(x[:, :0], rows + 9),
            tf.gather_nd(x, vectors[:, :0]),
            tf.gather_nd(x, vectors * [-1, 1], bad_indices_policy="IGNORE"),
        ]
        return gathered(x, rows, vectors), unusual

    check(fn, case, ROWS, VECTORS)


def test_gathering_from_a_variable():
    check(gathered, tf.Variable(X), ROWS, VECTORS)
    check(lambda v, vectors: v.gather_nd(vectors), tf.Variable(X), VECTORS)


def scattered(x, vectors, updates):
    merges = [tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_sub]
    merges += [tf.tensor_scatter_nd_min, tf.tensor_scatter_nd_max]
    return [merge(x, vectors, updates) for merge in merges] + [tf.scatter_nd(vectors, updates, x.shape)]


@cases(
    slices=(X, VECTORS, normal(3, 5)),
    elements=(integers(3, 4, high=9), VECTORS[None], integers(1, 3, high=9)),
    nan=(np.float32([np.nan, 1]), np.int32([[0], [1]]), np.float32([1, np.nan])),
    none=(X, VECTORS[:0], normal(0, 5)),
)
def test_scattering(case):
    check(scattered, *case)


def test_unusual_scatters():
    def fn(x, vectors, updates):
        return (
            ops.ScatterNdNonAliasingAdd(input=x, indices=vectors, updates=updates),
            tf.scatter_nd(vectors, updates > 0, x.shape),
            tf.scatter_nd(vectors * [2, 1], updates, x.shape, bad_indices_policy="IGNORE"),
            ops.TensorScatterUpdate(tensor=x, indices=-vectors, updates=updates, bad_indices_policy="IGNORE"),
        )

    check(fn, X, VECTORS, normal(3, 5))


def test_scattering_into_variables():
    row_ops = "Update Add Sub Mul Div Min Max".split()
    vector_ops = "Update Add Sub Min Max".split()
    variables = [tf.Variable(X) for _ in row_ops + vector_ops]

    def fn(rows, slices, vectors, updates):
        for v, name in zip(variables, row_ops):
            getattr(ops, f"ResourceScatter{name}")(resource=v.handle, indices=rows, updates=slices)
        ops.ResourceScatterAdd(resource=variables[0].handle, indices=rows, updates=2.0)
        for v, name in zip(variables[len(row_ops) :], vector_ops):
            getattr(ops, f"ResourceScatterNd{name}")(ref=v.handle, indices=vectors, updates=updates)

    check(fn, ROWS, normal(3, 2, 4, 5), VECTORS, normal(3, 5), variables=variables)


def test_gradients():
    def fn(x, rows, vectors, updates):
        parts = gathered(x, rows, vectors) + scattered(x, vectors, updates)
        # TensorFlow fails on the gradient of a gather at a lone vector.
        del parts[6]
        parts += tf.dynamic_partition(x, [1, 0, 1], 2) + [tf.dynamic_stitch([[2, 0, 1], [3]], [x, -x[:1]])]
        return parts

    check(differentiated(fn), X.astype(np.float64), ROWS, VECTORS, normal(3, 5, dtype=np.float64))


def test_stitching():
    def fn(x):
        return (
            tf.dynamic_stitch([[[0, 5]], 2, [2, 1, 0]], [x[None, :2], x[1], -x]),
            ops.ParallelDynamicStitch(indices=[[1, 3], [0, 2]], data=[x[:2], x[1:]]),
            tf.dynamic_stitch([np.int32([])], [x[:0]]),
        )

    check(fn, X)


def test_indices_from_indices():
    def fn(permutation, vectors):
        def dense(indices, shape, values, **options):
            return ops.SparseToDense(
                sparse_indices=indices, output_shape=shape, sparse_values=values, default_value=-1, **options
            )

        return (
            tf.math.invert_permutation(permutation),
            (tf.unravel_index(permutation * 7, [2, 3, 4]), tf.unravel_index(permutation[0], [2, 2])),
            dense(vectors[:2], [3, 4], [7, 8]),
            dense(permutation, [6], permutation, validate_indices=False),
            dense(permutation[0], [4], 9),
        )

    check(fn, np.int32([2, 0, 3, 1]), VECTORS)


def test_selections_from_constants():
    values = np.float32([2, np.nan, 0, -0.0, 2, np.nan, 5])
    matrix = np.int32([[1, 0, 1], [0, 2, 0], [1, 0, 1]])

    def fn(x):
        return (
            [tf.where(y) for y in (values, matrix > 0, np.complex64([0, 1j, 1]), np.zeros((2, 0)))],
            (tf.unique(values), tf.unique_with_counts(matrix[0], tf.int64)),
            ops.UniqueV2(x=matrix, axis=[0]),
            ops.UniqueWithCountsV2(x=matrix, axis=[-1]),
            ops.ListDiff(x=[1, 2, 3, 2, 4], y=[3, 1, 9]),
            tf.dynamic_partition(x[:, :3], matrix, 4),
            (tf.boolean_mask(x, [True, False, True]), tf.repeat(x, [2, 0, 1], 0)),
        )

    check(fn, X)


def test_a_selection_in_a_branch():
    def total(x):
        is_bad = tf.math.is_nan(x)
        return tf.cond(tf.reduce_any(is_bad), lambda: tf.reduce_sum(x[~is_bad]), lambda: tf.reduce_sum(x))

    check(total, np.float32([1, 2, 3]))
    check(total, np.float32([1, np.nan, 3]))


@cases(
    gather=(lambda v, i: tf.gather(v + 0, i), r"not in \[0, 3\)"),
    gather_negative=(lambda v, i: tf.gather(v, -i), r"not in \[0, 3\)"),
    gather_from_nothing=(lambda v, i: tf.gather(v[:0], i), r"not in \[0, 0\)"),
    gather_axis=(lambda v, i: tf.gather(hidden(v), i, axis=3), "axis 3 is out of range"),
    gather_batch=(lambda v, i: ops.GatherV2(params=hidden(v), indices=i, axis=1, batch_dims=1), "batch axes"),
    gather_nd=(lambda v, i: tf.gather_nd(v + 0, [i + 1]), r"outside shape \[3, 4, 5\]"),
    gather_nd_depth=(lambda v, i: tf.gather_nd(hidden(v), [0, 0, 0, 0]), "does not hold indices"),
    scatter_nd=(lambda v, i: tf.scatter_nd(i[:, None], [1, 2], [3]), r"outside shape \[3\]"),
    scatter_shape=(lambda v, i: tf.tensor_scatter_nd_add(v, [i], hidden(v[0])), "updates must be"),
    variable_rows=(lambda v, i: v.scatter_add(tf.IndexedSlices(v[:2], i)), r"not in \[0, 3\)"),
    variable_vectors=(lambda v, i: v.scatter_nd_update([i[::-1]], v[0, :1]), "outside shape"),
    permutation=(lambda v, i: tf.math.invert_permutation(i * 0), "not a permutation"),
    unravel=(lambda v, i: tf.unravel_index(i, [1, 3]), "outside the shape"),
    unordered=(lambda v, i: tf.compat.v1.sparse_to_dense(i[::-1], [5], 1), "out of order"),
    stitch=(lambda v, i: tf.dynamic_stitch([[0, 1]], [hidden(v)]), "does not hold a slice"),
    partition=(lambda v, i: tf.dynamic_partition(v, [0, 1, 2], 2), r"a partition is not in \[0, 2\)"),
)
def test_failures(case):
    fn, message = case
    check_fails(fn, tf.Variable(X), np.int32([1, 3]), match=message)


def test_integer_variable_divided_by_zero():
    def fn(v, divisors):
        return v.scatter_div(tf.IndexedSlices(divisors, [0, 1]))

    check_fails(fn, tf.Variable([4, 6]), np.int32([2, 0]), match="division by zero")
