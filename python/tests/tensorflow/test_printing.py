"""`tf.print` writes what TensorFlow's does."""

import sys

import numpy as np
import pytest
import tensorflow as tf
from harness import check_refused, run


def assert_prints_alike(capfd, fn, *args):
    def marked(*args):
        tf.print("start", output_stream=sys.stdout)
        tf.print("start")
        fn(*args)

    def printed():
        return [text.rpartition("start\n")[1:] for text in capfd.readouterr()]

    tf.function(marked)(*args)
    expected = printed()
    assert all(start for start, _ in expected) and any(text for _, text in expected)
    run(marked, *args)
    assert printed() == expected


@pytest.mark.parametrize("summarize", [3, 1, -1])
def test_shapes(capfd, summarize):
    def show(x):
        tf.print("x:", x, {"row": x[0, 0]}, x[:0], x[0, 0, 0], summarize=summarize, sep=" | ", end="!\n")

    assert_prints_alike(capfd, show, np.arange(2 * 7 * 8, dtype=np.int32).reshape(2, 7, 8))


@pytest.mark.parametrize(
    "dtype", [tf.float32, tf.float64, tf.float16, tf.bfloat16, tf.bool, tf.int8, tf.uint64]
)
def test_elements(capfd, dtype):
    numbers = [0, 1, 100, 1 / 3, 0.1, 2.5]
    if dtype.is_floating:
        numbers += [-0.0, 1e-5, 1.25e-4, 123456, 1234567, 1e10, -1e20, 1e16, np.inf, -np.inf, np.nan]
    x = tf.cast(tf.constant(numbers, tf.float64), dtype)
    assert_prints_alike(capfd, lambda x: tf.print(x, summarize=-1, output_stream=sys.stdout), x)


def test_order_in_loops_and_branches_and_of_bounded_tensors(capfd):
    def count(x):
        for i in tf.range(4):
            if x[i] > 0:
                tf.print("step", i, x[:i], tf.constant("text"))
        tf.print(tf.strings.format("{} are left", tf.boolean_mask(x, x < 0)))

    assert_prints_alike(capfd, count, np.array([1, -2, 3, 4], np.float32))


def test_a_file_is_refused(tmp_path):
    def to_file():
        tf.print("a", output_stream=f"file://{tmp_path}/log")

    check_refused(to_file, match="printing to `file://")
