"""Compares wootz.load with ONNX Runtime on whole models at batch 1.

Each Keras model is saved once as a SavedModel and once as ONNX, and both runtimes must give Keras's result.
They take short turns in one process, on all its cores. Ratios above 1 are wins.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# The largest error that is allowed, relative to the largest value.
TOLERANCE = 1e-3
TURN_SECONDS = 0.3
# Long enough for the last side's threads to stop spinning.
PAUSE_SECONDS = 0.1
OPSET = 17

# A Keras model, an input, and the model in ONNX.
Built = tuple[Any, np.ndarray, Any]


def classifier(name: str) -> Built:
    import keras
    import tensorflow as tf
    import tf2onnx

    from tensorflow_cases import pictures, settle

    rng = np.random.default_rng(0)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    x = pictures(rng, 4, 224)
    settle(model, rng, x)
    function, signature = tf.function(lambda x: model(x)), [tf.TensorSpec(x[:1].shape, name="x")]
    return model, x[:1], tf2onnx.convert.from_function(function, signature, opset=OPSET)[0]


class Graph:
    """An ONNX graph, as it is written."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> str:
        """Takes the names of earlier results, and arrays."""
        import onnx

        names = [x if isinstance(x, str) else self.constant(np.asarray(x)) for x in operands]
        self.nodes.append(onnx.helper.make_node(op, names, [f"value{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def constant(self, array: np.ndarray) -> str:
        import onnx

        self.constants.append(onnx.numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def dense(self, x: str, layer: Any, inputs: int) -> str:
        kernel, bias = layer.get_weights()
        return self("Add", self("MatMul", x, kernel.reshape(inputs, -1)), bias.ravel())

    def model(self, x: np.ndarray, result: str) -> Any:
        from onnx import TensorProto, helper

        taken = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        given = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "model", [taken], [given], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8)


def encoder(layers: int, width: int, tokens: int, heads: int = 12, vocabulary: int = 30522) -> Built:
    """BERT's architecture. Its ONNX is written here, in the forms that ONNX Runtime knows how to fuse."""
    import keras
    from keras.layers import Dense, Embedding, LayerNormalization, MultiHeadAttention

    # Each step takes a pair of a Keras tensor and a name in the graph, and gives the next pair.
    Pair = tuple[Any, str]
    rng, graph, real = np.random.default_rng(0), Graph(), np.float32

    def normalised(x: Any, name: str) -> Pair:
        layer = LayerNormalization(epsilon=1e-5)
        return layer(x), graph("LayerNormalization", name, *layer.get_weights(), epsilon=1e-5)

    def attended(x: Any, name: str) -> Pair:
        layer = MultiHeadAttention(heads, width // heads)
        y = layer(x, x)

        def part(dense: Any, order: list[int]) -> str:
            split = graph("Reshape", graph.dense(name, dense, width), [1, tokens, heads, width // heads])
            return graph("Transpose", split, perm=order)

        scores = graph("MatMul", part(layer.query_dense, [0, 2, 1, 3]), part(layer.key_dense, [0, 2, 3, 1]))
        weights = graph("Softmax", graph("Div", scores, real((width // heads) ** 0.5)))
        mixed = graph("MatMul", weights, part(layer.value_dense, [0, 2, 1, 3]))
        joined = graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [1, tokens, width])
        return normalised(x + y, graph("Add", graph.dense(joined, layer.output_dense, width), name))

    def fed_forward(x: Any, name: str) -> Pair:
        up, down = Dense(4 * width, activation="gelu"), Dense(width)
        y, wide = down(up(x)), graph.dense(name, up, width)
        gate = graph("Add", graph("Erf", graph("Div", wide, real(2**0.5))), real(1))
        gelu = graph("Mul", graph("Mul", wide, gate), real(0.5))
        return normalised(x + y, graph("Add", graph.dense(gelu, down, 4 * width), name))

    words, embedding = keras.Input((tokens,), batch_size=1, dtype="int32"), Embedding(vocabulary, width)
    positions = rng.normal(size=(1, tokens, width)).astype(real)
    pair = normalised(
        embedding(words) + positions, graph("Add", graph("Gather", *embedding.get_weights(), "x"), positions)
    )
    for _ in range(layers):
        pair = fed_forward(*attended(*pair))
    x = rng.integers(0, vocabulary, (1, tokens), dtype=np.int32)
    return keras.Model(words, pair[0]), x, graph.model(x, pair[1])


MODELS: dict[str, Callable[[], Built]] = {
    "resnet50": lambda: classifier("ResNet50"),
    "mobilenet_v2": lambda: classifier("MobileNetV2"),
    "bert_base": lambda: encoder(layers=12, width=768, tokens=128),
    "small_encoder": lambda: encoder(layers=6, width=384, tokens=32),
}


def save(name: str, folder: Path) -> None:
    """Leaves the model in both formats, with an input and its result."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model, x, as_onnx = MODELS[name]()
    signature = [tf.TensorSpec(x.shape, x.dtype, name="x")]
    model.export(str(folder / "saved_model"), input_signature=signature, verbose=False)
    (folder / "model.onnx").write_bytes(as_onnx.SerializeToString())
    np.savez(folder / "example.npz", x=x, y=np.asarray(model(x)))


def measure(folder: Path, turns: int) -> list[list[float]]:
    """The times of ONNX Runtime's calls, and of ours."""
    import onnxruntime

    import wootz

    example = np.load(folder / "example.npz")
    x, expected = example["x"], example["y"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    model = wootz.load(folder / "saved_model")
    calls = {"ONNX Runtime": lambda: session.run(None, {"x": x})[0], "Wootz": lambda: model(x)[0]}
    for side, call in calls.items():
        error = np.abs(call() - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:
            sys.exit(f"{folder.name}: {side} is off by {error:.1e}")

    samples: dict[str, list[float]] = {side: [] for side in calls}
    for side in [*calls] * turns:
        time.sleep(PAUSE_SECONDS)
        deadline = time.perf_counter() + TURN_SECONDS
        while (start := time.perf_counter()) < deadline:
            calls[side]()
            samples[side].append(time.perf_counter() - start)
    return list(samples.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS), help="the models to run")
    parser.add_argument("--folder", type=Path, help="keep the saved models here, and reuse those that are")
    parser.add_argument("--turns", type=int, default=10, help="how many turns each side takes")
    opts = parser.parse_args()
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

    print(f"{'':<16}{'median ms, ORT':>15}{'Wootz':>9}{'':>8}{'fastest ms, ORT':>18}{'Wootz':>9}")
    ratios = []
    with tempfile.TemporaryDirectory() as temporary:
        for name in opts.only:
            folder = (opts.folder or Path(temporary)) / name
            if not (folder / "example.npz").exists():
                save(name, folder)
            samples = measure(folder, opts.turns)
            (a, b), (c, d) = ([pick(side) * 1e3 for side in samples] for pick in (statistics.median, min))
            print(f"{name:<16}{a:15.2f}{b:9.2f}{a / b:7.2f}x{c:18.2f}{d:9.2f}{c / d:7.2f}x", flush=True)
            ratios.append(a / b)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
