import numpy as np
import tensorflow as tf
from harness import check, check_fails, check_refused
from numpy import s_
from samples import cases, differentiated, hidden, normal
from tensorflow import raw_ops as ops
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

X = normal(4, 5, 6)
SUBSCRIPTS = [
    s_[1],
    s_[-1, 2, -3],
    s_[1:3, :, 2:],
    s_[::2, 1::3],
    s_[::-1, 4:0:-2, -2::-3],
    s_[..., 1],
    s_[None, 1, ..., None, ::4],
    s_[1, ..., 2, 3],
    s_[-99:99, 99:-99:-1],
    s_[3:1],
    s_[:, 2:2:-1],
    s_[::99, ::-99],
]


def flat(parts):
    return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)


def test_subscripts_and_their_gradients():
    check(differentiated(lambda x: [x[subscript] for subscript in SUBSCRIPTS]), X)


def test_plain_slices_and_their_gradients():
    forms = [([1, 0, 2], [2, 5, 3]), ([1, 2, 6], [-1, -1, -1]), (np.int64([0, 1, 2]), np.int64([-1, 1, 2]))]
    check(differentiated(lambda x: [tf.slice(x, *form) for form in forms]), X)


def test_strides_of_the_greatest_size():
    most = np.int64(2**63 - 1)
    check(
        lambda x: (
            tf.strided_slice(x, [-most], [most], [most]),
            tf.strided_slice(x, [most], [-most], [-most]),
        ),
        X,
        reference=lambda x: (x[:1], x[-1:]),
    )


def test_assignments():
    def fn(v, x):
        for subscript in SUBSCRIPTS:
            v[subscript].assign(x[subscript] + v[subscript])

    check(fn, tf.Variable(X), normal(4, 5, 6, seed=1))


def test_updates_broadcast():
    def fn(x, row):
        update = ops.TensorStridedSliceUpdate
        return (
            update(input=x, begin=[1], end=[3], strides=[1], value=row),
            update(input=x, begin=[3, 0], end=[0, 5], strides=[-2, 2], value=row[0]),
        )

    check(fn, X, normal(6))


def moving(x, i):
    return [
        x[i],
        x[:, i, ::-2],
        x[i - 4, 1:, i + 1],
        x[i : i + 2],
        x[1:3, i - 4 : i - 2],
        x[..., 2 * i : 2 * (i + 1)],
        x[tf.cast(i, tf.int64)],
        tf.slice(x, [i, 1, 0], [2, -1, 3]),
    ]


def test_starts_that_a_loop_moves():
    def fn(x):
        total = tf.zeros_like(flat(moving(x, 0)))
        for i in tf.range(2):
            total += flat(moving(x, i))
        return total

    check(fn, X)


def test_gradients_and_assignments_at_run_time_starts():
    check(differentiated(lambda x, i: moving(x, i)[:-1]), X, np.int32(1))

    def assign(v, i):
        v[i, 1:3].assign(v[0, :2])
        v[::2, i].assign(v[1::2, 0])

    check(assign, tf.Variable(X), np.int32(-2))


def test_clamped_slices():
    def fn(x, starts):
        part = gen_xla_ops.xla_dynamic_slice(x, starts, [2, 2, 2])
        return part, gen_xla_ops.xla_dynamic_update_slice(x, tf.zeros_like(part), starts)

    def reference(x, _):
        return x[1:3, 3:, :2], x * tf.pad(tf.zeros([2, 2, 2]), [[1, 1], [3, 0], [0, 4]], constant_values=1)

    check(fn, X, np.int32([1, 9, -1]), reference=reference)


@cases(
    index=(lambda x, i: hidden(x)[4], "index 4 is out of range"),
    run_time_index=(lambda x, i: x[i], "outside an axis of size 4"),
    negative_run_time_index=(lambda x, i: x[-1 - i], "outside an axis of size 4"),
    too_many=(lambda x, i: hidden(x)[0, 0, 0, 0], "rank 3 is sliced along 4 axes"),
    zero_stride=(lambda x, i: hidden(x)[::0], "stride of 0"),
    ellipses=(lambda x, i: hidden(x)[..., 0, ...], "one ellipsis"),
    slice=(lambda x, i: tf.slice(hidden(x), [3, 0, 0], [2, 1, 1]), "outside axis 0"),
    run_time_slice=(lambda x, i: tf.slice(x, [0, i, 0], [1, 2, 1]), "outside an axis of size 5"),
    slice_rank=(lambda x, i: tf.slice(hidden(x), [0], [1]), "3 elements"),
)
def test_failures(case):
    fn, message = case
    check_fails(fn, X, np.int32(4), match=message)


def test_a_slice_of_a_known_size_is_not_cut_short():
    check_refused(lambda x, i: x[i : i + 2], X, np.int32(3), match="outside an axis of size 4")
