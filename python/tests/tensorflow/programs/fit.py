"""Trains three Keras models with `jit_compile=True` and without. It needs WOOTZ_TF=1 and WOOTZ_DUMP."""

import os
from pathlib import Path

import keras
import numpy as np
from keras import layers

rng = np.random.default_rng(0)


def convolutional():
    features = [layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    head = [layers.MaxPooling2D(), layers.Flatten(), layers.Dropout(0.25), layers.Dense(3)]
    return keras.Sequential([keras.Input((8, 8, 2)), *features, *head])


def recurrent():
    return keras.Sequential([keras.Input((6, 4)), layers.LSTM(8), layers.Dense(3)])


def attention():
    tokens = keras.Input((6,), dtype="int32")
    state = layers.Embedding(20, 8)(tokens)
    state = layers.LayerNormalization()(state + layers.MultiHeadAttention(2, 4)(state, state))
    return keras.Model(tokens, layers.Dense(3)(layers.GlobalAveragePooling1D()(state)))


def history(build, x, labels, **options):
    keras.utils.set_random_seed(0)
    model = build()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.05, momentum=0.5), loss, **options)
    losses = model.fit(x, labels, batch_size=8, epochs=3, shuffle=False, verbose=0).history["loss"]
    return losses, model.evaluate(x, labels, verbose=0), model.predict(x, verbose=0)


def compilations():
    return len(list(Path(os.environ["WOOTZ_DUMP"]).glob("*one_step_on_data*")))


for build, x, steps in [
    (convolutional, rng.standard_normal((32, 8, 8, 2), np.float32), 1),
    (recurrent, rng.standard_normal((32, 6, 4), np.float32), 1),
    (attention, rng.integers(0, 20, (32, 6), np.int32), 2),
]:
    labels, before = rng.integers(0, 3, 32), compilations()
    expected = history(build, x, labels, jit_compile=False, steps_per_execution=steps)
    assert compilations() == before
    assert expected[0][2] < expected[0][0] - 0.01, "the model must learn, or a wrong update would not show"
    found = history(build, x, labels, jit_compile=True, steps_per_execution=steps)
    assert compilations() == before + 3, "Wootz must have compiled `fit`, `evaluate` and `predict`"
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, err_msg=build.__name__)
