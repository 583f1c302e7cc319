"""The cases of tensorflow_suite.py. Each builds the same function and arguments in every process."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

# A function, and the arguments for each of its calls in turn.
Built = tuple[Callable[..., Any], *tuple[list[Any], ...]]


def noise(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def pictures(rng: np.random.Generator, count: int, size: int) -> np.ndarray:
    """Large patches of colour under some noise, so that they still differ after pooling."""
    patches = noise(rng, count, 4, 4, 3).repeat(size // 4, axis=1).repeat(size // 4, axis=2)
    return patches + noise(rng, count, 1, 1, 3) + 0.3 * noise(rng, count, size, size, 3)


def settle(model: keras.Model, rng: np.random.Generator, sample: np.ndarray) -> None:
    """Makes a new model like a trained one: no bias is zero, and batch norms know their inputs' scale."""
    for weight in model.weights:
        if weight.name in ("bias", "beta", "gamma"):
            weight.assign_add(0.15 * noise(rng, *weight.shape))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = 0.0
    model(sample, training=True)
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum


def inference(model: keras.Model, rng: np.random.Generator, x: np.ndarray, batch: int | None = None) -> Built:
    settle(model, rng, x)
    return lambda x: model(x, training=False), [x[:batch]]


def training(
    model: keras.Model, optimizer: keras.Optimizer, rng: np.random.Generator, x: np.ndarray
) -> Built:
    settle(model, rng, x)
    optimizer.build(model.trainable_variables)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def step(x: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = cross_entropy(labels, model(x, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return step, [x, rng.integers(0, model.output_shape[-1], len(x), np.int32)]


def perceptron() -> keras.Model:
    return keras.Sequential(
        [keras.Input((784,)), layers.Dense(256, "relu"), layers.Dense(128, "gelu"), layers.Dense(10)]
    )


def mlp(rng: np.random.Generator) -> Built:
    return inference(perceptron(), rng, noise(rng, 32, 784))


def convnet(rng: np.random.Generator) -> Built:
    def block(convolution: keras.Layer, pooling: keras.Layer) -> list[keras.Layer]:
        return [convolution, layers.BatchNormalization(), layers.ReLU(), pooling]

    first = block(layers.Conv2D(16, 3, padding="same"), layers.MaxPooling2D(2))
    second = block(layers.Conv2D(32, 3, strides=2), layers.AveragePooling2D(2))
    head = [layers.Flatten(), layers.Dropout(0.5), layers.Dense(10, "softmax")]
    return inference(
        keras.Sequential([keras.Input((32, 32, 3)), *first, *second, *head]), rng, pictures(rng, 8, 32)
    )


def lstm(rng: np.random.Generator) -> Built:
    stack = [keras.Input((40, 16)), layers.LSTM(64, return_sequences=True), layers.LSTM(32), layers.Dense(5)]
    return inference(keras.Sequential(stack), rng, noise(rng, 8, 40, 16))


def attention(rng: np.random.Generator) -> Built:
    tokens = keras.Input((64,), dtype="int32")
    state = layers.Embedding(1000, 128, keras.initializers.RandomNormal(stddev=2.0))(tokens)
    mixed = layers.MultiHeadAttention(num_heads=4, key_dim=32)(state, state, use_causal_mask=True)
    state = layers.LayerNormalization()(state + mixed)
    widened = layers.Dense(512, "gelu")(state)
    state = layers.LayerNormalization()(state + layers.Dense(128)(widened))
    return inference(
        keras.Model(tokens, layers.Dense(16)(state)), rng, rng.integers(0, 1000, (4, 64), np.int32)
    )


def mobilenet_v2(rng: np.random.Generator) -> Built:
    model = keras.applications.MobileNetV2(weights=None, classifier_activation=None)
    return inference(model, rng, pictures(rng, 4, 224), batch=1)


def resnet50(rng: np.random.Generator) -> Built:
    model = keras.applications.ResNet50(weights=None, classifier_activation=None)
    return inference(model, rng, pictures(rng, 4, 224), batch=1)


def train_adam(rng: np.random.Generator) -> Built:
    return training(perceptron(), keras.optimizers.Adam(1e-3), rng, noise(rng, 64, 784))


def train_resnet50(rng: np.random.Generator) -> Built:
    model = keras.applications.ResNet50(weights=None, classifier_activation=None)
    # Unless the residual branches start small, training blows rounding up to percents in three steps.
    for layer in model.layers:
        if layer.name.endswith("_3_bn"):
            layer.gamma.assign(0.1 * layer.gamma)
    return training(model, keras.optimizers.SGD(1e-4, momentum=0.9), rng, pictures(rng, 4, 224))


def launch(count: int, rng: np.random.Generator) -> Built:
    """Next to no work on many variables, so that the time is that of the call."""
    variables = [tf.Variable(value) for value in noise(rng, count)]

    def increment(x: Any) -> Any:
        for variable in variables:
            variable.assign_add(x)
        return variables[0] + variables[-1]

    return increment, [np.float32(1)]


def write_row(rng: np.random.Generator) -> Built:
    """One row of a variable of 16 MB."""
    table = tf.Variable(noise(rng, 4096, 1024))

    def write(row: Any, values: Any) -> Any:
        table.scatter_nd_update([[row]], values)
        return tf.gather(table, row - 1)[:8]

    return write, *([np.int32(row), noise(rng, 1, 1024)] for row in range(1, 17))


def sparse_update(rng: np.random.Generator) -> Built:
    """A step of gradient descent on 256 rows of an embedding."""
    table = tf.Variable(noise(rng, 500_000, 32))

    def step(rows: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((tf.gather(table, rows) - targets) ** 2)
        gradient = tape.gradient(loss, table)
        table.scatter_sub(tf.IndexedSlices(100 * gradient.values, gradient.indices))
        return loss

    # The first batch comes twice, so that the checked results depend on an update.
    batches = [[rng.integers(0, 500_000, 256, np.int32), noise(rng, 256, 32)] for _ in range(16)]
    return step, batches[0], *batches


def masked_loss(rng: np.random.Generator) -> Built:
    """A training step whose labels say which rows count. There are more masks than a cache would hold."""
    weights = tf.Variable(0.1 * noise(rng, 128, 10))

    def step(x: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            kept = labels >= 0
            logits = tf.boolean_mask(x @ weights, kept)
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.boolean_mask(labels, kept), logits)
            loss = tf.reduce_mean(each)
        weights.assign_sub(0.1 * tape.gradient(loss, weights))
        return loss

    x = noise(rng, 256, 128)
    return step, *([x, rng.integers(-3, 10, 256, np.int32)] for _ in range(200))


def fit_convolutional(rng: np.random.Generator) -> tuple[keras.Model, np.ndarray]:
    first = [layers.Conv2D(16, 3, activation="relu"), layers.MaxPooling2D(2)]
    second = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D(2)]
    head = [layers.Flatten(), layers.Dense(10)]
    return keras.Sequential([keras.Input((32, 32, 3)), *first, *second, *head]), pictures(rng, 1024, 32)


def fit_recurrent(rng: np.random.Generator) -> tuple[keras.Model, np.ndarray]:
    return keras.Sequential([keras.Input((40, 16)), layers.LSTM(64), layers.Dense(10)]), noise(
        rng, 1024, 40, 16
    )


def fit_attention(rng: np.random.Generator) -> tuple[keras.Model, np.ndarray]:
    tokens = keras.Input((64,), dtype="int32")
    state = layers.Embedding(1000, 64)(tokens)
    state = layers.LayerNormalization()(state + layers.MultiHeadAttention(4, 16)(state, state))
    state = layers.LayerNormalization()(state + layers.Dense(64)(layers.Dense(128, "gelu")(state)))
    model = keras.Model(tokens, layers.Dense(10)(layers.GlobalAveragePooling1D()(state)))
    return model, rng.integers(0, 1000, (1024, 64), np.int32)


def epoch(name: str, rng: np.random.Generator, jit_compile: bool) -> Callable[[], float]:
    """Each call trains one of `MODELS` on 32 batches of 32, and gives the loss."""
    model, x = MODELS[name](rng)
    labels, loss = rng.integers(0, 10, len(x)), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, jit_compile=jit_compile)
    return lambda: model.fit(x, labels, batch_size=32, shuffle=False, verbose=0).history["loss"][0]


MODELS = {case.__name__: case for case in (fit_convolutional, fit_recurrent, fit_attention)}
CASES: dict[str, Callable[[np.random.Generator], Built]] = {
    case.__name__: case
    for case in (mlp, convnet, lstm, attention, mobilenet_v2, resnet50, train_adam, train_resnet50)
    + (write_row, sparse_update, masked_loss)
} | {f"launch_{count}": functools.partial(launch, count) for count in (16, 128, 1024)}
