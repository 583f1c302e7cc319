"""Sizes that a run decides. A variable hides each from the compiler, and NaNs lie past the lengths."""

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, check_fails, check_refused, record_function

import wootz


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


MASKS = [[1, 0, 1, 1, 0, 0, 1], [0, 0, 0, 0, 1, 0, 0], [1] * 7, [0, 1, 1, 0, 0, 0, 0], [0] * 7]


def check_for_each(fn, settings, make_arguments):
    """`fn` takes a variable's value first. One compilation gives TensorFlow's results for each of them."""
    setting = tf.Variable(settings[0])
    ours, theirs = (wrap(lambda *args: fn(setting.value(), *args)) for wrap in (wootz.function, tf.function))
    for value in settings:
        setting.assign(value)
        arguments = [tf.constant(argument) for argument in make_arguments(value)]
        assert_close(ours(*arguments), theirs(*arguments), 1e-4, 1e-5, f"for {value}, result")
    assert ours.cache_statistics().misses == 1
    record_function(ours.get_concrete_function(*arguments))


def check_rows(fn, shape=(3,), masks=MASKS):
    """`fn` takes the rows that a mask selects. The others are NaN."""

    def rows(mask):
        return [np.where(np.reshape(mask, [7] + [1] * len(shape)), normal(7, *shape), np.float32("nan"))]

    def selected(mask, x):
        return fn(tf.boolean_mask(x, mask))

    check_for_each(selected, [np.array(mask, bool) for mask in masks], rows)


def with_gradient(fn, *more):
    def both(x):
        with tf.GradientTape() as tape:
            tape.watch([x, *more])
            y = fn(x)
            loss = tf.reduce_sum(tf.sin(y))
        return y, [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, [x, *more])]

    return both


def count(x):
    return tf.shape(x)[0]


W = tf.constant(normal(3, 4, seed=1))

