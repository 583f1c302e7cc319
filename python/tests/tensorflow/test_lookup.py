"""Tables that a SavedModel fills when it is loaded."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_fails, record

import wootz


def assert_like_tensorflow(folder, **inputs):
    expected = tf.saved_model.load(str(folder)).signatures["serving_default"](
        **tf.nest.map_structure(tf.constant, inputs)
    )
    actual = wootz.load(folder)(**inputs)
    for name, value in expected.items():
        np.testing.assert_array_equal(actual[name], value.numpy(), strict=True)


@pytest.mark.parametrize(
    "options", [{"num_oov_indices": 2, "mask_token": 0}, {"invert": True}, {"output_mode": "multi_hot"}]
)
def test_integer_lookup(tmp_path, options):
    lookup = keras.layers.IntegerLookup(vocabulary=[1138, 12, -7, 36, 2], **options)
    model = keras.Sequential([keras.Input((4,), dtype="int64", name="ids"), lookup])
    ids = np.array([[12, 1138, 0, 5], [-7, 2, 9999, -50]])
    model(ids)
    model.export(str(tmp_path), verbose=False)
    assert_like_tensorflow(tmp_path, ids=ids)
    record(["LookupTableImportV2"])


def test_only_the_tables_that_a_signature_uses_are_filled(tmp_path):
    def table(keys, values):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), -1)

    module = tf.Module()
    keys = np.random.default_rng(0).permutation(5000).astype(np.int32)[:3000]
    module.prices, module.words = table(keys, np.sqrt(keys, dtype=np.float32)), table(["a"], [1])
    serve = tf.function(lambda x: {"y": module.prices.lookup(x), "size": module.prices.size()})
    tf.saved_model.save(module, str(tmp_path), serve.get_concrete_function(tf.TensorSpec([None], tf.int32)))
    assert_like_tensorflow(tmp_path, x=np.arange(-5, 5005, dtype=np.int32))


def looked_up(name, keys, values):
    def fn(x):
        table = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int32, shared_name=name)
        filled = tf.raw_ops.InitializeTableV2(
            table_handle=table, keys=np.int64(keys), values=np.int32(values)
        )
        with tf.control_dependencies([filled]):
            found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=x, default_value=-1)
            return found, tf.raw_ops.LookupTableSizeV2(table_handle=table)

    return fn


def test_repeated_keys():
    check(looked_up("agreeing", [5, 3, 5], [1, 2, 1]), np.array([3, 4, 5]))
    check_fails(looked_up("differing", [5, 3, 5], [1, 2, 3]), np.array([3]), match="a key has two values")
