"""Measures what a library's entries, sizes, state and Python door cost. It needs JAX.

python entries.py [bytes] [sizes] [state] [call] [--sizes 1,7,64]
"""

import argparse
import ctypes
import os
import re
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import wootz

BOUND = 64
RNG = np.random.default_rng(0)


def dense(rows: int, columns: int) -> np.ndarray:
    return RNG.standard_normal((rows, columns), np.float32) / np.float32(rows**0.5)


def perceptron() -> tuple[Callable[..., Any], tuple[int, ...], int]:
    """The function, the shape of one row of its input, and the bytes of its weights."""
    weights = [dense(784, 1024), dense(1024, 512), dense(512, 10)]

    def predict(x: jax.Array) -> jax.Array:
        for layer in weights[:-1]:
            x = jax.nn.relu(x @ layer + 0.1)
        return jax.nn.softmax(x @ weights[-1])

    return predict, (784,), sum(layer.nbytes for layer in weights)


def encoder(
    tokens: int = 32, width: int = 128, heads: int = 4
) -> tuple[Callable[..., Any], tuple[int, ...], int]:
    shapes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
    layers = [[dense(*shape) for shape in shapes] for _ in range(2)]

    def encode(x: jax.Array) -> jax.Array:
        for *projections, out, up, down in layers:
            q, k, v = ((x @ each).reshape(-1, tokens, heads, width // heads) for each in projections)
            scores = jax.nn.softmax(jnp.einsum("nqhd,nkhd->nhqk", q, k) / (width // heads) ** 0.5)
            x = jax.nn.standardize(x + jnp.einsum("nhqk,nkhd->nqhd", scores, v).reshape(x.shape) @ out)
            x = jax.nn.standardize(x + jax.nn.gelu(x @ up) @ down)
        return x.mean(1)

    return encode, (tokens, width), sum(each.nbytes for layer in layers for each in layer)


def batch(rows: int | str, row: tuple[int, ...]) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((*jax.export.symbolic_shape(str(rows)), *row), jnp.float32)


def plain_call(exported: Any, sizes: list[int], *arrays: np.ndarray) -> Callable[[], object]:
    """Through `ctypes`, so that nothing of Wootz's but the library is timed."""
    scratch_bytes = int(re.findall(r"_SCRATCH_BYTES (\d+)", exported.header.read_text())[0])
    scratch = np.zeros(scratch_bytes + 64, np.uint8)
    buffers = [*arrays, scratch[-scratch.ctypes.data % 64 :]]
    arguments = [*map(ctypes.c_size_t, sizes), *(each.ctypes.data_as(ctypes.c_void_p) for each in buffers)]
    function = ctypes.CFUNCTYPE(ctypes.c_int)(exported.address)
    if status := function(*arguments):
        raise RuntimeError(f"the library returned the status {status}")
    return lambda: function(*arguments)


def typical_times(calls: list[Callable[[], object]], seconds: float) -> list[float]:
    """The calls take turns, a few at a time so that each finds its own weights in the cache.

    A shared machine changes its speed from moment to moment, so this gives the turn with the median ratio.
    """
    turns, deadline = [], time.perf_counter() + seconds
    while len(turns) < 9 or time.perf_counter() < deadline:
        turns.append([min(timeit.repeat(call, number=1, repeat=3)) for call in calls])
    return sorted(turns, key=lambda times: times[-1] / times[0])[len(turns) // 2]


def measure_bytes(out: Path, _: argparse.Namespace) -> None:
    predict, row, weights = perceptron()
    saliency = jax.grad(lambda x: predict(x)[:, 0].sum())
    entries = {
        "one": (predict, batch(1, row)),
        "many": (predict, batch(32, row)),
        "saliency": (saliency, batch(8, row)),
    }
    shared = wootz.export(entries, name="three", out=out).shared
    assert shared is not None
    code = int(re.findall(r"\.text\s+(\d+)", subprocess.check_output(["size", "-A", shared], text=True))[0])
    size = shared.stat().st_size
    print(f"three entries: {size} bytes, weights {weights}, code {code}: {size / (weights + code):.3f}")


def measure_sizes(out: Path, options: argparse.Namespace) -> None:
    print(f"{'model':12} {'size':>4} {'own ms':>9} {'bounded ms':>11} {'ratio':>6}")
    for model in (perceptron, encoder):
        function, row, _ = model()
        bounded = wootz.export(function, batch("N", row), name="bounded", out=out, bounds={"N": BOUND})
        for size in options.sizes:
            own = wootz.export(function, batch(size, row), name="own", out=out)
            x = RNG.standard_normal((size, *row), np.float32)
            expected, found = (np.empty(jax.eval_shape(function, x).shape, np.float32) for _ in range(2))
            calls = [plain_call(own, [], x, expected), plain_call(bounded, [size], x, found)]
            np.testing.assert_allclose(found, expected, atol=1e-4)
            alone, among = typical_times(calls, options.seconds)
            print(
                f"{model.__name__:12} {size:4} {alone * 1e3:9.3f} {among * 1e3:11.3f} {among / alone:6.2f}",
                flush=True,
            )


def measure_state(out: Path, options: argparse.Namespace) -> None:
    write = jax.jit(lambda cache, at, row: cache.at[at].set(row), donate_argnums=0)
    cache, at, row = np.zeros((4096, 1024), np.float32), np.array(7, np.int32), np.ones(1024, np.float32)
    exported = wootz.export(write, cache, at, row, name="write_row", out=out)
    for way, result in [("in place", cache), ("to another buffer", np.empty_like(cache))]:
        (seconds,) = typical_times([plain_call(exported, [], cache, at, row, result)], options.seconds)
        print(f"one row of 16 MB, {way}: {seconds * 1e6:.1f} µs, with ctypes")


def measure_call(out: Path, _: argparse.Namespace) -> None:
    exported = wootz.export(lambda a, b, c: a * b + c, 1.0, 1.0, 1.0, name="scalars", out=out)
    for door, function in [("wootz.export", exported), ("wootz.load", wootz.load(out / "libscalars.so"))]:
        for kind, x in [
            ("floats", 1.5),
            ("NumPy scalars", np.float32(1.5)),
            ("arrays", np.array(1.5, np.float32)),
        ]:
            seconds = (
                min(timeit.repeat("f(x, x, x)", globals={"f": function, "x": x}, number=2000, repeat=20))
                / 2000
            )
            print(f"{door} on three {kind}: {seconds * 1e6:.2f} µs")


def main() -> None:
    parts = {"bytes": measure_bytes, "sizes": measure_sizes, "state": measure_state, "call": measure_call}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument(
        "--sizes", type=lambda text: [*map(int, text.split(","))], default=[1, 7, 25, 49, BOUND]
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="of each measurement")
    options = parser.parse_args()
    # Cores of a shared machine differ in speed from moment to moment, so both sides get the same one.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as out:
        for part in options.parts or parts:
            parts[part](Path(out), options)


if __name__ == "__main__":
    main()