DIFFERENTIABLE = {
    "arithmetic": lambda x: tf.exp(x) * x / (2 + tf.square(x)) - tf.nn.elu(x) + tf.math.erf(x),
    "broadcast": lambda x: x[:, None, :] * x[None] + tf.reduce_sum(x, 0),
    "reductions": lambda x: tf.reduce_sum(x, 0) + tf.reduce_prod(x, 0) + tf.nn.l2_loss(x),
    "rows": lambda x: tf.reduce_mean(x, 1, keepdims=True) * tf.reduce_max(x, 1)[:, None],
    "scans": lambda x: tf.cumsum(x) + tf.cumsum(x, reverse=True, exclusive=True),
    "dense": lambda x: tf.nn.softmax(tf.nn.bias_add(x @ W, W[0])),
    "products": lambda x: tf.matmul(x, x, transpose_a=True) + tf.einsum("ij,ik->jk", x, tf.sin(x)),
    "attention": lambda x: tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x,
    "tensordot": lambda x: tf.tensordot(tf.stack([x, -x]), W, 1),
    "reshape": lambda x: tf.reshape(tf.reshape(tf.transpose(x), [-1]), [-1, 3]),
    "reshape inside": lambda x: tf.reshape(x, [3, count(x)]),
    "concat": lambda x: tf.concat([x, tf.transpose(W), x[::-1]], 0),
    "concat across": lambda x: tf.concat([x, x * x], 1),
    "split": lambda x: tf.split(x, 3, 1)[1] * tf.unstack(x, axis=1)[2][:, None],
    "tile": lambda x: tf.tile(x, [2, 2]),
    "pad": lambda x: tf.pad(x, [[1, 2], [0, 1]]),
    "pad to a size": lambda x: tf.pad(x, [[0, 9 - count(x)], [0, 0]]),
    "slices": lambda x: tf.concat([x[1:], x[:-1], x[:2], x[-2:], x[::2], x[-2::-3]], 0),
    "second mask": lambda x: tf.boolean_mask(x, x > 0),
    "mask across": lambda x: tf.boolean_mask(tf.transpose(x), x[:, 0] > -0.5, axis=1),
    "gather": lambda x: tf.gather(x, tf.argsort(x[:, 0])),
    "gather_nd": lambda x: tf.gather_nd(x, tf.where(x < 0.3)),
    "top_k": lambda x: tf.math.top_k(x[:, 0], (count(x) + 1) // 2).values,
    "sort across": lambda x: tf.sort(tf.transpose(x)),
    "segments": lambda x: tf.math.unsorted_segment_sum(x, tf.range(count(x)) % 2, 2),
    "partition": lambda x: tf.concat(tf.dynamic_partition(x, tf.cast(x[:, 0] > 0, tf.int32), 2), 0),
    "loss": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(-x, 1), x),
    "branch": lambda x: tf.cond(count(x) > 2, lambda: tf.sin(x[1:]) * x[:-1], lambda: x * x),
    "loop": lambda x: tf.while_loop(
        lambda y: True, lambda y: [tf.sin(y) * x + tf.reduce_sum(y, 0)], [x], maximum_iterations=3
    )[0],
    "map": lambda x: tf.map_fn(lambda row: row * tf.reduce_sum(row), x),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_values_and_gradients(name):
    # TensorFlow's own kernels refuse some of these with no rows.
    needs_rows = name in {"attention", "reshape", "reductions", "tile", "map", "top_k", "sort across"}
    check_rows(with_gradient(DIFFERENTIABLE[name]), masks=MASKS[:-1] if needs_rows else MASKS)


def stitched(x):
    parts = tf.cast(x[:, 0] > 0, tf.int32)
    low, high = tf.dynamic_partition(x, parts, 2)
    return tf.dynamic_stitch(tf.dynamic_partition(tf.range(count(x)), parts, 2), [low - 1, high * 2])


def shrinking(x):
    return tf.while_loop(
        lambda y: tf.size(y) > 3,
        lambda y: [tf.boolean_mask(y, y > tf.reduce_min(y))],
        [tf.reshape(x, [-1])],
        shape_invariants=[tf.TensorShape([None])],
    )


def sparse(x):
    matrix = tf.sparse.from_dense(tf.nn.relu(W * tf.reduce_sum(x)))
    return tf.sparse.to_dense(matrix), tf.sparse.sparse_dense_matmul(matrix, W, adjoint_b=True)


def integers(x):
    return tf.cast(x * 2, tf.int32)


OTHERS = {
    "shapes": lambda x: (tf.shape(x), tf.size(x), tf.rank(x), tf.shape_n([x, W], tf.int64)),
    "fills": lambda x: (tf.zeros_like(x), tf.ones(tf.shape(x)), tf.range(2, 2 + 3 * count(x), 2)),
    "steps": lambda x: (
        tf.range(1, 20, count(x) + 1),
        tf.range(count(x), -3, -2),
        tf.range(9, 0, -1 - count(x)),
    ),
    "moments": lambda x: (tf.reduce_mean(x), tf.reduce_mean(integers(x), 0), tf.reduce_all(x > -1)),
    "extremes": lambda x: (tf.reduce_max(x, 0), tf.reduce_min(x), tf.norm(x), tf.reduce_logsumexp(x)),
    "one_hot": lambda x: tf.one_hot(tf.argmax(x, 1), count(x)),
    "broadcast_to": lambda x: tf.broadcast_to(x[:, :1], [2, count(x), 4]),
    "a length of 1 broadcasts": lambda x: x[:1] + x,
    "where": lambda x: (tf.where(x > 0), tf.where(tf.transpose(x) > 0), tf.where(x > 0, x, 0.0)),
    "unique": lambda x: tuple(tf.unique_with_counts(tf.reshape(integers(x), [-1]))),
    "unique rows": lambda x: tuple(tf.raw_ops.UniqueV2(x=tf.tile(x > 0, [1, 2]), axis=[0])),
    "difference": lambda x: tuple(tf.raw_ops.ListDiff(x=integers(x[:, 0]), y=integers(x[1:, 1]))),
    "sparse": sparse,
    "stitch": stitched,
    "repeat": lambda x: tf.repeat(x, tf.clip_by_value(integers(x[:, 0]) + 1, 0, 3), axis=0),
    "repeat across": lambda x: tf.repeat(W, tf.minimum(count(x), 3), axis=1),
    "sequence_mask": lambda x: tf.sequence_mask(tf.reduce_sum(tf.cast(x > 0, tf.int32), 1)),
    "sort": lambda x: (tf.sort(x, 0), tf.searchsorted(tf.sort(x[:, 0]), W[0])),
    "scatter": lambda x: tf.tensor_scatter_nd_add(x, tf.where(x > 0), tf.boolean_mask(x, x > 0)),
    "bincount": lambda x: tf.math.bincount(tf.argmax(x, 1, tf.int32), weights=x[:, 0]),
    "sorted segments": lambda x: tf.math.segment_mean(x, tf.range(count(x)) // 2),
    "sparse segments": lambda x: tf.sparse.segment_sum(x, tf.argsort(x[:, 1]), tf.range(count(x)) // 3),
    "random": lambda x: (
        tf.random.stateless_normal(tf.shape(tf.transpose(x)), [1, 2]),
        tf.nn.experimental.stateless_dropout(x, 0.5, [3, 4]),
    ),
    "suppression": lambda x: tf.image.non_max_suppression(
        tf.concat([x[:, :2], x[:, :2] + 2], 1), x[:, 2], count(x) - count(x) // 3, 0.3
    ),
    "shrinking loop": shrinking,
    "branches of two sizes": lambda x: tf.reduce_mean(tf.cond(count(x) > 2, lambda: W, lambda: W[:1]), 0),
}


@pytest.mark.parametrize("name", OTHERS)
def test_values(name):
    check_rows(OTHERS[name], masks=MASKS[:-1] if name in {"sort", "suppression"} else MASKS)


def test_a_convolutional_network_on_some_images():
    filters = tf.constant(normal(2, 2, 2, 3))

    def network(images):
        features = tf.nn.max_pool2d(tf.nn.conv2d(images, filters, 1, "SAME"), 2, 1, "VALID")
        return tf.image.resize(tf.nn.avg_pool2d(features, 2, 2, "SAME"), [3, 3])

    check_rows(with_gradient(network, filters), (5, 5, 2), MASKS[:-1])


@pytest.mark.parametrize(
    "part",
    [
        lambda n, x: x[:n],
        lambda n, x: x[n:, 1],
        lambda n, x: x[n:1:-2, None],
        lambda n, x: x[1 : n + 1 : 3, :n],
        lambda n, x: tf.slice(x, [1, 0], [tf.abs(n) % 6, -1]),
        lambda n, x: tf.slice(x, [tf.abs(n) % 7, 1], [-1, 2]),
    ],
)
def test_slices_with_ends_from_a_run(part):
    def both(n, x):
        return with_gradient(lambda x: part(n, x))(x)

    check_for_each(both, [3, 0, 1, 7, 12, -2, -9], lambda _: [normal(7, 3)])


def test_updates_of_a_variable():
    v = tf.Variable(normal(6, 2))

    def update(n, x):
        v[:n].assign(x[:n] * 2)
        v.assign_sub(tf.pad(x[:n], [[0, 6 - tf.shape(x[:n])[0]], [0, 0]]))
        rows = tf.where(x[:, 0] > 0)[:, 0]
        v.scatter_add(tf.IndexedSlices(tf.gather(x, rows), rows))

    check(update, np.int32(4), normal(6, 2, seed=1))


def test_an_argument_with_a_bound_is_no_constant():
    def loss(each, labels, n):
        return tf.reduce_mean(tf.boolean_mask(each, labels > 0)), each[:n], tf.range(tf.minimum(n, 5))

    compiled = wootz.function(loss)
    for seed in range(4):
        arguments = tf.constant(normal(32)), tf.constant(normal(32, seed=seed)), tf.constant(seed * 3)
        assert_close(compiled(*arguments), loss(*arguments))
    assert compiled.cache_statistics().misses == 1


@pytest.mark.parametrize("outer", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_a_bounded_result_under_an_outer_tape(outer):
    def positive(x):
        return tf.nn.softmax(tf.boolean_mask(x, x > 0))

    compiled = outer(with_gradient(wootz.function(positive)))
    for seed in range(3):
        x = tf.constant(normal(9, seed=seed))
        assert_close(compiled(x), with_gradient(positive)(x))


def test_a_mask_is_a_constant_where_an_op_needs_every_size():
    def spectrum(x, mask):
        return tf.signal.fft(tf.cast(tf.boolean_mask(x, mask), tf.complex64))

    for mask in MASKS[:2]:
        check(spectrum, normal(7), np.array(mask, bool))
    hidden = tf.Variable(np.array(MASKS[0], bool))
    check_refused(lambda x: spectrum(x, hidden), normal(7), match=r"\(FFT\).*size of axis 0 must be known")


def test_the_gradient_of_a_length_that_broadcasts_is_an_error():
    n = tf.Variable(1)
    check_refused(with_gradient(lambda x: x[:n] * x), normal(4), match="gradient of that is not supported")


def test_a_size_with_no_bound_is_refused():
    n = tf.Variable(3)
    check_refused(lambda: tf.zeros([n]), match="`dims` must be known at compile time.*tf.minimum")


def test_a_long_loop_over_prefixes_is_not_unrolled():
    def total(x):
        result = 0.0
        for i in tf.range(1, 1200):
            result += tf.reduce_max(x[:i])
        return result

    check(total, normal(1200), rtol=1e-4)


def test_a_list_of_a_length_from_a_run():
    def halvings(x):
        items = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
        _, items = tf.while_loop(
            lambda x, _: x > 1, lambda x, a: (x / 2, a.write(a.size(), x)), (x, items), maximum_iterations=20
        )
        return items.stack()

    check(halvings, np.float32(37))


@pytest.mark.parametrize(
    ("fn", "match"),
    [
        (lambda x, n: x[:n] + x[: n + 1], "sizes of two axes differ"),
        (lambda x, n: x[:n] + x, "sizes of two axes differ"),
        (lambda x, n: tf.matmul(x[:n], x, transpose_a=True), "sizes of two axes differ"),
        (lambda x, n: x[:n][3], "reaches outside"),
        (lambda x, n: tf.gather(x[:n], [0, 3]), "an index is outside"),
        (lambda x, n: tf.reshape(x[:n], [-1, 4]), "number of elements"),
        (lambda x, n: tf.argmax(x[: n - 3]), "is empty"),
        (lambda x, n: tf.math.top_k(x[:n, 0], 4), "fewer than `k`"),
        (lambda x, n: tf.squeeze(x[:n], 0), "sizes of two axes differ"),
        (lambda x, n: tf.fill([tf.minimum(-n, 4)], 1.0), "negative"),
    ],
)
def test_a_length_is_checked_as_a_size_is(fn, match):
    n = tf.Variable(3)
    check_fails(lambda x: fn(x, n.value()), normal(6, 2), match=match)
