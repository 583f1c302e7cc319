"""Each benchmark keeps its blessed plan, so that a change shows every kernel that it alters."""

import collections
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
sys.path.insert(0, str(ROOT / "bench"))
registry = importlib.import_module("registry")

PROGRAMS = {**registry.load(ROOT / "bench/workloads"), **registry.load(ROOT / "bench/applications")}
PINNED = f"\njax=={jax.__version__}\n" in (ROOT / "python/tests/requirements/jax.txt").read_text()

pytestmark = [
    pytest.mark.skipif(not PINNED, reason="the plans are those of the newest JAX's programs"),
    pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="the plans are for AVX2"),
]


def explain(text, stage):
    command = [os.environ["WOOTZ_COMMAND"], "explain", "-", "--stage", stage]
    environment = {**os.environ, "WOOTZ_ISA": "avx2"}
    return subprocess.run(
        command, input=text, env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def summary(text):
    """Each different kernel or copy once, with how many there are, and the scratch memory."""
    steps = re.findall(
        r"^ +\d+  (?:kernel \d+: (.*)\n +(.*)|(copy of .*))", explain(text, "schedule"), re.MULTILINE
    )
    counts = collections.Counter(copy or f"{name}: {loops}" for name, loops, copy in steps)
    lines = [f"{count} x {step}" for step, count in sorted(counts.items())]
    scratch = re.search(r"^scratch +(.*?)  ", explain(text, "buffers"), re.MULTILINE)[1]
    return "\n".join([f"scratch: {scratch}", *lines, ""])


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_plan_is_the_blessed_one(name):
    program, blessed = PROGRAMS[name], ROOT / "bench/plans" / f"{name}.txt"
    with jax.enable_x64(program.x64):
        function, arguments = program.build(np.random.default_rng(0))
        plan = summary(jax.jit(function).lower(*arguments).as_text())
    if "WOOTZ_BLESS" in os.environ:
        blessed.parent.mkdir(exist_ok=True)
        blessed.write_text(plan)
    assert plan == blessed.read_text(), "if the new plan is right, run `make bless`"
