"""Prints each dense workload's share of this processor's peak.

The peak is what a C loop of multiply-adds in registers reaches on all the cores, so this needs `cc`.
A workload's operations are those of its products and convolutions.
"""

from __future__ import annotations

import argparse
import ctypes
import math
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

os.environ.update(WOOTZ_JAX="1", WOOTZ_CACHE="0")

import jax
import jax.extend
import numpy as np

import registry

HERE = Path(__file__).parent
TRIALS, TRIPS = 100, 1_000_000
# Twelve chains hide the latency of a multiply-add on every processor, and fit sixteen registers.
SOURCE = """
#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
typedef float vector __attribute__((vector_size(BYTES)));
#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#define START(i) vector sum##i = factor + (float)i;
#define STEP(i) sum##i = sum##i * factor + factor;
#define END(i) +sum##i

/* Gives the number of operations that it did. */
double multiply(long trips, float half, vector *out) {
  vector factor = half + (vector){0};
  EACH(START)
  for (long trip = 0; trip < trips; trip++) { EACH(STEP) }
  *out = factor EACH(END);
  return 2.0 * 12 * (BYTES / sizeof(float)) * trips;
}
"""


def peak() -> float:
    """Operations in `f32` for each second, in the best trial."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "peak.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", "-x", "c"]
        subprocess.run(["cc", *flags, "-", "-o", library], input=SOURCE, text=True, check=True)
        multiply = ctypes.CDLL(str(library)).multiply
    multiply.restype = ctypes.c_double
    room = np.zeros(128, np.uint8)
    out = ctypes.c_void_p(room.ctypes.data + -room.ctypes.data % 64)
    cores = len(os.sched_getaffinity(0))

    def rate(_: int) -> float:
        start = time.thread_time()
        return float(multiply(ctypes.c_long(TRIPS), ctypes.c_float(0.5), out)) / (time.thread_time() - start)

    with ThreadPoolExecutor(cores) as pool:
        return max(sum(pool.map(rate, range(cores))) for _ in range(TRIALS))


def operations(jaxpr: Any) -> float:
    """Those in `f64` count twice, since a vector holds half as many. The workloads have no loops."""
    total = sum(operations(inner) for inner in jax.extend.core.subjaxprs(jaxpr))
    for equation in jaxpr.eqns:
        axes = equation.params.get("dimension_numbers")
        if equation.primitive.name == "dot_general":
            terms = math.prod(equation.invars[0].aval.shape[axis] for axis in axes[0][0])
        elif equation.primitive.name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            terms = kernel.size / kernel.shape[axes.rhs_spec[0]] / math.prod(equation.params["lhs_dilation"])
        else:
            continue
        result = equation.outvars[0].aval
        total += 2 * terms * result.size * (2 if result.dtype == np.float64 else 1)
    return total


def measure(work: registry.Workload, seconds: float) -> tuple[float, list[float]]:
    """Its operations, and the times of its calls."""
    jax.config.update("jax_enable_x64", work.x64)
    fn, host_args = work.build(np.random.default_rng(0))
    args = jax.device_put(jax.tree.map(np.array, host_args))
    count = operations(jax.make_jaxpr(fn)(*args).jaxpr)
    compiled = jax.jit(fn, donate_argnums=tuple(range(work.donate))).lower(*args).compile()
    samples, deadline = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        result = jax.block_until_ready(compiled(*args))
        samples.append(time.perf_counter() - start)
        args = (*result[: work.donate], *args[work.donate :]) if work.donate else args
    return count, samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="how long each workload runs")
    opts = parser.parse_args()

    most = peak()
    print(f"peak: {most / 1e9:.0f} GFLOP/s in f32\n{'':<22}{'median ms':>10}{'of peak':>9}{'fastest':>9}")
    for work in registry.load(HERE / "workloads").values():
        if work.group == "dense":
            count, samples = measure(work, opts.seconds)
            median, fastest = statistics.median(samples), min(samples)
            shares = "".join(f"{count / each / most:9.0%}" for each in (median, fastest))
            print(f"{work.name:<22}{median * 1e3:10.2f}{shares}", flush=True)


if __name__ == "__main__":
    main()
