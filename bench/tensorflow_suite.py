"""Compares wootz.function with tf.function, both plain and with jit_compile=True.

Each case runs on each side in a fresh process, and its results must be plain TensorFlow's. A first call
includes tracing. Ratios above 1 are wins. The `fit` cases time an epoch of Keras, with `jit_compile=True`
meaning Wootz on its side. A floor that is missed fails the run, unless it is a quick one.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import gc
import itertools
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import numpy as np

SIDES = ("plain", "xla", "wootz")
# The largest error that is allowed, relative to a result's own size plus the mean size.
DEFAULT_CASES = {
    "mlp": 1e-4,
    "convnet": 1e-4,
    "lstm": 1e-4,
    "attention": 1e-4,
    "mobilenet_v2": 2e-3,
    "resnet50": 2e-3,
    "train_adam": 1e-3,
}
# Together, these must be so many times as fast as the faster of the other sides, in geometric mean.
FIT_CASES, FIT_FLOOR = {"fit_convolutional": 5e-3, "fit_recurrent": 1e-3, "fit_attention": 1e-3}, 1.5
# Each of these must be no slower than on XLA.
LAUNCH_CASES = {"write_row": 1e-6, "sparse_update": 1e-5, "masked_loss": 1e-5} | {
    f"launch_{count}": 1e-6 for count in (16, 128, 1024)
}
OTHER_CASES = {"train_resnet50": 1e-3}
CHECKED_CALLS = 3
TURNS = 8
TURN_SECONDS = 0.25
# Long enough for the last side's threads to stop spinning.
PAUSE_SECONDS = 0.02

Times = dict[str, float]


class WrongResult(Exception):
    """A side disagrees with plain TensorFlow."""


# The state of a side's process: the call that it times.
_call: Callable[[], tuple[np.ndarray, float]]


def start(name: str, side: str) -> tuple[np.ndarray, float]:
    """Builds a case in a side's process. Gives the first few results, and the time of the first call."""
    global _call
    import keras
    import tensorflow as tf

    from tensorflow_cases import CASES, MODELS, epoch

    if side == "wootz":
        import wootz

        wootz.tensorflow.enable()
        decorate = wootz.function
    else:
        decorate = functools.partial(tf.function, jit_compile=side == "xla")
    # Starting each compiler is a cost of the process, not of the case.
    decorate(lambda x: x * x + 1)(tf.ones(3))

    keras.utils.set_random_seed(0)
    if name in MODELS:
        compiled, batches = epoch(name, np.random.default_rng(0), side != "plain"), [[]]
    else:
        fn, *batches = CASES[name](np.random.default_rng(0))
        compiled = decorate(fn)
    turns = itertools.cycle([[tf.constant(array) for array in batch] for batch in batches])

    def call() -> tuple[np.ndarray, float]:
        arguments, began = next(turns), time.perf_counter()
        result = np.asarray(compiled(*arguments))
        return result, time.perf_counter() - began

    _call = call
    # Otherwise a full collection, which takes longer than a small case, may land in any side's first call.
    gc.collect()
    gc.freeze()
    results, times = zip(*(call() for _ in range(CHECKED_CALLS)), strict=True)
    return np.stack(results), times[0]


def take_turn() -> list[float]:
    """Times calls in a side's process."""
    deadline, samples = time.perf_counter() + TURN_SECONDS, [_call()[1]]
    while time.perf_counter() < deadline:
        samples.append(_call()[1])
    return samples


