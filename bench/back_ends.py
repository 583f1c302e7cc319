"""Times each program on our own back end and on LLVM's, by short turns in one process.

A ratio is our time over LLVM's, so less than 1 is a win. It is the median of those of neighbouring turns,
which other work on the machine hardly moves. The exit status is 1 if any results differ, NaNs aside.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

os.environ |= {"WOOTZ_JAX": "1", "WOOTZ_CACHE": "0"}

import jax
import numpy as np

import registry
from everyday import CLASSES
from everyday.case import Case

HERE = Path(__file__).parent
TURN_S = 0.002
LEAST_TURNS = 7


class Side:
    """A program, compiled by one back end."""

    def __init__(self, program: registry.Program, *, with_llvm: bool) -> None:
        function, self.arguments = program
        os.environ["WOOTZ_LLVM"] = str(int(with_llvm))
        # JAX would otherwise hand out the other side's executable.
        jax.clear_caches()
        lowered = jax.jit(function).lower(*self.arguments)
        start = time.process_time()
        self.executable = lowered.compile()
        self.compile_s = time.process_time() - start
        self.results = [np.asarray(leaf) for leaf in jax.tree.leaves(self.executable(*self.arguments))]

    def take_turn(self) -> float:
        times: list[float] = []
        while sum(times) < TURN_S:
            start = time.perf_counter()
            jax.block_until_ready(self.executable(*self.arguments))
            times.append(time.perf_counter() - start)
        return min(times)


def everyday_program(case: Case, rng: registry.Rng) -> registry.Program:
    return case.function, tuple(case.arguments(rng))


def programs() -> Iterator[tuple[str, str, bool, registry.Builder]]:
    """Each one's class and name, whether it needs 64-bit types, and its builder."""
    for suite in ("workloads", "applications"):
        for name, workload in registry.load(HERE / suite).items():
            yield f"{suite}/{workload.group}", name, workload.x64, workload.build
    for group, cases in CLASSES.items():
        for name, case in cases.items():
            yield f"everyday/{group}", name, True, partial(everyday_program, case)


def are_equal(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return ours[~np.isnan(ours)].tobytes() == theirs[~np.isnan(theirs)].tobytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="programs, classes such as workloads/dense, or suites")
    parser.add_argument("--seconds", type=float, default=0.5, help="for timing each program")
    opts = parser.parse_args()

    print(f"{'':26}{'ms on LLVM':>11}{'ours':>10}{'ratio':>7}{'compile ms':>12}{'ours':>7}")
    classes: dict[str, dict[str, float]] = {}
    differing = []
    for group, name, x64, build in programs():
        if opts.names and not {group, group.split("/")[0], name} & set(opts.names):
            continue
        jax.config.update("jax_enable_x64", x64)
        function, arguments = build(np.random.default_rng(0))
        program = function, jax.device_put(arguments)
        llvm, ours = (Side(program, with_llvm=with_llvm) for with_llvm in (True, False))
        if not all(map(are_equal, ours.results, llvm.results)):
            differing.append(name)
        turns: list[tuple[float, float]] = []
        deadline = time.perf_counter() + opts.seconds
        while len(turns) < LEAST_TURNS or time.perf_counter() < deadline:
            turns.append((llvm.take_turn(), ours.take_turn()))
        ratio = classes.setdefault(group, {})[name] = statistics.median(b / a for a, b in turns)
        llvm_s, ours_s = map(statistics.median, zip(*turns, strict=True))
        print(f"{name:26}{llvm_s * 1e3:11.3f}{ours_s * 1e3:10.3f}{ratio:7.2f}", end="")
        print(f"{llvm.compile_s * 1e3:12.0f}{ours.compile_s * 1e3:7.1f}", flush=True)
    for group, ratios in classes.items():
        mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
        print(f"{group}: geometric mean {mean:.3f}, worst {ratios[worst]:.2f} ({worst})")
    if differing:
        print(f"results differ: {', '.join(differing)}")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
