"""Runs what `enable_and_save.py` has saved."""

import importlib.util
import sys

import tensorflow as tf

assert importlib.util.find_spec("wootz") is None
one = tf.constant(1)
for name in ("wrapped", "enabled"):
    model = tf.saved_model.load(f"{sys.argv[1]}/{name}")
    for key, expected in {"pick": 4, "nested": 5, "slope": [0, 4, 0]}.items():
        assert getattr(model, key)(one).numpy().tolist() == expected
        assert model.signatures[key](i=one)["output_0"].numpy().tolist() == expected
model = tf.saved_model.load(f"{sys.argv[1]}/keras")
assert model.serve(tf.ones([1, 2])) == 2