def check(side: str, results: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    if (results.shape, results.dtype) != (expected.shape, expected.dtype):
        raise WrongResult(f"{side}'s results differ in shape or type")
    error = np.max(np.abs(results - expected) / (np.abs(expected) + np.abs(expected).mean()))
    if not error <= tolerance:
        raise WrongResult(f"{side} is off by {error:.1e} (tolerance {tolerance:.0e})")


def measure(name: str, tolerance: float, turns: int) -> dict[str, Times]:
    """The sides take short turns, so that a change in the machine's speed falls on all alike."""
    # The server imports TensorFlow once, and runs nothing.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow", "keras"])
    with contextlib.ExitStack() as stack:
        processes = {side: stack.enter_context(ProcessPoolExecutor(1, context)) for side in SIDES}
        results, first = {}, {}
        for side, process in processes.items():
            results[side], first[side] = process.submit(start, name, side).result()
            check(side, results[side], results["plain"], tolerance)
        samples: dict[str, list[float]] = {side: [] for side in SIDES}
        for side in SIDES * turns:
            time.sleep(PAUSE_SECONDS)
            samples[side] += processes[side].submit(take_turn).result()
    return {side: {"steady": statistics.median(samples[side]), "first": first[side]} for side in SIDES}


def ratios(times: dict[str, Times]) -> tuple[float, float]:
    """Steady, against the faster of the two; and the first call, against XLA."""
    faster = min(times["plain"]["steady"], times["xla"]["steady"])
    return faster / times["wootz"]["steady"], times["xla"]["first"] / times["wootz"]["first"]


def render(rows: dict[str, dict[str, Times]]) -> str:
    def line(label: str, steady: list[str], first: list[str]) -> str:
        return f"{label:<18}" + "  |".join(
            "".join(f"{cell:>11}" for cell in half) for half in (steady, first)
        )

    lines = [
        line("", ["steady ms", "", "", ""], ["first ms"]),
        line("", [*SIDES, "vs faster"], [*SIDES, "vs xla"]),
    ]
    for name, times in rows.items():
        steady, first = ratios(times)
        lines.append(
            line(
                name,
                [*(f"{times[side]['steady'] * 1e3:.3f}" for side in SIDES), f"{steady:.2f}x"],
                [*(f"{times[side]['first'] * 1e3:.0f}" for side in SIDES), f"{first:.2f}x"],
            )
        )
    columns = zip(*map(ratios, rows.values()), strict=True)
    means = [["", "", "", f"{statistics.geometric_mean(column):.2f}x"] for column in columns]
    return "\n".join([*lines, line("geomean", *means)])


def floors(rows: dict[str, dict[str, Times]]) -> list[tuple[str, float, float]]:
    """Each floor that the rows bear on: its name, the measured ratio, and the least allowed."""
    found = [
        (f"{name} vs xla", rows[name]["xla"]["steady"] / rows[name]["wootz"]["steady"], 1.0)
        for name in LAUNCH_CASES
        if name in rows
    ]
    if FIT_CASES.keys() <= rows.keys():
        mean = statistics.geometric_mean(ratios(rows[name])[0] for name in FIT_CASES)
        found.append(("fit vs faster", mean, FIT_FLOOR))
    return found


def main() -> int:
    tolerances = DEFAULT_CASES | FIT_CASES | LAUNCH_CASES | OTHER_CASES
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=tolerances, default=list(DEFAULT_CASES), help="the cases to run")
    floored = [*FIT_CASES, *LAUNCH_CASES]
    add("--floors", dest="only", action="store_const", const=floored, help="run the cases that have floors")
    add("--json", type=Path, metavar="FILE", help="write every measurement here")
    add("--quick", action="store_true", help="checks results, and times roughly")
    opts = parser.parse_args()
    os.environ.update(WOOTZ_CACHE="0", KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

    rows = {}
    for name in opts.only:
        try:
            rows[name] = measure(name, tolerances[name], 1 if opts.quick else TURNS)
            print(f"{name}: ok", file=sys.stderr)
        except (WrongResult, BrokenProcessPool) as failure:
            print(f"{name}: FAILED: {failure}", file=sys.stderr)
    if rows:
        print(render(rows))
    if opts.json:
        opts.json.write_text(json.dumps(rows, indent=1))
    judged = [] if opts.quick else floors(rows)
    for label, ratio, floor in judged:
        print(f"{label}: {ratio:.2f}x, {'above' if ratio >= floor else 'BELOW'} its floor of {floor}x")
    return int(rows.keys() != set(opts.only) or any(ratio < floor for _, ratio, floor in judged))


if __name__ == "__main__":
    sys.exit(main())
