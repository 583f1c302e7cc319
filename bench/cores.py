"""Prints the speed-up that `wootz bench --profile` expects of each workload on 16 and 64 cores.

It is a model, made from times on one thread. Under a workload that falls short of --floor on 16 cores are the
kernels that would take longest there.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

import registry

HERE = Path(__file__).parent
CORES = 16
KERNELS_SHOWN = 4


def save(work: registry.Workload, folder: Path) -> None:
    """Leaves its program and its inputs in the folder."""
    jax.config.update("jax_enable_x64", work.x64)
    fn, args = work.build(np.random.default_rng(0))
    lowered = jax.jit(fn, donate_argnums=tuple(range(work.donate)), keep_unused=True).lower(*args)
    (folder / f"{work.name}.mlir").write_text(lowered.as_text())
    np.savez(folder / f"{work.name}.inputs.npz", *jax.tree.leaves(args))


def profile(name: str, folder: Path, opts: argparse.Namespace) -> subprocess.CompletedProcess[str]:
    files = [folder / f"{name}.mlir", "--input", folder / f"{name}.inputs.npz"]
    command = [opts.command, "bench", *files, "--profile", "--json", "--seconds", str(opts.seconds)]
    return subprocess.run(
        command, env=os.environ | {"WOOTZ_THREADS": "1"}, capture_output=True, text=True, check=False
    )


def slowest_kernels(report: dict[str, Any]) -> list[str]:
    def seconds(kernel: dict[str, Any]) -> float:
        return kernel["time_s"] * math.ceil(kernel["chunks"] / CORES) / kernel["chunks"]

    whole = report["work_s"] / report["speed_up"][str(CORES)]
    return [
        f"    {seconds(k) / whole:4.0%}  {k['name']}; chunks: {k['chunks']}, calls: {k['calls']:.0f}"
        for k in sorted(report["kernels"], key=seconds, reverse=True)[:KERNELS_SHOWN]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["fusion", "dense", "batches"], help="classes or workloads"
    )
    parser.add_argument("--command", default=os.environ.get("WOOTZ_COMMAND", "wootz"))
    parser.add_argument("--seconds", type=float, default=0.5, help="how long each timing runs")
    parser.add_argument("--floor", type=float, default=10)
    parser.add_argument("--export", type=Path, help="keep the programs and their inputs in this folder")
    opts = parser.parse_args()
    os.environ.setdefault("EQX_ON_ERROR", "nan")  # the command cannot call back into Python
    jax.config.update("jax_threefry_partitionable", True)  # the default differs by version

    suites = [registry.load(HERE / suite) for suite in ("workloads", "applications")]
    chosen = [
        work for suite in suites for work in suite.values() if {work.name, work.group} & set(opts.names)
    ]
    if not chosen:
        parser.error("no class or workload has such a name")
    print(f"{'':<26}{'class':<9}{'work ms':>10}{'path ms':>10}{'16 cores':>10}{'64 cores':>10}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = opts.export or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for work in chosen:
            label = f"{work.name:<26}{work.group:<9}"
            if missing := next((m for m in work.requires if importlib.util.find_spec(m) is None), None):
                print(f"{label}skipped: needs {missing}")
                continue
            save(work, folder)
            done = profile(work.name, folder, opts)
            if done.returncode:
                print(f"{label}failed: {done.stderr.strip()}")
                continue
            report = json.loads(done.stdout)
            times = "".join(f"{report[field] * 1e3:10.3f}" for field in ("work_s", "longest_path_s"))
            print(
                label + times + "".join(f"{gain:10.1f}" for gain in report["speed_up"].values()), flush=True
            )
            if report["speed_up"][str(CORES)] < opts.floor:
                print(*slowest_kernels(report), sep="\n")


if __name__ == "__main__":
    main()
