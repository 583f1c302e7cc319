"""Shows how compile time grows with the number of ops, for three kinds of long program."""

from __future__ import annotations

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

SIZES = (1_000, 10_000, 100_000)
# A round takes the mean of this many runs, or only a short one could fall wholly in a quiet spell.
RUNS = (10, 10, 1)
LIVE = 32


def formulas(count: int, ty: str) -> Iterator[str]:
    """Random element-wise ops, each on the one before it and another of the last few."""
    rng = random.Random(0)
    for i in range(1, count + 1):
        op = rng.choice(["add", "subtract", "multiply", "maximum"])
        yield f"%v{i} = stablehlo.{op} %v{i - 1}, %v{max(0, i - rng.randint(2, LIVE))} : {ty}"


def layers(count: int, ty: str) -> Iterator[str]:
    """A deep network: a product, a normalisation and a residual in every 8 ops."""
    yield "%zero = stablehlo.constant dense<0.0> : tensor<f32>"
    for i in range(8, count + 1, 8):
        x, rows = f"%v{i - 8}", "tensor<64xf32>"
        yield f"%a{i} = stablehlo.dot_general {x}, %v0, contracting_dims = [1] x [0] : ({ty}, {ty}) -> {ty}"
        yield f"%b{i} = stablehlo.multiply %a{i}, %a{i} : {ty}"
        yield (
            f"%c{i} = stablehlo.reduce(%b{i} init: %zero) applies stablehlo.add across dimensions = [1]"
            f" : ({ty}, tensor<f32>) -> {rows}"
        )
        yield f"%d{i} = stablehlo.rsqrt %c{i} : {rows}"
        yield f"%e{i} = stablehlo.broadcast_in_dim %d{i}, dims = [0] : ({rows}) -> {ty}"
        yield f"%f{i} = stablehlo.multiply %a{i}, %e{i} : {ty}"
        yield f"%g{i} = stablehlo.tanh %f{i} : {ty}"
        yield f"%v{i} = stablehlo.add %g{i}, {x} : {ty}"


KINDS = {
    "scalars": (formulas, "tensor<f64>"),
    "vectors": (formulas, "tensor<1000xf32>"),
    "layers": (layers, "tensor<64x64xf32>"),
}


def compile_seconds(wootz: str, path: Path, runs: int) -> float:
    command = [wootz, "bench", str(path), "--json", "--seconds", "0.01"]
    return statistics.mean(json.loads(subprocess.check_output(command))["compile_s"] for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wootz", default="wootz", help="the command")
    parser.add_argument("--rounds", type=int, default=5, help="the sizes take turns, and each keeps its best")
    opts = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for kind, (body, ty) in KINDS.items():
            paths = [Path(folder, f"{size}.mlir") for size in SIZES]
            for path, size in zip(paths, SIZES, strict=True):
                head, tail = f"func.func @main(%v0: {ty}) -> {ty} {{", f"return %v{size} : {ty} }}"
                path.write_text("\n".join([head, *body(size, ty), tail]))
            rounds = [
                [compile_seconds(opts.wootz, path, runs) for path, runs in zip(paths, RUNS, strict=True)]
                for _ in range(opts.rounds)
            ]
            seconds = [min(times) for times in zip(*rounds, strict=True)]
            cells = [f"{size} ops: {time:.3f} s" for size, time in zip(SIZES, seconds, strict=True)]
            growth = [f"{after / before:.1f}x" for before, after in zip(seconds, seconds[1:], strict=False)]
            print(f"{kind:8}", *cells, "growth:", *growth, sep="  ")


if __name__ == "__main__":
    main()
