"""Times everyday calls on XLA and on Wootz, by turns in one process, to find those that lose.

A ratio is XLA's time over ours. The exit status is 1 if a case fails or its results differ.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

os.environ |= {"WOOTZ_JAX": "1", "WOOTZ_CACHE": "0"}

import jax
import numpy as np

from everyday import CLASSES
from everyday.case import Case

TURNS = 3
PAUSE_S = 0.02


def wait_until_idle() -> None:
    """Lets the other side's threads stop spinning. Those of LAPACK go on for a tenth of a second."""
    while True:
        start = time.process_time()
        time.sleep(PAUSE_S)
        if time.process_time() - start < PAUSE_S / 4:
            return


@dataclass
class Figures:
    run_s: float
    compile_s: float
    scratch_bytes: int


class Side:
    """A case, compiled for one device."""

    def __init__(self, case: Case, arguments: Any, device: Any) -> None:
        self.arguments = jax.device_put(arguments, device)
        lowered = jax.jit(case.function).lower(*self.arguments)
        start = time.perf_counter()
        self.executable = lowered.compile()
        # The first run counts as compiling, since either side may put work off until then.
        self.results = jax.block_until_ready(self.executable(*self.arguments))
        self.startup_s = time.perf_counter() - start
        self.times: list[float] = []

    def take_turn(self, seconds: float) -> None:
        wait_until_idle()
        deadline = time.perf_counter() + seconds
        while (start := time.perf_counter()) < deadline:
            jax.block_until_ready(self.executable(*self.arguments))
            self.times.append(time.perf_counter() - start)

    def figures(self, summarise: Callable[[list[float]], float]) -> Figures:
        memory: Any = self.executable.memory_analysis()
        run_s = summarise(self.times)
        return Figures(run_s, max(self.startup_s - run_s, 0), memory.temp_size_in_bytes)


def check(got: Any, want: Any, tolerance: float) -> None:
    """Bounds each result's error by a share of its greatest finite element."""
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        wide = np.complex128 if np.iscomplexobj(theirs) else np.float64
        ours, theirs = np.asarray(ours).astype(wide), np.asarray(theirs).astype(wide)
        bound = tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if not np.allclose(ours, theirs, rtol=0, atol=bound, equal_nan=True):
            raise ValueError(f"a result is off by {np.nanmax(np.abs(ours - theirs)):.3g}, over {bound:.3g}")


def measure(case: Case, opts: argparse.Namespace) -> tuple[Figures, Figures]:
    arguments = case.arguments(np.random.default_rng(0))
    xla, ours = (Side(case, arguments, device) for device in (jax.devices("xla_cpu")[0], jax.devices()[0]))
    check(ours.results, xla.results, case.tolerance)
    for side in (xla, ours) * TURNS:
        side.take_turn(opts.seconds / TURNS / 2)
    summarise = min if opts.best else statistics.median
    return xla.figures(summarise), ours.figures(summarise)


def row(name: str, xla: Figures, ours: Figures) -> str:
    return (
        f"{name:26}{xla.run_s * 1e3:10.3f}{ours.run_s * 1e3:10.3f}{xla.run_s / ours.run_s:8.2f}"
        f"{xla.compile_s * 1e3:12.0f}{ours.compile_s * 1e3:7.0f}"
        f"{xla.scratch_bytes / 1e6:12.1f}{ours.scratch_bytes / 1e6:7.1f}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"cases, or the classes {', '.join(CLASSES)}")
    parser.add_argument("--seconds", type=float, default=0.6, help="for timing each case")
    parser.add_argument("--best", action="store_true", help="take the fastest run, for a busy machine")
    parser.add_argument("--json", type=Path, help="write the figures to this file")
    opts = parser.parse_args()
    if unknown := set(opts.names).difference(CLASSES, *CLASSES.values()):
        parser.error(f"no case or class is named {', '.join(sorted(unknown))}")

    jax.config.update("jax_enable_x64", True)
    print(f"{'':26}{'ms on XLA':>10}{'Wootz':>10}{'ratio':>8}", end="")
    print(f"{'compile ms':>12}{'Wootz':>7}{'scratch MB':>12}{'Wootz':>7}")
    report, failed = [], []
    for group, cases in CLASSES.items():
        ratios = {}
        for name, case in cases.items():
            if opts.names and group not in opts.names and name not in opts.names:
                continue
            try:
                xla, ours = measure(case, opts)
            except (ValueError, RuntimeError) as error:
                print(f"{name:26}failed: {error}", flush=True)
                failed.append(name)
                continue
            print(row(name, xla, ours), flush=True)
            ratios[name] = xla.run_s / ours.run_s
            report.append({"name": name, "class": group, "xla": asdict(xla), "wootz": asdict(ours)})
        if ratios:
            mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
            print(f"{group}: geometric mean {mean:.2f}, worst {ratios[worst]:.2f} ({worst})\n")
    if opts.json:
        opts.json.write_text(json.dumps({"cases": report, "failed": failed}, indent=1))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
