"""Fake quantisation, and quantising with its inverse."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_fails
from samples import cases, hidden, normal, with_gradients

X = 2 * normal(40, 3)
MIN, MAX = np.float32([-1.3, 0, 0.5]), np.float32([2.1, 0, 3])


@cases(
    defaults=(tf.quantization.fake_quant_with_min_max_args, 3 * X),
    attributes=(lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1, 2.5, 3, narrow_range=True), X),
    inputs=(tf.quantization.fake_quant_with_min_max_vars, X, MIN[0], MAX[0]),
    unset=(tf.quantization.fake_quant_with_min_max_vars, X, MIN[1], MAX[1]),
    per_channel=(tf.quantization.fake_quant_with_min_max_vars_per_channel, X, MIN, MAX),
)
def test_fake_quantization(case):
    check(with_gradients(case[0]), *case[1:])


def test_ranges_for_other_channels():
    def quantize(x, low, high):
        return tf.quantization.fake_quant_with_min_max_vars_per_channel(hidden(x), low, high)

    check_fails(quantize, X[:, :2], MIN, MAX, match="does not suit")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"range_given": True, "num_bits": 4, "round_mode": "HALF_UP"},
        {"range_given": True, "signed_input": False},
        {"narrow_range": True, "num_bits": 3, "axis": 1},
    ],
)
def test_quantize_and_dequantize(options):
    def each_version(x, least, greatest):
        given = {"input": x, "input_min": least, "input_max": greatest}
        with tf.GradientTape() as tape:
            tape.watch([x, least, greatest])
            y = tf.raw_ops.QuantizeAndDequantizeV4(**given, **options)
        third = {"num_bits": 8, "range_given": False} | options
        third.pop("round_mode", None)
        return (
            tf.raw_ops.QuantizeAndDequantizeV2(**given, **options),
            tf.raw_ops.QuantizeAndDequantizeV3(**given, **third),
            y,
            tape.gradient(y, [x, least, greatest]),
        )

    x = np.random.default_rng(0).standard_normal((3, 3, 20)).astype(np.float32)
    check(each_version, x, *((MIN, MAX) if "axis" in options else np.float32([-1, 0.7])))


def test_quantize_and_dequantize_with_a_range_for_each_channel():
    def fn(x, least, greatest):
        return tf.raw_ops.QuantizeAndDequantizeV3(
            input=x, input_min=least, input_max=greatest, num_bits=5, axis=1
        )

    check(fn, X, MIN, MAX)
