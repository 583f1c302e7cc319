"""TensorLists, which are what TF2 makes of a TensorArray, and Optionals."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_fails, check_refused

raw = tf.raw_ops
F32 = {"element_dtype": tf.float32}
X = np.array([0.5, -1.5, 2.0], np.float32)
ROWS = np.arange(12, dtype=np.float32).reshape(4, 3) / 8


def listed(rows):
    return raw.TensorListFromTensor(tensor=rows, element_shape=rows.shape[1:])


def stacked(items, **attributes):
    return raw.TensorListStack(input_handle=items, element_shape=-1, **F32, **attributes)


def empty(limit=-1):
    return raw.EmptyTensorList(element_shape=[3], max_num_elements=limit, **F32)


def pushed(items, *tensors):
    for tensor in tensors:
        items = raw.TensorListPushBack(input_handle=items, tensor=tensor)
    return items


def popped(items):
    return raw.TensorListPopBack(input_handle=items, element_shape=[3], **F32)


def item(items, index):
    return raw.TensorListGetItem(input_handle=items, index=index, element_shape=-1, **F32)


def with_item(items, index, x, **attributes):
    return raw.TensorListSetItem(input_handle=items, index=index, item=x, **attributes)


def resized(items, size):
    return raw.TensorListResize(input_handle=items, size=size)


def check_with_gradient(fn, rows, *rest):
    def differentiated(rows, *rest):
        with tf.GradientTape() as tape:
            tape.watch(rows)
            results = tf.nest.flatten(fn(rows, *rest))
            loss = sum(tf.reduce_sum(tf.sin(y * (k + 1))) for k, y in enumerate(results))
        return results, tf.convert_to_tensor(tape.gradient(loss, rows))

    check(differentiated, rows, *rest)


def test_a_list_is_a_value():
    def change(rows, i):
        old = listed(rows)
        new = with_item(old, i, item(old, i - 1) * item(old, 0))
        return stacked(old), stacked(new, num_elements=4), item(new, i)

    check_with_gradient(change, ROWS, np.int32(2))


def test_items_that_were_never_written_are_zeros():
    def reserve(x, i):
        known, unknown = (raw.TensorListReserve(element_shape=s, num_elements=3, **F32) for s in ([3], -1))
        return stacked(known), item(known, i), stacked(with_item(unknown, i, x))

    check(reserve, X, np.int32(1))


def test_push_and_pop():
    def shuffle(rows):
        rest, last = popped(pushed(empty(), rows[0], rows[1] * 2, rows[2]))
        return stacked(pushed(rest, last * rows[3])), last

    check_with_gradient(shuffle, ROWS)
    check(lambda x: (stacked(empty()), raw.TensorListLength(input_handle=pushed(empty(), x, x))), X)


def test_growing_does_not_bring_old_items_back():
    def regrow(rows):
        rest = popped(listed(rows))[0]
        return [stacked(resized(items, 6)) for items in (rest, resized(listed(rows), 1))]

    check_with_gradient(regrow, ROWS)


def test_a_write_beyond_the_end_grows_the_list_if_asked():
    check(lambda rows: stacked(with_item(listed(rows), 6, rows[1], resize_if_index_out_of_bounds=True)), ROWS)


def test_gather_and_scatter():
    def move(rows, indices):
        into = raw.TensorListScatterIntoExistingList
        return (
            raw.TensorListGather(input_handle=listed(rows), indices=indices, element_shape=[3], **F32),
            stacked(raw.TensorListScatter(tensor=rows, indices=[5, 0, 2, 1], element_shape=[3])),
            stacked(
                raw.TensorListScatterV2(tensor=rows, indices=[5, 0, 2, 1], element_shape=-1, num_elements=7)
            ),
            stacked(into(input_handle=listed(rows), tensor=rows[:2] * 3, indices=indices)),
            stacked(into(input_handle=listed(rows), tensor=rows[:3] * 3, indices=[5, 1, 4])),
        )

    check(move, ROWS, np.int32([3, 1]))


def test_gradient_of_a_gather_at_indices_that_only_a_run_knows():
    def gather(rows, keys):
        array = tf.TensorArray(tf.float32, 4).unstack(rows)
        return array.gather(tf.argsort(keys))

    check_with_gradient(gather, ROWS, X)


def test_split_and_concatenate():
    def split(rows):
        return raw.TensorListSplit(tensor=rows, element_shape=[-1, 3], lengths=np.int64([2, 2]))

    def join(rows):
        more = {"element_shape": [-1, 3], "leading_dims": np.int64([])}
        return (
            tuple(raw.TensorListConcat(input_handle=split(rows), **F32)),
            tuple(raw.TensorListConcatV2(input_handle=split(rows), **more, **F32)),
        )

    check(join, ROWS)
    check_with_gradient(lambda rows: tf.TensorArray(tf.float32, 2).split(rows, [2, 2]).concat(), ROWS)


def test_items_of_different_shapes_are_refused():
    def split(rows):
        return item(raw.TensorListSplit(tensor=rows, element_shape=[-1, 3], lengths=np.int64([1, 3])), 1)

    check_refused(split, ROWS, match=r"TensorListSplit.*must be alike, but their lengths are \[1, 3\]")


@pytest.mark.parametrize("shape", [-1, [-1, 3], []])
def test_the_declared_shape(shape):
    def declared():
        items = raw.EmptyTensorList(element_shape=tf.constant(shape, tf.int32), max_num_elements=-1, **F32)
        return [raw.TensorListElementShape(input_handle=items, shape_type=ty) for ty in (tf.int32, tf.int64)]

    check(declared)


def test_lists_of_lists():
    def nest(rows, i):
        outer = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.variant)
        outer = pushed(outer, listed(rows), listed(rows[:2] * 2))
        inner = raw.TensorListGetItem(input_handle=outer, index=i, element_shape=-1, element_dtype=tf.variant)
        return item(inner, 1), raw.TensorListLength(input_handle=inner)

    check(nest, ROWS, np.int32(1))


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda rows, n: item(listed(rows), n), "an index is outside the list"),
        (lambda rows, n: stacked(with_item(listed(rows), n, rows[0])), "an index is outside the list"),
        (lambda rows, n: popped(empty())[1], "the list is empty"),
        (lambda rows, n: stacked(pushed(empty(1), rows[0], rows[1])), "the list is full"),
        (lambda rows, n: stacked(listed(rows), num_elements=3), "the list must have 3 items"),
    ],
)
def test_misuse_is_an_error(fn, message):
    check_fails(fn, ROWS, np.int32(4), match=message)


def test_map_scan_and_fold():
    def higher_order(rows):
        return (
            tf.map_fn(lambda row: tf.map_fn(tf.tanh, row), rows),
            tf.scan(lambda h, row: tf.sin(h) * row, rows, reverse=True),
            tf.foldl(lambda h, row: h * row + 1, rows),
        )

    check_with_gradient(higher_order, ROWS)


def powers(x, goes_on):
    def step(i, y, array):
        return i + 1, y * x, array.write(i, y)

    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return tf.while_loop(lambda i, y, _: goes_on(i, y), step, [0, x, array], maximum_iterations=9)[2]


def test_an_array_that_grows_in_a_loop():
    check_with_gradient(lambda x: powers(x, lambda i, _: i < 3).stack(), X)


def test_a_length_that_depends_on_data():
    def grown(x):
        return powers(x, lambda _, y: y[2] < 20)

    check(lambda x: (grown(x).size(), grown(x).read(grown(x).size() - 1)), X)
    check(lambda x: grown(x).stack(), X)


@pytest.mark.parametrize("sign", [1, -1])
def test_branches_give_lists_of_different_lengths(sign):
    def choose(rows):
        items = tf.cond(rows[1, 1] > 0, lambda: pushed(listed(rows), rows[1] * 9), lambda: listed(rows[:2]))
        return raw.TensorListLength(input_handle=items), popped(items)[1]

    check(choose, sign * ROWS)


def test_optionals():
    def maybe(x):
        return tf.cond(x[0] > 0, lambda: raw.OptionalFromValue(components=[x, x[0] > 1]), raw.OptionalNone)

    def value(x):
        return raw.OptionalGetValue(
            optional=maybe(x), output_types=[tf.float32, tf.bool], output_shapes=[[3], []]
        )

    check(lambda x: [raw.OptionalHasValue(optional=maybe(y)) for y in (x, -x)], X)
    check(value, X)
    check_fails(value, -X, match="the Optional has no value")
