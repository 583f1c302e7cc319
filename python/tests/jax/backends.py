"""Runs a function on both back ends, or a script in a process of its own."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

LONG = os.environ.get("WOOTZ_LONG") == "1"
# The releases that these tests are run on, which are those that Wootz's messages may say it works with.
TESTED = " to ".join(
    re.search("^jax==(.*)", (Path(__file__).parents[1] / "requirements" / name).read_text(), re.MULTILINE)[1]
    for name in ["jax-oldest.txt", "jax.txt"]
)


def normal(*shape, dtype=np.float32, seed=0):
    rng = np.random.default_rng([seed, *shape])
    values = rng.normal(size=shape)
    return (values + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def integers(high, *shape, dtype=np.int32, low=0):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def on(platform, fn, *args):
    """The results of `fn` as NumPy arrays, with all its work done on that platform."""
    device = jax.devices(platform)[0]
    with jax.default_device(device):
        results = jax.tree.leaves(fn(*jax.device_put(args, device)))
    assert all(result.devices() == {device} for result in results)
    return [np.asarray(result) for result in results]


def assert_agree(found, expected, ulps):
    """Integers must be equal. Floats may be `ulps` roundings apart, of the value or of a typical one."""
    assert len(found) == len(expected) > 0
    for got, want in zip(found, expected):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if jnp.issubdtype(want.dtype, jnp.inexact):
            tolerance = ulps * float(jnp.finfo(want.dtype).eps)
            got, want = (x.astype(np.complex128) for x in (got, want))
            # Half of a triangular factor is zeros, which say nothing of its scale.
            sizes = np.abs(want[np.isfinite(want) & (want != 0)])
            typical = np.median(sizes) if sizes.size else 0
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * typical)
        else:
            np.testing.assert_array_equal(got, want)


def check(fn, *args, ulps=16, jit=True):
    fn = jax.jit(fn) if jit else fn
    assert_agree(on("cpu", fn, *args), on("xla_cpu", fn, *args), ulps)


def has_a_batch(function, *args):
    """Whether some of its work is compiled to run a band of rows at a time."""
    command, text = [os.environ["WOOTZ_COMMAND"], "explain", "-"], jax.jit(function).lower(*args).as_text()
    return (
        "batch of" in subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    )


def start(script, **environment):
    """A variable that is given as None is left out."""
    variables = {name: value for name, value in (os.environ | environment).items() if value is not None}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    """What the process wrote to its two streams. It must succeed."""
    with process:
        try:
            output, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return output, errors


def run(script, **environment):
    return finish(start(script, **environment))[0]
