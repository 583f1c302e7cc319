"""Runs cases on a device, checks their results, and times them.

A folder may hold cases in the format of ../shared/tf, which need no TensorFlow, and programs from
`run.py --export`, whose tolerances are read from their sources and so need JAX.
"""

from __future__ import annotations

import abc
import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import registry
import wootz
from run import Failed, compare

Arrays = dict[str, np.ndarray]
VARIABLE = "var."


def arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


@dataclass
class Case(abc.ABC):
    name: str
    model: Path
    choice: dict[str, Any]
    """What chooses within the model: the keywords of `wootz.load`, which are the command's flags too."""
    inputs: Path
    expected: Path

    @abc.abstractmethod
    def verify(self, outputs: Arrays, before: dict[str, Any], after: dict[str, Any]) -> None:
        """Judges a call by its outputs, and by the variables before and after it."""


class TensorFlowCase(Case):
    def __init__(self, folder: Path) -> None:
        self.facts = facts = json.loads((folder / "case.json").read_text())
        match facts["kind"]:
            case "function":
                choice = {"function": facts["signature"]}
            case "graph":
                choice = {"config": folder / facts["config"]}
            case _:
                choice = {"signature": facts["signature"], "tags": ",".join(facts["tags"])}
        files = folder / "inputs.npz", folder / "expected.npz"
        super().__init__(folder.name, folder / facts["model"], choice, *files)

    def verify(self, outputs: Arrays, before: dict[str, Any], after: dict[str, Any]) -> None:
        actual = outputs | {VARIABLE + name: value for name, value in after.items()}
        for name, value in arrays(self.expected).items():
            if value.dtype.kind in "fc":
                tolerance = self.facts["tolerance"]
                np.testing.assert_allclose(actual[name], value, **tolerance, err_msg=name, strict=True)
            else:
                np.testing.assert_array_equal(actual[name], value, name, strict=True)
        for name in before.keys() - {variable["name"] for variable in self.facts["updated_variables"]}:
            np.testing.assert_array_equal(after[name], before[name], name)


class Workload(Case):
    def __init__(self, program: Path, tolerance: float) -> None:
        files = (program.with_suffix(f".{part}.npz") for part in ("inputs", "outputs"))
        super().__init__(program.stem, program, {}, *files)
        self.tolerance = tolerance

    def verify(self, outputs: Arrays, before: dict[str, Any], after: dict[str, Any]) -> None:
        # `compare` takes the results of two calls.
        compare([*outputs.values()] * 2, [*arrays(self.expected).values()] * 2, self.tolerance)


def find(folder: Path) -> Iterator[Case]:
    yield from (TensorFlowCase(path.parent) for path in sorted(folder.glob("**/case.json")))
    if programs := sorted(folder.glob("*.mlir")):
        suites = (Path(__file__).with_name(suite) for suite in ("workloads", "applications"))
        workloads = {name: work for suite in suites for name, work in registry.load(suite).items()}
        yield from (Workload(program, workloads[program.stem].tol) for program in programs)


def run(case: Case, device: str, seconds: float = 0, fast_math: bool = False) -> str:
    """Checks the first call, and times later ones. A call includes its copies to and from the device."""
    model = wootz.load(case.model, **case.choice, device=device, fast_math=fast_math)
    given = arrays(case.inputs)
    for name in [name for name in given if name.startswith(VARIABLE)]:
        model.variables[name.removeprefix(VARIABLE)] = given.pop(name)
    names = [input.name for input in model.inputs]
    inputs = {name: given.get(name, given.get(f"arr_{at}")) for at, name in enumerate(names)}

    def call() -> tuple[Any, float]:
        start = time.perf_counter()
        return model(**inputs), time.perf_counter() - start

    before = {name: None if value is None else value.copy() for name, value in model.variables.items()}
    outputs, first = call()
    case.verify(dict(zip(outputs.names, outputs, strict=True)), before, dict(model.variables))
    if not seconds:
        return f"first call {first:.2f} s"
    # A variable that the first call initialised makes a new signature.
    call()
    start, samples, deadline = wootz.transfers(device), [], time.perf_counter() + seconds
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(call()[1])
    _, up, _, down = ((now - then) // len(samples) for now, then in zip(wootz.transfers(device), start))
    median = statistics.median(samples) * 1e3
    return f"first call {first:.2f} s, then {median:.3f} ms, with {up} bytes in and {down} out"


def build(case: Case, device: str, topology: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        flags = case.choice | {"input": case.inputs, "device": device, "topology": topology, "out": folder}
        command = [sys.executable, "-m", "wootz", "build", case.model, "--name=case"]
        start = time.perf_counter()
        done = subprocess.run([*command, *(f"--{k}={v}" for k, v in flags.items())], capture_output=True)
        if done.returncode != 0:
            raise Failed(done.stderr.decode(errors="replace")[-2000:])
        size = Path(folder, "case.wootz").stat().st_size
    return f"compiled only, in {time.perf_counter() - start:.1f} s, to {size} bytes"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("device", help="cpu, tpu, cuda or pjrt:PATH")
    add("folders", nargs="+", type=Path, metavar="DIR")
    add("--only", default="", metavar="REGEX", help="the names of the cases to take")
    add("--seconds", type=float, default=0, help="how long to time each case")
    add("--fast-math", action="store_true", help="let the device round as it likes")
    add("--topology", help="only compile, for a machine of this topology")
    opts = parser.parse_args()
    cases = [case for folder in opts.folders for case in find(folder) if re.search(opts.only, case.name)]
    if not cases:
        parser.error("there is no such case")

    failures = 0
    for case in cases:
        try:
            if opts.topology:
                outcome = build(case, opts.device, opts.topology)
            else:
                outcome = run(case, opts.device, opts.seconds, opts.fast_math)
        except (AssertionError, Failed, wootz.Error) as failure:
            failures, outcome = failures + 1, f"FAILED: {failure}"
        print(f"{case.name}: {outcome}", flush=True)
    print(f"{len(cases) - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
